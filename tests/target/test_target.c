/* Prepares configs, boots a real nginx on each, and checks what it does with the routes. */
#include "model/generate.h"
#include "model/state.h"
#include "prober/host/scratch.h"
#include "prober/net/connection.h"
#include "prober/net/upstreams.h"
#include "prober/target/edited.h"
#include "prober/target/plans.h"
#include "prober/target/preparation.h"
#include "prober/target/stage.h"

#include <openssl/pem.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RUN_LIMIT_MS = 60000, PUMP_LIMIT = 20000 };

/* Each location answers with the end of its route's name, so nginx itself confirms every route. */
static const char locations[] =
    "server { listen 80; server_name a.test *.b.test; root /missing/site;\n"
    " location / { add_header X-Here 'location /'; }\n"
    " location = /exact { add_header X-Here /exact; return 200; }\n"
    " location ^~ /static/ { add_header X-Here /static/; alias /missing/static/; }\n"
    " location /outer/ { add_header X-Here /outer/;\n"
    "  location ~ \\.gif$ { add_header X-Here gif; } }\n"
    " location ~* \\.(png|jpe?g)$ { add_header X-Here 'g)'; }\n"
    " location ~ '^/user/(?<id>\\d{3,})/(?!x)[a-f]+$' { add_header X-Here ']+'; return 200; }\n"
    " location /secret/ { add_header X-Here /secret/;\n"
    "  auth_basic x; auth_basic_user_file /missing/p; }\n"
    " location /hidden { internal; } location @named { return 500; } }\n"
    "server { listen 80; server_name '~^c\\d+\\.test$'; add_header X-Here :80; return 200; }\n";

static const char needy[] =
    "user no-such-user; daemon off; pid /missing/pid; error_log /dev/stderr; events {}\n"
    "http { access_log syslog:server=logs.test; resolver 10.0.0.2 ipv6=off;\n"
    " proxy_cache_path /missing/a/b keys_zone=pages:1m; upstream own { server 127.0.0.1:80; }\n"
    " server { listen 80; listen 10.9.8.7:443 ssl; ssl_certificate /missing/c; "
    "  ssl_certificate_key /missing/k; ssl_dhparam /missing/dh; ssl_verify_client optional;\n"
    "  ssl_client_certificate /missing/ca;\n"
    "  location / { proxy_pass http://same-port; proxy_cache pages; }\n"
    "  location /tls/ { proxy_pass https://secure.test; proxy_ssl_verify on;\n"
    "   proxy_ssl_trusted_certificate /missing/ca; }\n"
    "  location /variable/ { set $to late.test:81; proxy_pass http://$to; }\n"
    "  location /own/ { proxy_pass http://own/; }\n"
    "  location /php/ { fastcgi_pass unix:/run/php/fpm.sock; include fastcgi_params; } } }\n";

static char *folder;

static char *write_config(const char *name, const char *text)
{
    char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_no_errno(g_mkdir_with_parents(parent, 0755));
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

static TargetOptions *options_for(const char *text)
{
    TargetOptions *options = target_options_new();
    options->conf = text ? write_config("nginx.conf", text) : NULL;
    return options;
}

static Target *prepare(const TargetOptions *options)
{
    g_autoptr(GError) error = NULL;
    Target *target = target_prepare(options, &error);
    g_assert_no_error(error);
    return target;
}

static bool run_nginx(Stage *stage, Staging staging, const char *flag, char **output)
{
    g_assert_true(stage_config(stage, &staging, NULL));
    g_auto(GStrv) arguments = stage_arguments(stage);
    g_auto(GStrv) environment = stage_environment(stage);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **word = arguments; *word; word++)
        g_strv_builder_add(builder, *word);
    g_strv_builder_add(builder, flag);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    int status = -1;
    g_assert_true(
        g_spawn_sync(NULL, command, environment, 0, NULL, NULL, NULL, output, &status, NULL));
    return status == 0;
}

static void check_reply(const Route *route, const Reply *reply)
{
    if (reply->ending != ENDING_COMPLETE || (route_has_status(route) && reply->status != 200))
        g_error("%s: ending %d, status %u", route->name, reply->ending, reply->status);
    const char *here = strstr(reply->head, "x-here: ");
    g_autofree char *name = here ? g_strndup(here + 8, strcspn(here + 8, "\n")) : NULL;
    g_autofree char *unanchored = g_strndup(route->name, strcspn(route->name, "$"));
    if (name && !g_str_has_suffix(unanchored, name))
        g_error("%s reached %s", route->name, name);
}

/* Those that the last config has added. */
static int visit_routes(const SandboxInside *inside, gpointer data)
{
    const Target *target = data;
    const Config *config = target->configs->pdata[target->configs->len - 1];
    g_autoptr(Stage) stage = stage_open(target, inside, NULL);
    g_autoptr(NetLoop) loop = net_loop_new(NULL);
    g_autoptr(Upstreams) upstreams =
        upstreams_start(loop, stage_upstreams(stage), &target->credentials, NULL);
    g_assert_nonnull(upstreams);
    g_assert_true(run_nginx(stage, (Staging){.config = config, .probe = true}, "-q", NULL));
    for (guint i = 0; i < surface_route_count(target->surface); i++) {
        const Route *route = surface_route(target->surface, i);
        if (target_config(target, route->conf) != config)
            continue;
        g_assert_cmpint(config_route(target, config, route->request), ==, i);
        const Listener *listener = stage_listener(stage, config_listener(config, route->request));
        for (guint path = 0; path <= g_strv_length(route->paths); path++) {
            g_autoptr(Request) request = request_copy(route->request);
            if (path > 0) {
                g_free(request->path);
                request->path = g_strdup(route->paths[path - 1]);
            }
            g_autoptr(Connection) connection =
                connection_open(loop, listener, request, PHASE_NONE, &target->credentials);
            for (guint pumps = 0; !connection_is_done(connection) && pumps < PUMP_LIMIT; pumps++)
                net_loop_pump(loop, 1000);
            check_reply(route, connection_reply(connection));
        }
    }
    return 0;
}

static void run_inside(const Target *target, SandboxMain main)
{
    g_autoptr(Sandbox) sandbox = sandbox_open(target->plan, NULL);
    int status = -1;
    g_assert_true(sandbox_run(sandbox, main, (gpointer)target, RUN_LIMIT_MS, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

static bool lacks_sandbox(void)
{
    g_autoptr(GError) error = NULL;
    if (!sandbox_available(&error))
        g_test_skip(error->message);
    return error != NULL;
}

typedef struct {
    const char *name;
    const char *text;
    bool on_host;
    guint routes; /* at least */
} Example;

static void test_routes_answer(gconstpointer data)
{
    const Example *example = data;
    if (!example->on_host && lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options = options_for(example->text);
    options->rules.on_host = example->on_host;
    g_autoptr(Target) target = prepare(options);
    g_assert_cmpuint(target->surface->routes->len, >=, example->routes);
    run_inside(target, visit_routes);
}

static int try_breakages(const SandboxInside *inside, gpointer data)
{
    static const char *const causes[] = {[BROKEN_SYNTAX] = "unknown directive",
                                         [BROKEN_ZONE] = "zero size shared memory zone",
                                         [BROKEN_BIND] = "bind()"};
    const Target *target = data;
    g_autoptr(Stage) stage = stage_open(target, inside, NULL);
    for (guint i = 0; i < target->configs->len; i++) {
        for (Breakage broken = BROKEN_NONE; broken <= BROKEN_BIND; broken++) {
            g_autofree char *output = NULL;
            const Staging staging = {.config = target->configs->pdata[i], .broken = broken};
            g_assert_true(run_nginx(stage, staging, "-t", &output) == (broken == BROKEN_NONE));
            g_assert_nonnull(strstr(output, broken ? causes[broken] : "successful"));
        }
    }
    return 0;
}

static void test_breakages(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options = options_for(NULL);
    options->alt_confs = g_new0(char *, 2);
    options->alt_confs[0] =
        write_config("other.conf", "events {} stream { include part.conf; } # end");
    g_free(write_config("part.conf", "server { listen 53 udp; return x; }"));
    g_autoptr(Target) target = prepare(options);
    run_inside(target, try_breakages);
}

static void test_refusals(void)
{
    static const struct {
        const char *text;
        const char *message;
        bool on_host;
    } refusals[] = {
        {"pid\n/a;\nevents {}\nhttp {\n gzipp on; }",
         "unknown directive \"gzipp\" in */nginx.conf:5;", false},
        {"events {}\nhttp {\n", "unexpected end of file*nginx.conf:3", false},
        {"events {}\ninclude nginx.conf;", "nginx.conf:2: include loop", false},
        {"events {}\ninclude absent.conf;", "absent.conf*nginx.conf:2*--bind", false},
        {"load_module /missing/module.so; events {}", "dlopen()*--module", false},
        {"server {\n listen ${PORT}; }", "nginx.conf:2*placeholder", false},
        {"location / { proxy_pass http://10.0.0.1; }", "not a loopback address", true},
        {"location / { proxy_pass http://$host; }", "chosen by variables", true},
        {"location / {\n js_content main; }", "nginx.conf:2: a script may connect", true},
    };
    if (lacks_sandbox())
        return;
    for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autoptr(TargetOptions) options = options_for(refusals[i].text);
        g_autoptr(GError) error = NULL;
        g_autofree char *pattern = g_strconcat("*", refusals[i].message, "*", NULL);
        options->rules.on_host = refusals[i].on_host;
        g_assert_null(target_prepare(options, &error));
        if (!g_pattern_match_simple(pattern, error->message))
            g_error("wanted %s, got %s", pattern, error->message);
    }
}

static void test_many_servers(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < 5000; i++)
        g_string_append_printf(text, "server { server_name s%u.test; root /missing/%u; }\n", i, i);
    g_autoptr(TargetOptions) options = options_for(text->str);
    g_autoptr(Target) target = prepare(options);
    g_assert_cmpuint(target->surface->routes->len, ==, 5000);
    const Route *last = target->surface->routes->pdata[4999];
    g_assert_cmpstr(last->request->host, ==, "s4999.test");
    g_assert_cmpint(target_route(target, last->request), ==, 4999);
}

static void test_hints(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options =
        options_for("location / { limit_except PUT { deny all; } if ($http_x_mode = fast) { return "
                    "200 $arg_id; }"
                    " if ($request_method ~ ^(PATCH)$) { return 200 $cookie_who; } }");
    g_autoptr(Target) target = prepare(options);
    const Route *route = target->surface->routes->pdata[0];
    g_assert_true(g_strv_contains((const char *const *)route->methods, "PUT"));
    g_assert_true(g_strv_contains((const char *const *)route->methods, "PATCH"));
    g_assert_true(g_strv_contains((const char *const *)route->headers, "X-Mode: fast"));
    g_assert_true(g_strv_contains((const char *const *)route->headers, "Cookie: who=1"));
    g_assert_true(g_strv_contains((const char *const *)route->arguments, "id=1"));
}

/* The files that are read for routes must be the ones that the sandbox shows to nginx. */
static void test_binds(gconstpointer binds)
{
    if (lacks_sandbox())
        return;
    g_free(write_config("wrong/sites/a.conf", "server { server_name wrong.test; return 200; }"));
    g_free(write_config("right/sites/a.conf", "server { server_name right.test; return 200; }"));
    g_free(write_config("a:b/sites/a.conf", "server { server_name right.test; return 200; }"));
    g_autoptr(TargetOptions) options =
        options_for("events {} http { include /opt/bound/sites/*.conf; }");
    g_autoptr(GString) rules = g_string_new(binds);
    g_string_replace(rules, "HERE", folder, 0);
    options->rules.binds = g_strsplit(rules->str, "\n", -1);
    g_autoptr(Target) target = prepare(options);
    g_assert_cmpuint(target->surface->routes->len, ==, 1);
    g_assert_cmpstr(((const Route *)target->surface->routes->pdata[0])->name, ==, "right.test:80");
    run_inside(target, visit_routes);
}

static void test_allowed_log_stays(void)
{
    if (lacks_sandbox())
        return;
    g_autofree char *logs = g_strconcat(folder, "/logs/", NULL);
    g_autofree char *log = g_strconcat(logs, "access.log", NULL);
    g_autofree char *text = g_strdup_printf("server { access_log \"%s\"; }", log);
    g_assert_no_errno(mkdir(logs, 0755));
    g_autoptr(TargetOptions) options = options_for(text);
    options->rules.allow_write = g_strdupv((char *[]){logs, NULL});
    target_free(prepare(options));
    g_assert_true(g_file_test(log, G_FILE_TEST_IS_REGULAR));
}

static void test_key_suits_every_config(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options = options_for("server { listen 80; }");
    options->alt_confs = g_new0(char *, 2);
    options->alt_confs[0] = write_config(
        "other.conf", "server { listen 443 ssl; ssl_ciphers ECDHE-RSA-AES128-GCM-SHA256;\n"
                      " ssl_certificate /missing/c; ssl_certificate_key /missing/k; }");
    g_autoptr(Target) target = prepare(options);
    GBytes *pem = target->credentials.key;
    BIO *reader = BIO_new_mem_buf(g_bytes_get_data(pem, NULL), (int)g_bytes_get_size(pem));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(reader, NULL, NULL, NULL);
    g_assert_true(EVP_PKEY_is_a(key, "RSA"));
    EVP_PKEY_free(key);
    BIO_free(reader);
}

static void write_pem(const char *name, GBytes *pem)
{
    g_autofree char *text = g_strndup(g_bytes_get_data(pem, NULL), g_bytes_get_size(pem));
    g_free(write_config(name, text));
}

static bool replaces_key(const Target *target)
{
    return g_ptr_array_find_with_equal_func(
        target->stand_ins, "ssl_certificate_key site.key: a new key", g_str_equal, NULL);
}

/* A config may get the address of one that was freed, so nothing may be remembered under that. */
static void test_password_file_is_checked_again(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) plain =
        options_for("server { listen 443 ssl; ssl_certificate /missing/c;"
                    " ssl_certificate_key /missing/k; }");
    g_autoptr(Target) issuer = prepare(plain);
    write_pem("site.crt", issuer->credentials.certificate);
    write_pem("site.key", issuer->credentials.key);
    g_autofree char *passwords = write_config("passwords", "secret\n");
    g_autoptr(TargetOptions) options =
        options_for("events {} http { server { listen 443 ssl; ssl_password_file passwords;"
                    " ssl_certificate site.crt; ssl_certificate_key site.key; } }");
    g_autoptr(Target) target = prepare(options);
    g_assert_false(replaces_key(target));

    g_assert_no_errno(unlink(passwords));
    plan_secrets(target->machine, target_config(target, NULL)->text);
    g_assert_true(replaces_key(target));
}

/* How many generated requests go to this listener while this config is loaded. */
static guint count_generated(const Surface *surface, const char *conf, const char *listen)
{
    guint count = 0;
    for (guint64 seed = 0; seed < 100; seed++) {
        g_autoptr(Sequence) sequence = generate_sequence(surface, &(Recipe){.seed = seed});
        State state;
        state_init(&state, sequence);
        for (guint i = 0; i < sequence_length(sequence); i++) {
            const Step *step = sequence_step(sequence, i);
            count += step->request && !g_strcmp0(step->request->listen, listen) &&
                     !g_strcmp0(state.master.conf, conf);
            state_apply(&state, step);
        }
    }
    return count;
}

static void test_further_config(void)
{
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options = options_for("server { listen 80; return 500; }");
    options->alt_confs = g_new0(char *, 2);
    options->alt_confs[0] =
        write_config("more", "server { listen 80; return 500; }"
                             "server { listen 81; root /missing; location /files/ { }"
                             " location /app/ { proxy_pass http://app.test:80; } }");
    g_autoptr(Target) target = prepare(options);
    g_assert_cmpuint(target->listeners->len, ==, 2);
    g_assert_cmpuint(target->surface->routes->len, ==, 1);
    g_assert_cmpuint(target->surface->alt_routes->len, ==, 3);
    g_assert_cmpuint(count_generated(target->surface, "more", "81"), >, 50);
    run_inside(target, visit_routes);
}

/* The config that the last step leaves. */
static const Config *plan_edits(Target *target, const char *steps)
{
    g_autoptr(Sequence) sequence = sequence_parse(steps, strlen(steps), "steps", NULL);
    g_autoptr(Sequence) planned = target_plan_sequence(target, sequence, NULL, NULL);
    const Step *last = sequence_step(planned, sequence_length(planned) - 1);
    return target_config(target, *last->conf ? last->conf : NULL);
}

static void test_edited_plans(void)
{
#define ADD_UPSTREAM "edit add upstream \"app { server app.test:80; }\" in=http\n"
    if (lacks_sandbox())
        return;
    g_autoptr(TargetOptions) options = options_for("server { listen 80; return 500; }");
    options->workers = 3;
    g_autoptr(Target) target = prepare(options);
    const Config *wrong = plan_edits(target, "hup\nedit add gzipp on in=http");
    g_assert_nonnull(strstr(wrong->rejection, "unknown directive \"gzipp\""));

    const Config *config = plan_edits(target, ADD_UPSTREAM);
    g_assert_null(config->rejection);
    g_assert_cmpuint(config->workers, ==, 3);
    g_assert_true(plan_edits(target, ADD_UPSTREAM "hup\n" ADD_UPSTREAM) == config);
    g_assert_true(plan_edits(target, "edit set worker_processes 5\n" ADD_UPSTREAM
                                     "edit undo worker_processes") == config);
    g_assert_false(plan_edits(target, ADD_UPSTREAM "edit undo upstream in=http")->edited);
    g_assert_cmpuint(target->configs->len, ==, 3);
    g_assert_cmpuint(plan_edits(target, "edit set worker_processes 5")->workers, ==, 5);
}

/* A plain file stands for the socket of a server that runs on this machine. */
static void test_socket_in_hosts_run(void)
{
    if (lacks_sandbox())
        return;
    char path[] = "/var/run/lock/ngxfuzz-test-XXXXXX";
    const int descriptor = g_mkstemp(path);
    g_assert_no_errno(descriptor);
    close(descriptor);
    g_autofree char *text = g_strdup_printf(
        "location / { set $to unix:%s; fastcgi_pass $to; include fastcgi_params; }", path);
    g_autoptr(TargetOptions) options = options_for(text);
    g_autoptr(GError) error = NULL;
    g_autoptr(Target) target = target_prepare(options, &error);
    unlink(path);
    g_assert_no_error(error);
    run_inside(target, visit_routes);
}

int main(int argc, char **argv)
{
    static const Example examples[] = {
        {"/target/routes/embedded", NULL, false, 20},
        {"/target/routes/embedded-on-host", NULL, true, 20},
        {"/target/routes/locations", locations, false, 9},
        {"/target/routes/locations-on-host", locations, true, 9},
        {"/target/routes/upstream-declared-elsewhere",
         "location / { fastcgi_pass php; include fastcgi_params; }", false, 1},
        {"/target/routes/stand-ins", needy, false, 10},
    };
    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("ngxfuzz-target-XXXXXX", NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(examples); i++)
        g_test_add_data_func(examples[i].name, &examples[i], test_routes_answer);
    g_test_add_func("/target/edited-plans", test_edited_plans);
    g_test_add_func("/target/breakages", test_breakages);
    g_test_add_func("/target/refusals", test_refusals);
    g_test_add_func("/target/many-servers", test_many_servers);
    g_test_add_func("/target/password-file-is-checked-again", test_password_file_is_checked_again);
    g_test_add_func("/target/hints", test_hints);
    g_test_add_data_func("/target/binds/deeper-wins",
                         "HERE/wrong:/opt/bound\nHERE/right/sites:/opt/bound/sites", test_binds);
    g_test_add_data_func("/target/binds/later-wins", "HERE/wrong:/opt/bound\nHERE/right:/opt/bound",
                         test_binds);
    g_test_add_data_func("/target/binds/trailing-slash", "HERE/right/:/opt/bound/", test_binds);
    g_test_add_data_func("/target/binds/colon-in-source", "HERE/a:b:/opt/bound", test_binds);
    g_test_add_func("/target/allowed-log-stays", test_allowed_log_stays);
    g_test_add_func("/target/key-suits-every-config", test_key_suits_every_config);
    g_test_add_func("/target/further-config", test_further_config);
    g_test_add_func("/target/socket-in-hosts-run", test_socket_in_hosts_run);
    const int status = g_test_run();
    remove_tree(folder);
    g_free(folder);
    return status;
}
