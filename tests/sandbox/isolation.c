/* Nothing inside reaches a server outside, and no run sees the one before it. The servers are the
 * test's own. */
#include "tests/sandbox/support.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    int type;
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_un local;
    };
} Server;

static Server inet_server(int type, const char *address, const char *port)
{
    struct addrinfo *found = NULL;
    g_assert_cmpint(
        getaddrinfo(address, port, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found), ==, 0);
    Server server = {type, found->ai_addrlen, .local = {0}};
    memcpy(&server.local, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return server;
}

/* A leading @ makes the name abstract. */
static Server unix_server(const char *prefix, const char *name)
{
    Server server = {SOCK_STREAM, sizeof server.local, .local = {.sun_family = AF_UNIX}};
    g_snprintf(server.local.sun_path, sizeof server.local.sun_path, "%s%s", prefix, here(name));
    if (prefix[0] == '@')
        server.local.sun_path[0] = '\0';
    return server;
}

static int serve(Server *server)
{
    int listener = socket(server->any.sa_family, server->type | SOCK_CLOEXEC, 0);
    g_assert_no_errno(bind(listener, &server->any, server->size));
    g_assert_no_errno(getsockname(listener, &server->any, &server->size));
    if (server->type == SOCK_STREAM)
        g_assert_no_errno(listen(listener, 8));
    return listener;
}

static int call(const Server *server)
{
    int client = socket(server->any.sa_family, server->type | SOCK_CLOEXEC, 0);
    if (connect(client, &server->any, server->size) == 0)
        send(client, "x", 1, MSG_NOSIGNAL);
    return client;
}

static bool was_called(int listener, int patience_ms)
{
    return poll(&(struct pollfd){listener, POLLIN, 0}, 1, patience_ms) == 1;
}

static int call_main(const SandboxInside *inside G_GNUC_UNUSED, gpointer server)
{
    close(call(server));
    return 0;
}

static void test_no_server_is_reached(void)
{
    g_assert_true(shell("mkdir allowed bound"));
    Server servers[] = {inet_server(SOCK_STREAM, "127.0.0.1", "0"),
                        inet_server(SOCK_DGRAM, "127.0.0.1", "0"),
                        unix_server("", "plain"),
                        unix_server("", "allowed/socket"),
                        unix_server("", "bound/socket"),
                        unix_server("@", "abstract")};
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.allow_write = LIST("allowed")});
    sandbox_plan_add_bind(plan, here("bound"), here("bound"));
    g_autoptr(SandboxPlan) host = plan_for((SandboxRules){.on_host = true});
    for (gsize i = 0; i < G_N_ELEMENTS(servers); i++) {
        int listener = serve(&servers[i]);
        g_assert_cmpint(run_once(plan, call_main, &servers[i]), ==, 0);
        g_assert_false(was_called(listener, 0));
        g_assert_cmpint(run_once(host, call_main, &servers[i]), ==, 0);
        g_assert_true(was_called(listener, PATIENCE_MS));
        close(listener);
    }
    g_assert_true(inside(plan,
                         "[ \"$(awk '$1 != \"lo:\" && NR > 2 && $11' /proc/net/dev)\" = '' ]\n"
                         "[ $(wc -l < /proc/net/route) -le 1 ]"));
}

static void test_moved_socket_is_not_reached(void)
{
    Server server = unix_server("", "first");
    int listener = serve(&server);
    g_assert_true(shell("mkdir deep; mv first deep/second"));
    server = unix_server("", "deep/second");
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.allow_write = LIST(".")});
    g_assert_cmpint(run_once(plan, call_main, &server), ==, 0);
    g_assert_false(was_called(listener, 0));
    g_autoptr(SandboxPlan) named =
        plan_for((SandboxRules){.allow_write = LIST(".", "deep/second")});
    g_assert_cmpint(run_once(named, call_main, &server), ==, 0);
    g_assert_true(was_called(listener, 0));
    close(listener);
}

static void test_no_fifo_is_reached(void)
{
    g_assert_no_errno(mkfifo("fifo", 0666));
    int reader = open("fifo", O_RDWR | O_CLOEXEC);
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    g_assert_true(inside(plan, "echo x 1<> fifo"));
    g_assert_false(was_called(reader, 0));
    g_assert_true(shell("echo x 1<> fifo"));
    g_assert_true(was_called(reader, 0));
    close(reader);
}

/* Binds without SO_REUSEADDR, and leaves connections closed, half closed and open. */
static int serve_and_leave(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    g_assert_true(shell("[ $(cat /proc/net/tcp* | grep -c :) = 0 ]"));
    const char *const addresses[] = {"127.0.0.1", "192.0.2.7", "2001:db8::7"};
    bool has_ipv6 = g_file_test("/proc/net/if_inet6", G_FILE_TEST_EXISTS);
    for (gsize i = 0; i < G_N_ELEMENTS(addresses) - !has_ipv6; i++) {
        Server server = inet_server(SOCK_STREAM, addresses[i], "80");
        int listener = serve(&server);
        for (int closed = 0; closed <= 2; closed++) {
            int client = call(&server);
            g_assert_true(was_called(listener, PATIENCE_MS));
            int accepted = accept(listener, NULL, NULL);
            char byte = 0;
            g_assert_cmpint(read(accepted, &byte, 1), ==, 1);
            if (closed >= 1)
                close(accepted);
            if (closed >= 2)
                close(client);
        }
    }
    return 0;
}

static void test_ports_are_free_again(void)
{
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    sandbox_plan_add_address(plan, "192.0.2.7");
    sandbox_plan_add_address(plan, "2001:db8::7");
    sandbox_plan_add_address(plan, "0.0.0.0");
    g_autoptr(Sandbox) sandbox = sandbox_open(plan, NULL);
    for (int run = 0; run < 3; run++) {
        int status = -1;
        g_assert_true(sandbox_run(sandbox, serve_and_leave, NULL, PATIENCE_MS, &status, NULL));
        g_assert_cmpint(status, ==, 0);
    }
}

static int check_limits(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    struct rlimit core = {RLIM_INFINITY, RLIM_INFINITY};
    g_assert_no_errno(setrlimit(RLIMIT_CORE, &core));
    g_assert_no_errno(getrlimit(RLIMIT_CORE, &core));
    g_assert_cmpuint(core.rlim_cur, <=, 1);
    g_assert_cmpint(getpid(), ==, 1);
    g_assert_cmpint(open("/dev/tty", O_RDONLY | O_CLOEXEC), ==, -1);
    return !shell(
        "no 'umount -l /tmp'; no 'mount -o remount,bind,rw /usr'; no 'unshare -Urm true'\n"
        "no 'chroot / true'; no 'mknod /ngxfuzz/null c 1 3'");
}

static void test_no_privileges(void)
{
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    g_assert_cmpint(run_once(plan, check_limits, NULL), ==, 0);
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    support_add("/sandbox/isolation/no-server-is-reached", test_no_server_is_reached);
    support_add("/sandbox/isolation/moved-socket", test_moved_socket_is_not_reached);
    support_add("/sandbox/isolation/no-fifo-is-reached", test_no_fifo_is_reached);
    support_add("/sandbox/isolation/ports-are-free-again", test_ports_are_free_again);
    support_add("/sandbox/isolation/no-privileges", test_no_privileges);
    return g_test_run();
}
