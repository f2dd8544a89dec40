/* SMTP, IMAP and POP3 through nginx's mail proxy: logins, TLS, held sessions and planted bugs. */
#include "tests/e2e/outcome.h"

#define MAIL_MODULE "/usr/lib/nginx/modules/ngx_mail_module.so"
#define SESSIONS_MODULE BUILD_ROOT "/tests/planted/ngx_sessions_module.so"

typedef struct {
    const char *name;
    const char *holds; /* the phases that a reload must not cut; the first is the planted one */
} MailProtocol;

static const MailProtocol protocols[] = {{"smtp", "upload silent head upstream idle"},
                                         {"imap", "upload download silent head upstream idle"},
                                         {"pop3", "upstream download silent head idle"}};

/* Port 1001 is plain, 1002 insists on STARTTLS, and 1003 on TLS with a client certificate. */
static Outcome *replay(const MailProtocol *protocol, const char *bug, const char *steps)
{
    if (!needs_file(MAIL_MODULE, "libnginx-mod-mail") || !needs_file(SESSIONS_MODULE, "nginx-dev"))
        return NULL;
    g_autoptr(Scratch) scratch = scratch_new();
    scratch_copy(scratch, SESSIONS_MODULE, "sessions.so");
    g_autofree char *module = scratch_path(scratch, "sessions.so");
    const char *name = protocol->name;
    g_autofree char *config = g_strdup_printf(
        "load_module " MAIL_MODULE "; load_module %s; sessions_bug %s; events {}\n"
        "mail { auth_http 127.0.0.1:9000/auth; ssl_certificate a.crt; ssl_certificate_key a.key;\n"
        "  %s_auth plain cram-md5;\n"
        "  server { listen 1001; protocol %s; }\n"
        "  server { listen 1002; protocol %s; starttls only; proxy_smtp_auth on; xclient off; }\n"
        "  server { listen 1003 ssl proxy_protocol; protocol %s; proxy_protocol on; smtp_auth "
        "none;\n"
        "           ssl_verify_client on; ssl_client_certificate ca.crt; resolver 127.0.0.53; } "
        "}\n",
        module, bug, name, name, name, name);
    scratch_write(scratch, "nginx.conf", config);
    scratch_write(scratch, "a.seq", steps);
    return ngxfuzz(scratch, "replay a.seq -c nginx.conf -j 1");
}

static void test_logins(gconstpointer data)
{
    const MailProtocol *protocol = data;
    const bool smtp = g_str_equal(protocol->name, "smtp");
    g_autofree char *steps = g_strdup_printf(
        "request GET / expect=250\nrequest GET /plain expect=250\nrequest GET /login expect=250\n"
        "request GET /cram-md5 expect=250\nrequest GET /200000 expect=250\n"
        "request GET / data=\".\\r\\n.\\r\\n..a\\r\\n\" expect=250\n"
        "request GET / listen=1002 expect=250\nrequest GET / listen=1003 body=9000 expect=250\n"
        "request GET /denied expect=%d\nrequest GET /clear listen=1002 expect=%d\n",
        smtp ? 535 : 550, smtp ? 530 : 550);
    g_autoptr(Outcome) outcome = replay(protocol, "none", steps);
    if (outcome)
        check_clean(outcome, "expect");
}

/* Holds at most that many sessions across a reload, over STARTTLS. */
static char *across_reload(const MailProtocol *protocol, guint most)
{
    g_auto(GStrv) phases = g_strsplit(protocol->holds, " ", -1);
    const guint count = MIN(most, g_strv_length(phases));
    GString *steps = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append_printf(steps, "hold %u %s GET /300000 listen=1002%s\n", i + 1, phases[i],
                               most > 1 ? " expect=250" : "");
    g_string_append(steps, "hup\n");
    for (guint i = 0; i < count; i++)
        g_string_append_printf(steps, "finish %u\n", i + 1);
    return g_string_free(steps, false);
}

static void test_held(gconstpointer protocol)
{
    g_autofree char *steps = across_reload(protocol, G_MAXUINT);
    g_autoptr(Outcome) outcome = replay(protocol, "none", steps);
    if (!outcome)
        return;
    check_clean(outcome, "expect");
    check_clean(outcome, "traffic");
    check_clean(outcome, "drain");
}

static void test_cut(gconstpointer data)
{
    const MailProtocol *protocol = data;
    g_autofree char *steps = across_reload(protocol, 1);
    g_autoptr(Outcome) outcome = replay(protocol, "idle", steps);
    if (outcome)
        check_mentions(outcome, check_red(outcome, "traffic", NULL), "ends as cut");
}

static void test_old_worker(gconstpointer protocol)
{
    g_autofree char *steps = across_reload(protocol, 1);
    g_autoptr(Outcome) outcome = replay(protocol, "timer", steps);
    if (outcome)
        check_mentions(outcome, check_red(outcome, "drain", NULL), "check_sessions");
}

static void add_test(const MailProtocol *protocol, const char *name, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/mail/%s/%s", protocol->name, name);
    g_test_add_data_func(path, protocol, test);
}

/* The certificate suits no cipher of this listener. */
static void test_refused_handshake(gconstpointer data)
{
    const MailProtocol *protocol = data;
    if (!needs_file(MAIL_MODULE, "libnginx-mod-mail"))
        return;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *config = g_strdup_printf(
        "load_module " MAIL_MODULE "; events {}\n"
        "mail { auth_http 127.0.0.1:9000/auth; ssl_certificate a.crt; ssl_certificate_key a.key;\n"
        "  server { listen 1001; protocol %s; starttls on; ssl_protocols TLSv1.2; ssl_ciphers PSK; "
        "} }\n",
        protocol->name);
    scratch_write(scratch, "nginx.conf", config);
    scratch_write(scratch, "a.seq", "request GET /\nrequest GET /clear expect=250\n");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay a.seq -c nginx.conf -j 1");
    check_clean(outcome, "traffic");
    check(outcome, outcome_number(outcome, "/listeners/0/statuses/none") == 1,
          "it was not refused");
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(protocols); i++) {
        add_test(&protocols[i], "logins", test_logins);
        add_test(&protocols[i], "held", test_held);
        add_test(&protocols[i], "refused-handshake", test_refused_handshake);
        add_test(&protocols[i], "planted/cut", test_cut);
        add_test(&protocols[i], "planted/old-worker", test_old_worker);
    }
    return g_test_run();
}
