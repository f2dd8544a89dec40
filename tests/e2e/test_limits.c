/* Jobs just past each limit of ngxfuzz's own, and past each size at which a table might stop. */
#include "tests/e2e/outcome.h"

#include <string.h>
#include <sys/resource.h>

#define LUA "/usr/lib/nginx/modules/ngx_http_lua_module.so"
#define LOAD_LUA "load_module /usr/lib/nginx/modules/ndk_http_module.so; load_module " LUA ";"
#define HTTP(text) "events {} http { access_log off; " text " }"
#define SERVER(text) "server { listen 8080; " text " }"
#define SITE(text) HTTP(SERVER(text))
#define SCRIPT(text) LOAD_LUA SITE("location / { content_by_lua_block { " text " } }")
#define DAV SITE("root /srv/dav-site; dav_methods PUT; create_full_put_path on;")
#define LONG_HEADER "add_header X-Long <1000|abc>z;"
#define INVARIANT(text) "\"invariants\": [{\"request\": \"GET /\", " text "}]"
#define GET "request GET /\n"
/* Each request for a new path makes 128 zones grow, and each location is a kind of step. */
#define GROWING                                                                                    \
    HTTP("<128|limit_req_zone $uri zone=z~:32k rate=1r/m; limit_req zone=z~;>" SERVER(             \
        "<34|location /~/ { empty_gif; }>"))

/* In each text, <N|part> stands for N times the part, in which ~ is the count from 0, and ` is a ~.
 */
typedef struct {
    const char *name;
    const char *config;
    const char *steps;
    int status;
    const char *says; /* or NULL, if it must name no limit */
    const char *keys; /* more for the target file */
    const char *options;
    const char *big;    /* the size of www/big */
    rlim_t descriptors; /* for ngxfuzz */
} LimitCase;

static const LimitCase cases[] = {
    /* The first step leaves the findings with no repro.sh, which would be run for each. */
    {"failures/new-after-32-known", SITE("return 200;"),
     "request GET / malformed=no-host\n"
     "<32|request GET /old/~ expect=404\n>request GET /admin expect=403\n",
     STATUS_FINDING, "/admin", .options = "--known known.txt"},
    {"exchanges/with-a-twin", SITE("return 204;"), "<8129|" GET ">reopen\n", STATUS_UNJUDGED,
     "(\"exchanges\""},
    {"exchanges/with-no-twin", SITE("return 204;"), "<8129|" GET ">", STATUS_CLEAN},
    {"suspects", GROWING, "<34|request GET /~/\n>", STATUS_UNJUDGED, "(\"suspects\""},
    {"regex-locations/told-apart", SITE("<5001|location ` ^/~/ { return 204; }>"),
     "request GET /5000/ expect=204\n", STATUS_CLEAN},
    {"regex-locations/alike", SITE("<5001|location ` \"^.{~}$\" { return 204; }>"), GET,
     STATUS_USAGE, "5001 regex locations"},
    {"logs/256", SITE("<256|access_log /var/log/nginx/~.log;>return 204;"), GET "reopen\n",
     STATUS_CLEAN},
    {"logs/257", SITE("<257|access_log /var/log/nginx/~.log;>return 204;"), GET "reopen\n",
     STATUS_CLEAN, "(\"logs\""},
    {"zones/129", HTTP("<129|limit_conn_zone $uri zone=z~:32k;>" SERVER("")), GET, STATUS_CLEAN},
    {"zones/1025", HTTP("<1025|limit_conn_zone $uri zone=z~:32k;>" SERVER("")), GET,
     STATUS_UNJUDGED, "(\"zones\""},
    {"socket-files/64", SITE("<64|listen unix:/run/s~.sock;>"), "usr2\n", STATUS_CLEAN},
    {"socket-files/65", SITE("<65|listen unix:/run/s~.sock;>"), "usr2\n", STATUS_UNJUDGED,
     "(\"socket-files\""},
    {"environment/2049", SITE(""), "usr2\ncommit\n", STATUS_CLEAN,
     .keys = "\"env\": [<2048|\"SERVICE_~=x\", >\"LAST=x\"]"},
    /* At a reload the master spawns all that it can. So many workers would take minutes to start.
     */
    {"processes",
     LOAD_LUA HTTP(
         "init_by_lua_block { local ffi = require('ffi') ffi.cdef('void *ngx_cycle; size_t "
         "ngx_process;"
         "int ngx_spawn_process(void *, void *, void *, const char *, long); void _exit(int);') "
         "jit.off() local leave = ffi.cast('void (*)()', function() ffi.C._exit(0) end) "
         "for i = 1, ffi.C.ngx_process == 1 and 1023 or 0 do "
         "ffi.C.ngx_spawn_process(ffi.C.ngx_cycle, leave, nil, 'more', -5) end }" SERVER("")),
     "hup\n", STATUS_UNJUDGED, "(\"processes\""},
    {"sockets", "worker_rlimit_nofile 1000;" SITE("return 200;"), "<100|hold ~ head GET /\n>" GET,
     STATUS_UNJUDGED, "(\"sockets\"", .descriptors = 100},
    {"dials/64", SCRIPT("for i = 1, 64 do ngx.socket.tcp():connect('127.0.0.1', 7000 + i) end"),
     GET, STATUS_CLEAN},
    {"dials/65", SCRIPT("for i = 1, 65 do ngx.socket.tcp():connect('127.0.0.1', 7000 + i) end"),
     GET, STATUS_CLEAN, "(\"dials\""},
    /* No request gets to this function, so none of the points fires. */
    {"points/64", SITE("return 204;"), "<64|kill at=ngx_http_upstream_init\n>" GET,
     STATUS_UNJUDGED},
    {"points/65", SITE("return 204;"), "<65|kill at=ngx_http_upstream_init\n>" GET, STATUS_UNJUDGED,
     "(\"points\""},
    /* Each worker stops watching the last listener. */
    {"listeners/17",
     LOAD_LUA HTTP("init_worker_by_lua_block { local ffi = require('ffi') ffi.cdef('"
                   "int getsockname(int, void *, int *); int epoll_ctl(int, int, int, void *);') "
                   "for fd = 3, 99 do local a = ffi.new('uint8_t[128]') "
                   "ffi.C.getsockname(fd, a, ffi.new('int[1]', 128)) "
                   "if a[2] * 256 + a[3] == 9999 then "
                   "for e = 3, 99 do ffi.C.epoll_ctl(e, 2, fd, nil) end end end }"
                   "server { <16|listen 200~;> listen 9999; }"),
     "usr2\n", STATUS_FINDING, "9999 no longer answers"},

    {"log/line-257",
     SCRIPT("for i = 1, 256 do ngx.log(ngx.CRIT, 'allowed') end ngx.log(ngx.CRIT, 'last')"), GET,
     STATUS_FINDING, ": last", "\"allowed_log\": [\"allowed\"]"},
    {"log/pattern-at-the-end", SCRIPT("ngx.log(ngx.CRIT, '<600|a> allowed')"), GET, STATUS_CLEAN,
     .keys = "\"allowed_log\": [\"allowed\"]"},
    {"log/long-path", DAV, "request PUT /<600|a>/x body=1\n", STATUS_CLEAN},
    {"log/path-that-nginx-cuts", DAV,
     "request PUT /<3000|a>/x body=1\nrequest PUT /<1900|a>/x body=1\n", STATUS_CLEAN},
    {"log/line-feed-in-a-path", DAV, "request PUT /a%0a<300|a>/x body=1\n", STATUS_CLEAN},
    {"log/65-usual-lines",
     LOAD_LUA HTTP("init_worker_by_lua_block { for i = 0, 64 do "
                   "ngx.log(ngx.CRIT, string.char(97 + i % 26, 97 + i / 26)) end }" SERVER("")),
     "hup\n", STATUS_CLEAN},

    {"reply-head/invariant-holds", SITE(LONG_HEADER "return 200;"), GET, STATUS_CLEAN,
     .keys = INVARIANT("\"header\": \"^X-Long: .*z$\"")},
    {"reply-head/invariant-fails", SITE(LONG_HEADER "return 200;"), GET, STATUS_FINDING,
     "no header", INVARIANT("\"header\": \"^X-Long: .*y$\"")},
    {"reply-head/1-mib", SCRIPT("ngx.header.x = ('a'):rep(2 ^ 20)"), "request GET / expect=200\n",
     STATUS_UNJUDGED, "(\"reply-head\""},
    {"reply-head/64-kb-in-h2",
     LOAD_LUA HTTP("server { listen 8080 http2; location / { content_by_lua_block {"
                   "ngx.header.x = ('{'):rep(70000) } } }"),
     "request GET / proto=h2 expect=200\n", STATUS_UNJUDGED, "(\"reply-head\""},
    {"reply-body/invariant-holds", SITE("return 200 <3000|a>z;"), GET, STATUS_CLEAN,
     .keys = INVARIANT("\"body\": \"z\"")},
    {"reply-body/invariant-fails", SITE("return 200 <3000|a>z;"), GET, STATUS_FINDING, "lacks y",
     INVARIANT("\"body\": \"y\"")},
    {"reply-body/value-is-lost", SITE("return 200 <3000|a>$pid;"), "hup\n", STATUS_FINDING,
     "went from", INVARIANT("\"body\": \"(.+)\", \"survives\": [\"hup\"]")},
    {"reply-body/65-mib-expected", SITE("root www;"), "request GET /big expect=200\n", STATUS_CLEAN,
     .big = "65M"},
    {"reply-body/65-mib", SITE("root www;"), "request GET /big\n", STATUS_CLEAN, "(\"reply-body\"",
     .big = "65M"},
    {"reply-body/1001-mib-expected", SITE("root www;"), "request GET /big expect=200\n",
     STATUS_UNJUDGED, "(\"reply-body\"", .big = "1001M"},
    {"reply-body/wrong-status", SITE("root www;"), "request GET /big expect=404\n", STATUS_FINDING,
     "got status 200", .big = "1001M"},
    {"reply-time", SITE("root www; limit_rate 100;"), "request GET /big expect=200\n",
     STATUS_UNJUDGED, "(\"reply-time\"", .big = "2M"},
    {"compared", SITE("return 200 '<1500|a >$request_id';"), GET "kill\n" GET, STATUS_CLEAN,
     "(\"compared\""},

    {"malformed/nul", SITE("add_header X-Peer $binary_remote_addr; return 200 ok;"), GET,
     STATUS_FINDING, "malformed: the header X-Peer holds the forbidden byte 0x00: \"\\x7f\\x00"},
    {"malformed/nul-in-h2",
     HTTP("server { listen 8080 http2; add_header X-Peer $binary_remote_addr; return 200; }"),
     "request GET / proto=h2\n", STATUS_FINDING, "x-peer holds the forbidden byte 0x00"},
    {"malformed/body-in-header",
     SITE("location / { add_header X-Seen $request_body; proxy_pass http://127.0.0.1:9000; }"),
     "request POST / body=100\n", STATUS_FINDING, "header X-Seen: "},
    {"malformed/other-control-byte", SITE("add_header X-Path $uri; return 200;"),
     "request GET /%01\n", STATUS_CLEAN},
};

static gboolean repeat_part(const GMatchInfo *match, GString *text, gpointer data G_GNUC_UNUSED)
{
    g_autofree char *times = g_match_info_fetch(match, 1);
    g_autofree char *part = g_match_info_fetch(match, 2);
    for (guint64 count = 0; count < g_ascii_strtoull(times, NULL, 10); count++) {
        for (const char *letter = part; *letter; letter++) {
            if (*letter == '~')
                g_string_append_printf(text, "%" G_GUINT64_FORMAT, count);
            else
                g_string_append_c(text, *letter == '`' ? '~' : *letter);
        }
    }
    return false;
}

static void write_repeated(const Scratch *scratch, const char *name, const char *text)
{
    g_autoptr(GRegex) part = g_regex_new("<(\\d+)\\|([^>]*)>", 0, 0, NULL);
    g_autofree char *whole = g_regex_replace_eval(part, text, -1, 0, 0, repeat_part, NULL, NULL);
    scratch_write(scratch, name, whole);
}

static void test_case(gconstpointer data)
{
    const LimitCase *row = data;
    if (strstr(row->config, LUA) && !needs_file(LUA, "libnginx-mod-http-lua"))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *target = g_strdup_printf("{\"conf\": \"nginx.conf\"%s%s}",
                                              row->keys ? ", " : "", row->keys ? row->keys : "");
    write_repeated(scratch, "target.json", target);
    scratch_write(scratch, "known.txt", "expect:got-200:/old/*\n");
    write_repeated(scratch, "nginx.conf", row->config);
    write_repeated(scratch, "steps.seq", row->steps);
    if (row->big) {
        scratch_command(scratch, (const char *[]){"mkdir", "www", NULL});
        scratch_command(scratch, (const char *[]){"truncate", "-s", row->big, "www/big", NULL});
    }
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    if (row->descriptors)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){row->descriptors, usual.rlim_max});
    g_autoptr(Outcome) outcome =
        ngxfuzz(scratch, "replay steps.seq --target target.json -p . --jobs 1 --workers 1 %s",
                row->options ? row->options : "");
    setrlimit(RLIMIT_NOFILE, &usual);
    check_status(outcome, row->status);
    /* The terminal wraps its lines. */
    g_autoptr(GRegex) blanks = g_regex_new("\\s+", G_REGEX_RAW, 0, NULL);
    g_autofree char *all = g_strconcat(outcome->out, outcome->err, NULL);
    g_autofree char *said = g_regex_replace_literal(blanks, all, -1, 0, " ", 0, NULL);
    if (row->says)
        check(outcome, strstr(said, row->says), "it does not say %s", row->says);
    else
        check(outcome, !strstr(said, "docs/limits.md"), "it names a limit");
}

static void test_every_location_is_reached(void)
{
    enum { LOCATIONS = 1001 };
    g_autoptr(Scratch) scratch = scratch_new();
    write_repeated(scratch, "nginx.conf", SITE("<1001|location /~/ { return 204; }>"));
    g_autoptr(Outcome) outcome =
        ngxfuzz(scratch, "run -c nginx.conf --sequences 8 --seed 1 --jobs 1 --workers 1");
    check_status(outcome, STATUS_CLEAN);
    guint reached = 0;
    for (guint index = 0; index <= LOCATIONS; index++)
        reached += outcome_number(outcome, "/locations/%u/statuses/204", index) > 0;
    check(outcome, reached == LOCATIONS, "%u locations were reached", reached);
}

static void test_each_is_in_the_manual(void)
{
    static const char *const names[] = {
#define LIMIT(id, name, ...) "| `" name "` |",
#include "model/limits.def"
#undef LIMIT
    };
    g_autofree char *page = NULL;
    g_assert_true(g_file_get_contents(SOURCE_ROOT "/docs/limits.md", &page, NULL, NULL));
    for (gsize index = 0; page && index < G_N_ELEMENTS(names); index++) {
        if (!strstr(page, names[index]))
            g_test_fail_printf("docs/limits.md has no row %s", names[index]);
    }
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/locations", test_every_location_is_reached);
    g_test_add_func("/manual", test_each_is_in_the_manual);
    return g_test_run();
}
