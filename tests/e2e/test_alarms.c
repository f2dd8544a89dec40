/* Healthy servers that look faulty to an oracle that predicts from the config, or that expects the
 * same reply twice. */
#include "tests/e2e/planted.h"

#define PEERS BUILD_ROOT "/tests/planted/ngx_peers_module.so"
#define LUA "/usr/lib/nginx/modules/ngx_http_lua_module.so"
#define PROGRESS "/usr/lib/nginx/modules/ngx_http_uploadprogress_module.so"
#define STREAM "/usr/lib/nginx/modules/ngx_stream_module.so"
#define LOAD_PEERS "load_module " PEERS ";"
#define LOAD_LUA "load_module /usr/lib/nginx/modules/ndk_http_module.so; load_module " LUA ";"
#define HTTP(text) "events {} http { " text " }"
#define SERVER(text) "server { listen 8080; " text " }"
#define PASS "proxy_pass http://127.0.0.1:9000"
#define GET "request GET /\n"
#define GET_200(path) "request GET " path " expect=200\n"
#define PAIR                                                                                       \
    "upstream pair { server 127.0.0.1:9001 max_fails=0; server 127.0.0.1:9002 max_fails=0; }"
#define TO_PAIR SERVER("location / { proxy_pass http://pair; }")
#define COLOURS                                                                                    \
    "server { listen 127.0.0.1:9001; return 200 blue; } server { listen 127.0.0.1:9002; return "   \
    "200 green; }"

typedef struct {
    const char *name;
    const char *oracle; /* that must have passed at least once */
    const char *config;
    const char *steps;
} HealthyCase;

static const HealthyCase cases[] = {
    {"zones/word-in-header", "C5",
     HTTP("limit_req_zone $uri zone=real:1m rate=1r/s;" SERVER(
         "add_header X-In zone=eu:1; return 200;")),
     GET "hup\n"},

    {"waits/many-timers-after-a-long-poll", "expect",
     LOAD_LUA HTTP(
         SERVER("location / { content_by_lua_block { local n = tonumber(ngx.var.arg_n) or 1;"
                "for i = 1, n do ngx.sleep(n == 1 and 4000 or 1) end ngx.say('ok') } }")),
     GET GET_200("/?n=40")},

    {"configs/fewer-workers-beside-reuseport", "C1",
     "worker_processes 8;" HTTP("server { listen 8080 reuseport; return 200; }"),
     "hup\nedit set worker_processes 1\nusr2\nwinch\nreopen\nreopen\nrequest GET "
     "/\ncommit\n" GET_200("/")},
    {"configs/own-upstream-goes", "C4",
     HTTP(SERVER("location / { " PASS "; }") "server { listen 9000; return 204; }"),
     "hold 1 upload GET /\nedit remove \"server 9000\" in=http\nhup\nfinish 1\n"},
    {"configs/edit-makes-a-loop", "log",
     "events { worker_connections 32; } http {" SERVER(
         "location / { proxy_pass http://127.0.0.1:8080/a; } location /a { return 204; }") "}",
     GET "edit remove \"location /a\" in=\"http > server\"\nhup\n" GET},
    {"configs/edit-outlasts-a-timeout", "traffic",
     HTTP(SERVER("location / { " PASS
                 "; proxy_read_timeout 1s; }") "server { listen 9000; root /srv/site; limit_rate "
                                               "0; postpone_output 0; }"),
     GET "edit set limit_rate 100 in=\"http > server 9000\"\nhup\n" GET},
    {"configs/traffic-that-an-edit-closes", "traffic", HTTP(SERVER("return 200;")),
     "traffic on\nedit set return 444 in=\"http > server\"\nhup\nhup\ntraffic off\n"},
    {"configs/socket-files-of-a-rejected-reload", "C4",
     HTTP(SERVER("listen unix:/run/site.sock; return 200;")),
     "hup\nedit remove http\nhup\nedit undo http\nhup broken=bind\nhup\nclock -10\n"},
    {"configs/log-to-a-device", "log", HTTP(SERVER("access_log /dev/null; return 200;")),
     GET "reopen\n" GET},
    {"stops/close-after-an-error-of-a-filter", "keepalive", HTTP(SERVER("return 200 ok;")),
     "hold 1 silent GET / header=\"If-Match: a\"\nfinish 1\nhold 2 idle GET /\n"},
    {"stops/close-after-a-page-for-that-error", "keepalive",
     HTTP(SERVER("error_page 412 =200 /page; location / { return 200 ok; } location /page { " PASS
                 "; }")),
     "hold 1 idle GET / header=\"If-Match: a\"\nfinish 1\nhold 2 idle GET /\n"},
    {"stops/pid-file-of-a-killed-master", "stop", HTTP(SERVER("return 200;")),
     "usr2\nstop signal=kill\nrestart\nstop\n"},

    {"passes/auth-request-after-redirect", "upstream",
     HTTP(SERVER("root /srv/site; location / { auth_request /check; try_files $uri /index.html; }"
                 "location = /check { internal; " PASS "; }")),
     "request GET /some/page\n"},
    {"passes/includes", "upstream",
     HTTP(SERVER("location / { ssi on; default_type text/html; return 200 '<!--# include "
                 "virtual=\"/part/a\" -->"
                 "<!--# include virtual=\"/part/a\" --><!--# include virtual=\"/part/b\" -->'; }"
                 "location /part/ { " PASS "; }")),
     GET},
    {"passes/mirror-in-the-same-location", "upstream",
     HTTP(SERVER("location / { mirror /; " PASS "$request_uri; }")), GET},
    {"passes/retry-after-a-fault", "upstream", HTTP(PAIR TO_PAIR), "upstream close\n" GET_200("/")},

    {"protocols/peer-named-by-module", "expect",
     LOAD_PEERS HTTP("upstream pair { peers_member 127.0.0.1:9001; }" TO_PAIR),
     GET_200("/") GET_200("/16384?size=1")},
    {"protocols/module-listens-itself", "expect",
     LOAD_PEERS HTTP("peers_export 127.0.0.1:9100;" SERVER("return 200;")), GET_200("/")},
    {"protocols/all-at-one-address", "expect",
     HTTP(SERVER(
         "location / { " PASS "; } location /tls { proxy_pass https://127.0.0.1:9000; }"
         "location /f { fastcgi_pass 127.0.0.1:9000; } location /u { uwsgi_pass 127.0.0.1:9000; }"
         "location /s { scgi_pass 127.0.0.1:9000; } location /g { grpc_pass "
         "grpcs://127.0.0.1:9000; }"
         "location /m { set $memcached_key k; memcached_pass 127.0.0.1:9000; }")),
     GET_200("/") GET_200("/tls") GET_200("/f") GET_200("/u") GET_200("/s") GET_200("/g")
         GET_200("/m")},

    {"workers/told-to-quit-by-a-module", "C1",
     LOAD_LUA HTTP(SERVER("location / { content_by_lua_block { local ffi = require 'ffi'; "
                          "ffi.cdef 'int raise(int)'; ffi.C.raise(3); ngx.exit(204) } }")),
     GET GET},

    {"workers/child-ended-by-a-fault-signal", "C2",
     LOAD_LUA HTTP(
         SERVER("location / { content_by_lua_block { local ffi = require 'ffi'; "
                "ffi.cdef 'int fork(); int pause(); int kill(int, int); int sigblock(int);"
                "int waitpid(int, int *, int);' ffi.C.sigblock(65536);"
                "local child = ffi.C.fork(); if child == 0 then ffi.C.pause() end;"
                "ffi.C.kill(child, 8); ffi.C.waitpid(child, nil, 0); ngx.exit(204) } }")),
     "request GET / expect=204\n"},

    {"workers/child-ended-with-its-parent", "C2",
     LOAD_LUA HTTP(
         "init_worker_by_lua_block { local ffi = require 'ffi'; "
         "ffi.cdef 'int fork(); int pause(); int prctl(int, long);'"
         "if ffi.C.fork() == 0 then ffi.C.prctl(1, 8); ffi.C.pause() end }" SERVER("return 204;")),
     GET "hup\n" GET},

    {"varying/round-robin", "traffic", HTTP(PAIR TO_PAIR COLOURS),
     "hold 1 idle GET /\nhold 2 head GET /\nhup\n"},
    /* The twin's second request to /slow is delayed, so time refills the other limit there. */
    {"varying/limits-restart-at-an-upgrade", "upgrade",
     HTTP(
         "limit_req_zone $uri zone=a:1m rate=1r/m; limit_req_zone $uri zone=b:1m rate=1r/m;" SERVER(
             "root /missing; location / { limit_req zone=a; } location /slow { limit_req zone=b "
             "burst=5; }")),
     "request GET /slow\nusr2\ncommit\n" GET "request GET /slow\nwait 30\n" GET},
    {"varying/session-expires", "recovery",
     LOAD_LUA HTTP("lua_shared_dict sessions 1m;" SERVER(
         "location / { content_by_lua_block {"
         "ngx.say(ngx.shared.sessions:add('id', 1, 3600) and 'hello' or 'again') } }")),
     GET GET "clock +86400\n" GET},
    {"varying/every-fortieth-in-the-background", "traffic",
     LOAD_LUA HTTP("lua_shared_dict counts 1m;" SERVER(
         "location / { content_by_lua_block {"
         "ngx.exit(ngx.shared.counts:incr('all', 1, 0) % 40 == 0 and 429 or 204) } }")),
     "traffic on\nhup\n" FOUR(FOUR(FOUR("wait 0\n")))},
    {"varying/rate-limit-after-a-step-back", "drain",
     "load_module " STREAM
     "; events {} stream { server { listen 8080 udp; proxy_pass 127.0.0.1:9000;"
     "proxy_requests 2; proxy_responses 1; proxy_timeout 3s; proxy_download_rate 500; } }",
     GET "clock -2592000\nwait 5\nhup\n"},
    {"varying/timer-in-a-clock-step", "O3",
     LOAD_PEERS HTTP("peers_late_table on;" SERVER("return 200;")), "clock +10\n"},
    /* As `server ... resolve` does in a newer nginx than the tests have. */
    {"varying/resolve-at-start", "expect",
     LOAD_LUA HTTP(
         "resolver 127.0.0.1:5353 ipv6=off; init_worker_by_lua_block { ngx.timer.at(0.008, "
         "function() "
         "package.loaded.found = ngx.socket.udp():setpeername('app.test', 9000) end) }" SERVER(
             "location / { content_by_lua_block { ngx.exit(package.loaded.found and 204 or 502) } "
             "}")),
     "request GET / expect=204\nhup\nrequest GET / expect=204\nkill\nrequest GET / expect=204\n"},
};

static Outcome *replay(const Scratch *scratch, const char *config, const char *steps)
{
    scratch_write(scratch, "nginx.conf", config);
    scratch_write(scratch, "steps.seq", steps);
    return ngxfuzz(scratch, "replay steps.seq -c nginx.conf --jobs 1 --workers 1");
}

static bool has_modules(const char *config)
{
    return (!strstr(config, PEERS) || needs_file(PEERS, "nginx-dev")) &&
           (!strstr(config, STREAM) || needs_file(STREAM, "libnginx-mod-stream")) &&
           (!strstr(config, LUA) || needs_file(LUA, "libnginx-mod-http-lua"));
}

static void test_healthy(gconstpointer data)
{
    const HealthyCase *healthy = data;
    if (!has_modules(healthy->config))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(scratch, healthy->config, healthy->steps);
    check_clean(outcome, healthy->oracle);
}

/* A timer holds the old worker, and would in time have freed the upload's id. */
static void test_after_a_stuck_worker(void)
{
    if (!needs_file(PROGRESS, "libnginx-mod-http-uploadprogress"))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(
        scratch,
        "load_module " PROGRESS ";" HTTP("upload_progress uploads 1m;" SERVER(
            "location / { " PASS
            "; track_uploads uploads 30s; } location /p { report_uploads uploads; }")),
        "request POST /?X-Progress-ID=7 body=20000\nrequest GET /p?X-Progress-ID=7\nhup\nwait 100\n"
        "request POST /?X-Progress-ID=7 body=20000\n");
    check_red(outcome, "drain", NULL);
    check(outcome, outcome_number(outcome, "/oracles/reload/failed") <= 0, "the reload is blamed");
}

static void test_retry_after_a_good_reply(void)
{
    static const char config[] =
        LOAD_PEERS HTTP("peers_retry on; proxy_next_upstream invalid_header;" PAIR TO_PAIR);
    if (!has_modules(config))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(scratch, config, GET);
    check_mentions(outcome, check_red(outcome, "upstream", NULL), "again after a good reply");
}

static void test_worker_exits_untold(void)
{
    static const char config[] =
        LOAD_LUA HTTP(SERVER("location / { content_by_lua_block { os.exit(0) } }"));
    if (!has_modules(config))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(scratch, config, GET);
    check_mentions(outcome, check_red(outcome, "C1", NULL), "nothing had told it to quit");
}

/* The loop ends in 500 or in 502, by whether a connect or an accept is the first to go without. */
static void test_out_of_connections(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome =
        replay(scratch,
               "events { worker_connections 32; } http {" SERVER(
                   "location / { proxy_pass http://127.0.0.1:8080; }") "}",
               "hold 1 head GET /\nhold 2 head GET /\nhup\nfinish 1\nfinish 2\n");
    check_mentions(outcome, check_red(outcome, "log", NULL), "worker_connections are not enough");
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_healthy);
    }
    g_test_add_func("/passes/retry-after-a-good-reply", test_retry_after_a_good_reply);
    g_test_add_func("/workers/exits-untold", test_worker_exits_untold);
    g_test_add_func("/varying/out-of-connections", test_out_of_connections);
    g_test_add_func("/workers/after-a-stuck-one", test_after_a_stuck_worker);
    return g_test_run();
}
