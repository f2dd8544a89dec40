/* repro.sh, run against the installed nginx. */
#include "fuzz/report/repro/script.h"
#include "tests/report/fixtures.h"

#include <string.h>

#define NCHAN "/usr/lib/nginx/modules/ngx_nchan_module.so"

/* Writes repro.sh for the steps on this config (NULL: the embedded one), and says whether there is
 * one. */
static bool write_script_with(TargetOptions *options, const char *config, const char *steps,
                              bool leak)
{
    if (config) {
        write_file("nginx.conf", config);
        options->conf = g_canonicalize_filename("nginx.conf", NULL);
        options->prefix = g_get_current_dir();
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Target) target = target_prepare(options, &error);
    g_assert_no_error(error);

    g_autoptr(Finding) finding = make_finding(ORACLE_C2, "C2:a:b", steps);
    g_strlcpy(finding->failure.message, NASTY, MESSAGE_SIZE);
    if (leak)
        finding->failure.series = (Series){1, 0, "bytes", "reload", .per_event = 8};
    ScriptTraits traits;
    g_autofree char *script = repro_script(target, finding, &traits);
    if (script) {
        g_assert_null(strchr(script, '\033'));
        write_file("repro.sh", script);
    }
    return script != NULL;
}

static bool write_script(const char *config, const char *steps, bool leak)
{
    g_autoptr(TargetOptions) options = target_options_new();
    return write_script_with(options, config, steps, leak);
}

/* The script must leave nothing behind, here or in the temporary folder. */
static char *run_script(void)
{
    g_auto(Ran) before = shell("chmod 755 .; mkdir -p tmp; find . | sort");
    g_auto(Ran) ran =
        shell("TMPDIR=$PWD/tmp ROUNDS=1 NGINX=/usr/sbin/nginx timeout 120 sh repro.sh 2>&1");
    g_auto(Ran) after = shell("find . | sort");
    g_test_message("%s", ran.out);
    g_assert_cmpint(ran.status, ==, 0);
    g_assert_cmpstr(before.out, ==, after.out);
    return g_steal_pointer(&ran.out);
}

/* Without a namespace the script would listen on the host. */
static bool can_run(void)
{
    g_autoptr(GError) error = NULL;
    if (sandbox_available(&error))
        return have_program("curl") && have_program("ip") && have_program("pgrep");
    g_test_skip(error->message);
    return false;
}

static void test_nchan_crash(void)
{
    static const char config[] = "load_module " NCHAN ";\nevents {}\n"
                                 "http { server { listen 127.0.0.1:8080; return 204; } }\n";
    if (!g_file_test(NCHAN, G_FILE_TEST_EXISTS)) {
        g_test_skip("libnginx-mod-nchan is not installed");
        return;
    }
    if (!can_run())
        return;
    g_assert_true(write_script(config, "hup broken\nkill\n", false));
    g_autofree char *crashed = run_script();
    assert_contains(crashed, "exited on signal 11");

    g_assert_true(write_script(config, "kill\n", false));
    g_autofree char *control = run_script();
    assert_contains(control, "exited on signal 9");
    g_assert_null(strstr(control, "signal 11"));
}

/* Every path that this config writes to is in the test's folder, where a write would be seen. */
static char *make_site(void)
{
    g_autofree char *here = g_get_current_dir();
    g_autoptr(GString) server = g_string_new(
        "server { listen 127.0.0.1:8080; listen unix:HERE/site.sock; access_log\n 'HERE/a.log';\n"
        "  location / { if ($http_x = \"'`touch pwned`\") { return 202; } root html; }\n"
        "  location /text { return 200 \"; pid x; \033[2J\"; } location /app { proxy_pass "
        "http://127.0.0.1:9000; }\n  location /php { fastcgi_pass 127.0.0.1:9001; } }\n");
    GString *config = g_string_new("daemon off; pid HERE/nginx.pid; error_log HERE/error.log;\n"
                                   "worker_processes 2; events {} # it's a comment\n"
                                   "http { proxy_cache_path HERE/cache keys_zone=cache:1m;\n"
                                   "  client_body_temp_path HERE/body; include *.site; }\n");
    g_string_replace(server, "HERE", here, 0);
    g_string_replace(config, "HERE", here, 0);
    write_file("a.site", server->str);
    G_GNUC_UNUSED g_auto(Ran) site = shell("mkdir html && echo hello >html/index.html");
    return g_string_free(config, FALSE);
}

static void test_every_step(void)
{
    if (!can_run())
        return;
    g_autofree char *config = make_site();
    g_assert_true(write_script(config,
                               "request GET /\nrequest GET / header=\"X: '`touch pwned`\"\n"
                               "request POST /text body=20000\nhup times=2\nhup broken=zone\n"
                               "hup broken=bind\nusr2\nwinch\nrollback\nusr2\ncommit\nreopen\n"
                               "wait 0.1\nkill worker=1\nrequest HEAD /absent\n",
                               false));
    g_autofree char *output = run_script();
    assert_contains(output, "200\n202\n200\n404\n--- severe lines in the error log: 3\n");
    assert_contains(output, "mmap(");
    assert_contains(output, "bind()");
    assert_contains(output, "exited on signal 9");

    if (!have_program("shellcheck"))
        return;
    g_auto(Ran) lint = shell("shellcheck repro.sh");
    g_assert_cmpstr(lint.out, ==, "");
}

static void test_stand_ins(void)
{
    static const char fragment[] =
        "server { listen 443 ssl; ssl_certificate /missing/c; ssl_certificate_key /missing/k;\n"
        " root /missing; location /named { proxy_pass http://app.test:81; }\n"
        " location /socket { proxy_pass http://unix:/run/app.sock:/; } }\n";
    if (!can_run() || !have_program("shellcheck"))
        return;
    g_assert_true(write_script(
        fragment, "request GET /4096.txt\nrequest POST /named body=9\nrequest GET /socket\n",
        false));
    g_autofree char *own = run_script();
    assert_contains(own, "200\n200\n200\n--- severe lines in the error log: 0\n");
    g_auto(Ran) lint = shell("shellcheck repro.sh; grep unix:/ repro.sh");
    g_assert_cmpstr(lint.out, ==, "");

    g_assert_true(write_script(NULL,
                               "request GET / listen=443\nhup\nrequest GET /proxy/\n"
                               "request GET /8193.txt listen=unix:/run/site.sock\n",
                               false));
    g_autofree char *embedded = run_script();
    assert_contains(embedded, "200\n200\n200\n--- severe lines in the error log: 0\n");
}

static void test_leak(void)
{
    if (!can_run() || !have_program("shellcheck"))
        return;
    g_assert_true(
        write_script("events {}\nhttp { server { listen 127.0.0.1:8080; } }", "hup\n", true));
    g_autofree char *output = run_script();
    assert_contains(strstr(output, "--- at the end"), "descriptors: nginx: worker process");
    g_auto(Ran) lint = shell("shellcheck repro.sh");
    g_assert_cmpstr(lint.out, ==, "");
}

/* A replacement takes the number of the worker that it replaces, and is the youngest process. */
static void test_choice_of_worker(void)
{
    g_assert_true(write_script("worker_processes 3; events {}\nhttp { server { listen 8080; } }",
                               "kill\nkill worker=1\nkill\nkill worker=2\nhup\nkill worker=1\n",
                               false));
    g_auto(Ran) ran = shell("grep -o 'nth_worker [0-9]' repro.sh | cut -d ' ' -f 2 | tr -d '\\n'");
    g_assert_cmpstr(ran.out, ==, "11212");
}

/* The script links to the files beside the config, and must write through none of those links. */
static void test_own_files_stay(void)
{
    if (!can_run())
        return;
    G_GNUC_UNUSED g_auto(Ran) made =
        shell("for f in repro.conf upstream.conf 0.conf hosts nginx.bin; do echo mine >$f; done");
    g_autofree char *config = make_site();
    g_assert_true(write_script(config, "hup\nrequest GET /app\n", false));
    g_autofree char *output = run_script();
    assert_contains(output, "200\n");
    g_auto(Ran) kept = shell("cat repro.conf upstream.conf 0.conf hosts nginx.bin | uniq");
    g_assert_cmpstr(kept.out, ==, "mine\n");
}

/* The new binary is a copy of the old one with another name in its Server header. */
static void test_restart_takes_new_binary(void)
{
    if (!can_run())
        return;
    G_GNUC_UNUSED g_auto(Ran) made = shell(
        "LC_ALL=C sed 's|Server: nginx/|Server: newer/|' /usr/sbin/nginx >next && chmod 755 next");
    g_autoptr(TargetOptions) options = target_options_new();
    options->upgrade_to = g_canonicalize_filename("next", NULL);
    g_assert_true(write_script_with(
        options,
        "events {} http { upstream self { server 127.0.0.1:8080; } server { listen 8080;\n"
        "  location = /name { return 204; }\n"
        "  location = /ask { proxy_pass http://self/name; }\n"
        "  location / { auth_request /ask; auth_request_set $name $upstream_http_server;\n"
        "    try_files /absent @tell; }\n"
        "  location @tell { if ($name ~ newer) { return 202; } return 201; } } }",
        "request GET /\nrestart\nrequest GET /\n", false));
    g_autofree char *output = run_script();
    assert_contains(output, "201\n202\n");
}

static void test_steps_that_need_more(void)
{
    static const char *const steps[] = {"locale C\n", "kill at=ngx_palloc\n", "request GET /php\n"};
    if (!can_run())
        return;
    g_autofree char *config = make_site();
    for (guint i = 0; i < G_N_ELEMENTS(steps); i++)
        g_assert_false(write_script(config, steps[i], false));
    g_assert_false(write_script("events {}\nhttp { server { listen 8080; dav_methods PUT; } }",
                                "request PUT /a body=1\n", false));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test("/repro/nchan-crash", test_nchan_crash);
    add_test("/repro/every-step", test_every_step);
    add_test("/repro/stand-ins", test_stand_ins);
    add_test("/repro/leak", test_leak);
    add_test("/repro/choice-of-worker", test_choice_of_worker);
    add_test("/repro/own-files-stay", test_own_files_stay);
    add_test("/repro/restart-takes-new-binary", test_restart_takes_new_binary);
    add_test("/repro/steps-that-need-more", test_steps_that_need_more);
    return g_test_run();
}
