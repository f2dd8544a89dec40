/* `rehearse` against a real nginx: each way for a move to fail, and each kind of change. */
#include "tests/e2e/outcome.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HTTP(text) "events {}\nhttp {\n" text "}\n"
#define SERVER(text) HTTP("server { listen 8080;\n" text "}\n")
#define PASS "proxy_pass http://127.0.0.1:9001;"
#define LIMITED(key, size)                                                                         \
    HTTP("limit_req_zone " key " zone=visitors:" size " rate=1r/s;\n"                              \
         "server { listen 8080; location / { limit_req zone=visitors; " PASS " } }\n")
#define TLS(text, name)                                                                            \
    HTTP("server { listen 8443 ssl; return 204; " text "\n"                                        \
         "ssl_certificate /missing/" name ".crt; ssl_certificate_key /missing/a.key; }\n")
#define RESOLVED(name)                                                                             \
    SERVER("resolver 127.0.0.53; set $to " name "; location / { proxy_pass http://$to:9000; }\n")
/* The pass has a variable, but only in its path, so it cannot lead to the other group. */
#define TWO_GROUPS(member)                                                                         \
    HTTP("upstream app { server " member "; }\n"                                                   \
         "upstream other { server 127.0.0.1:9001; server 127.0.0.1:9002; }\n"                      \
         "server { listen 8080; location / { proxy_pass http://app/v1$request_uri; } }\n")
#define OVERLAPPING(more)                                                                          \
    SERVER(                                                                                        \
        "location ~ \\.(gif|ico|jpg|png|svg|css|htm|ogg|avi|ttf|eot|wav|mp3|mp4|otf|txt|xml" more  \
        ")$ { return 204; }\n"                                                                     \
        "location ~ ^/lib { deny all; } location / { return 200; }\n")
#define NOISY                                                                                      \
    HTTP("split_clients $request_id $half { 50% heads; * tails; }\n"                               \
         "upstream app { random; server 127.0.0.1:9001; server 127.0.0.1:9002; }\n"                \
         "server { listen 8080; add_header X-Half $half; expires 1h;\n"                            \
         "location / { proxy_set_header X-Id $request_id; proxy_pass http://app; }\n"              \
         "location /now { return 200 \"$msec $pid $time_local $remote_port\"; } }\n")

typedef struct {
    const char *name;
    const char *before;
    const char *after;
    const char *flags;
    int status;
    const char *changes;  /* a line for each, in order: effect, request, what, before, after */
    const char *said[3];  /* on standard output */
    const char *never[2]; /* in no output */
} MoveCase;

static const MoveCase cases[] = {
    {"equal", NOISY, NOISY, "--strict", STATUS_CLEAN, "", {"no change", "up to a minute"}},
    {"changes",
     HTTP("server { listen 8080; add_header X-Frame-Options DENY; location / { " PASS " }\n"
          "location /admin/ { allow 127.0.0.1; deny all; " PASS " }\n"
          "location /api/ { proxy_pass http://127.0.0.1:9001/; } }\n"
          "server { listen 8081; return 204; }\n"),
     SERVER("proxy_read_timeout 5s; location / { " PASS " }\n"),
     "--strict",
     STATUS_FINDING,
     "opens access|GET /admin/|status|403|200\n"
     "breaks|GET / listen=8081|listener 8081|accepted|refused\n"
     "changes|GET /|header X-Frame-Options|DENY|none\n"
     "changes|GET /api|status|301|200\n"
     "changes|GET /api/|upstream request|GET / HTTP/1.0|GET /api/ HTTP/1.0\n",
     {"proxy_read_timeout is added in next.conf:4"},
     {"add_header is removed"}},
    {"overlap", OVERLAPPING(""), OVERLAPPING("|json"), "", STATUS_CLEAN,
     "opens access|GET /lib/file.json|status|403|204\n"
     "changes|GET /file.json|status|200|204\n"},
    {"upstream", RESOLVED("blue.test"), RESOLVED("green.test"), "", STATUS_CLEAN,
     "changes|GET /|upstream|blue.test:9000|green.test:9000\n"
     "changes|GET /|upstream header Host|blue.test:9000|green.test:9000\n"},
    {"variable-in-path", TWO_GROUPS("127.0.0.1:9001"), TWO_GROUPS("127.0.0.1:9002"), "",
     STATUS_CLEAN, "changes|GET /|upstream|127.0.0.1:9001|127.0.0.1:9002\n"},
    {"tls", TLS("ssl_protocols TLSv1.3;", "a"), TLS("ssl_protocols TLSv1.2 TLSv1.3;", "b"),
     "--stand-ins", STATUS_CLEAN,
     "opens access|TLS handshake host=localhost|TLS 1.2|refused|accepted\n"
     "changes|TLS handshake host=localhost|certificate|a stand-in for /missing/a.crt|"
     "a stand-in for /missing/b.crt\n"},
    {"missing-file",
     TLS("", "a"),
     TLS("", "b"),
     "",
     STATUS_FINDING,
     NULL,
     {"/missing/b.crt, which does not exist, in next.conf:4"},
     {"a.key, which"}},
    {"missing-user",
     SERVER(""),
     "user no-such-user;\n" SERVER(""),
     "",
     STATUS_FINDING,
     "",
     {"the user no-such-user does not exist, in next.conf:1"}},
    {"refused",
     LIMITED("$binary_remote_addr", "1m"),
     LIMITED("$remote_addr", "1m"),
     "",
     STATUS_FINDING,
     "",
     {"limit_req \"visitors\" uses", "key in next.conf:3", "a restart would work"}},
    {"cache-moved",
     HTTP("proxy_cache_path /tmp/old keys_zone=pages:1m; server { listen 8080; }\n"),
     HTTP("proxy_cache_path /tmp/new keys_zone=pages:1m; server { listen 8080; }\n"),
     "",
     STATUS_FINDING,
     "",
     {"uses the \"/tmp/new\" cache path", "\"/tmp/old\" cache path in next.conf:3"}},
    {"rejected",
     SERVER(""),
     SERVER("proxy_pas x;\n"),
     "",
     STATUS_FINDING,
     "",
     {"unknown directive \"proxy_pas\" in next.conf:4", "a restart would fail"}},
    {"resized",
     LIMITED("$remote_addr", "1m"),
     LIMITED("$remote_addr", "2m"),
     "",
     STATUS_CLEAN,
     "",
     {"zone visitors loses its contents: it is resized"}},
    {"kept", LIMITED("$remote_addr", "1m"), LIMITED("$remote_addr", "1m"), "", STATUS_CLEAN, "",
     .never = {"loses its contents"}},
    {"upgrade",
     LIMITED("$remote_addr", "1m"),
     LIMITED("$binary_remote_addr", "1m"),
     "--upgrade-to /usr/sbin/nginx",
     STATUS_CLEAN,
     "",
     {"a new binary starts with empty zones"}},
    {"busy-port",
     SERVER(""),
     HTTP("server { listen 127.0.0.1:8080; }\n"),
     "--upgrade-to /usr/sbin/nginx",
     STATUS_FINDING,
     NULL,
     {"Address already in use) in next.conf:3", "a restart would work"}},
    {"dropped",
     "worker_shutdown_timeout 1s;\n" SERVER("location / { " PASS " }\n"),
     SERVER("location / { " PASS " }\n"),
     "",
     STATUS_FINDING,
     "",
     {"an upload on 8080 (GET /) is cut off by worker_shutdown_timeout"}},
    {"secrets", SERVER("location / { proxy_set_header X-Key kq7OldToken; " PASS " }\n"),
     SERVER("location / { proxy_set_header X-Key zv9NewToken; " PASS " }\n"), "", STATUS_CLEAN,
     "changes|GET /|upstream header X-Key|***|***\n", .never = {"kq7OldToken", "zv9NewToken"}},
};

static char *listed_changes(const Outcome *outcome)
{
    static const char *const keys[] = {"effect", "request", "what", "before", "after"};
    json_object *changes = json_object_object_get(outcome->summary, "changes");
    GString *text = g_string_new(changes ? "" : "no such key");
    for (gsize i = 0; changes && i < json_object_array_length(changes); i++)
        for (gsize key = 0; key < G_N_ELEMENTS(keys); key++)
            g_string_append_printf(text, "%s%c",
                                   finding_text(json_object_array_get_idx(changes, i), keys[key]),
                                   key + 1 < G_N_ELEMENTS(keys) ? '|' : '\n');
    return g_string_free(text, false);
}

static Outcome *rehearse(const Scratch *scratch, const char *before, const char *after,
                         const char *flags)
{
    scratch_write(scratch, "nginx.conf", before);
    scratch_write(scratch, "next.conf", after);
    return ngxfuzz(scratch, "rehearse -c nginx.conf --to next.conf %s", flags);
}

static void test_case(gconstpointer data)
{
    const MoveCase *row = data;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = rehearse(scratch, row->before, row->after, row->flags);
    check_status(outcome, row->status);
    g_autofree char *changes = listed_changes(outcome);
    check(outcome, !row->changes || g_str_equal(changes, row->changes), "it lists:\n%s", changes);
    for (gsize i = 0; i < G_N_ELEMENTS(row->said) && row->said[i]; i++)
        check(outcome, strstr(outcome->out, row->said[i]), "it does not say %s", row->said[i]);

    g_autofree char *json = scratch_read(scratch, "ngxfuzz-out/summary.json");
    g_autofree char *html = scratch_read(scratch, "ngxfuzz-out/report.html");
    g_autofree char *markdown = scratch_read(scratch, "ngxfuzz-out/rehearsal.md");
    g_autofree char *all = g_strconcat(outcome->out, outcome->err, json, html, markdown, NULL);
    check(outcome, strstr(markdown, row->status ? "Rehearsal: fail" : "Rehearsal: pass"),
          "the Markdown has another verdict:\n%s", markdown);
    for (gsize i = 0; i < G_N_ELEMENTS(row->never) && row->never[i]; i++)
        check(outcome, !strstr(all, row->never[i]), "it says %s", row->never[i]);
}

static void test_markup_stays_text(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome =
        rehearse(scratch, SERVER("return 200 a;\n"), SERVER("return 200 '<b>|`@x';\n"), "");
    g_autofree char *html = scratch_read(scratch, "ngxfuzz-out/report.html");
    g_autofree char *markdown = scratch_read(scratch, "ngxfuzz-out/rehearsal.md");
    check(outcome, strstr(html, "<code>&lt;b&gt;|`@x</code>"), "the report lacks the body");
    check(outcome, strstr(markdown, "| `a` | `` <b>\\|`@x `` |"), "the table is:\n%s", markdown);
}

/* It has every protocol, UDP among them. */
static void test_embedded_config(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "rehearse --strict");
    check_status(outcome, STATUS_CLEAN);
    check(outcome, outcome_number(outcome, "/move/in_flight") > 0, "nothing was in flight");
}

/* A reload holds each log twice. */
static void test_descriptors(void)
{
    enum { LOGS = 40 };
    g_autoptr(GString) logs = g_string_new(NULL);
    for (int i = 0; i < LOGS; i++)
        g_string_append_printf(logs, "access_log /var/log/nginx/%d.log;\n", i);
    g_autofree char *config = g_strdup_printf(SERVER("%s"), logs->str);
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = rehearse(scratch, config, config, "");
    const gint64 rest = outcome_number(outcome, "/move/descriptors/at_rest");
    const gint64 peak = outcome_number(outcome, "/move/descriptors/peak");
    check(outcome, rest > LOGS && peak >= rest + LOGS && peak < 2 * rest, "the peak is wrong");
}

static void test_unreadable_file(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    scratch_write(scratch, "open", "ann:{PLAIN}a\n");
    scratch_write(scratch, "closed", "ann:{PLAIN}a\n");
    g_autofree char *open = scratch_path(scratch, "open");
    g_autofree char *closed = scratch_path(scratch, "closed");
    g_assert_true(chmod(open, 0644) == 0 && chmod(closed, 0600) == 0);
    g_autoptr(Outcome) outcome = rehearse(
        scratch, SERVER("location / { auth_basic a; auth_basic_user_file open; " PASS " }\n"),
        SERVER("location / { auth_basic a; auth_basic_user_file closed; " PASS " }\n"), "");
    g_autofree char *changes = listed_changes(outcome);
    /* An ordinary user's workers run as the file's owner. */
    const bool breaks = strstr(changes, "|200|500\n") && strstr(outcome->out, "Permission denied");
    check(outcome, breaks == (geteuid() == 0), "it lists:\n%s", changes);
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/rehearse/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/rehearse/embedded", test_embedded_config);
    g_test_add_func("/rehearse/markup", test_markup_stays_text);
    g_test_add_func("/rehearse/descriptors", test_descriptors);
    g_test_add_func("/rehearse/unreadable-file", test_unreadable_file);
    return g_test_run();
}
