/* What a sandbox adds to a boot and stop of nginx, and what a held link costs. The two sides of
 * each comparison take turns, so that they meet the same load. */
#include "tests/sandbox/support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 101, LINKS = 390, LINKS_IN_CHAIN = 39 };

static const char config[] = "pid nginx.pid; events {}\n"
                             "http { include /etc/nginx/mime.types; access_log off;\n"
                             "  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"
                             "  uwsgi_temp_path t; scgi_temp_path t;\n"
                             "  server { listen unix:socket; return 204; } }\n";

typedef struct {
    Sandbox *sandbox; /* NULL calls `main` directly */
    SandboxMain main;
    gint64 microseconds[ROUNDS];
} Side;

static int do_nothing(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    return 0;
}

static int boot_and_stop(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    g_assert_true(g_spawn_sync(
        NULL, LIST("/usr/sbin/nginx", "-p", here(""), "-c", "nginx.conf", "-e", "error.log"), NULL,
        G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, NULL, NULL, NULL, NULL));
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char text[256] = "GET / HTTP/1.0\r\n\r\n";
    g_assert_no_errno(connect(client, (const struct sockaddr *)&address, sizeof address));
    g_assert_no_errno(write(client, text, strlen(text)));
    g_assert_cmpint(read(client, text, sizeof text), >, 0);
    close(client);
    g_autofree char *pid = NULL;
    g_assert_true(g_file_get_contents("nginx.pid", &pid, NULL, NULL));
    pid_t master = (pid_t)g_ascii_strtoll(pid, NULL, 10);
    g_assert_cmpint(master, >, 1);
    kill(master, SIGQUIT);
    return waitpid(master, NULL, 0) != master;
}

static int compare_times(const void *left, const void *right)
{
    return (int)(*(const gint64 *)left - *(const gint64 *)right);
}

static double median_ms(Side *side)
{
    qsort(side->microseconds, ROUNDS, sizeof(gint64), compare_times);
    gint64 middle = side->microseconds[ROUNDS / 2];
    return (double)middle / 1000;
}

static void race(Side sides[2])
{
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        Side *side = &sides[turn % 2];
        gint64 start = g_get_monotonic_time();
        int status = -1;
        if (side->sandbox)
            sandbox_run(side->sandbox, side->main, NULL, PATIENCE_MS, &status, NULL);
        else
            status = side->main(NULL, NULL);
        side->microseconds[turn / 2] = g_get_monotonic_time() - start;
        g_assert_cmpint(status, ==, 0);
    }
}

static SandboxPlan *usual_plan(void)
{
    SandboxPlan *plan = plan_for((SandboxRules){0});
    sandbox_plan_add_writable(plan, here(""));
    sandbox_plan_add_writable(plan, "/var/log/nginx");
    sandbox_plan_add_writable(plan, "/var/lib/nginx");
    sandbox_plan_add_writable(plan, "/var/www/html");
    return plan;
}

static void bench_boot(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
    g_assert_true(g_file_set_contents("nginx.conf", config, -1, NULL));
    g_autoptr(SandboxPlan) plan = usual_plan();
    g_autoptr(Sandbox) sandbox = sandbox_open(plan, NULL);
    Side sides[] = {{NULL, boot_and_stop, {0}}, {sandbox, boot_and_stop, {0}}};
    race(sides);
    g_test_message("boot, request and stop: %.2f ms bare, %.2f ms in a fresh sandbox, ratio %.2f",
                   median_ms(&sides[0]), median_ms(&sides[1]),
                   median_ms(&sides[1]) / median_ms(&sides[0]));
}

static double processor_ms(int who)
{
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000;
}

static void bench_empty(void)
{
    g_autoptr(SandboxPlan) plan = usual_plan();
    double before = processor_ms(RUSAGE_SELF) + processor_ms(RUSAGE_CHILDREN);
    Sandbox *sandbox = sandbox_open(plan, NULL);
    Side sides[] = {{sandbox, do_nothing, {0}}, {sandbox, do_nothing, {0}}};
    race(sides);
    sandbox_close(sandbox);
    double used = processor_ms(RUSAGE_SELF) + processor_ms(RUSAGE_CHILDREN) - before;
    g_test_message("an empty run: %.2f ms, and %.2f ms of processor time with its teardown",
                   median_ms(&sides[0]), used / (2 * ROUNDS));
}

static void bench_holds(void)
{
    g_assert_true(shell("touch real; for i in $(seq 0 %d); do to=$((i - 1))\n"
                        "[ $((i %% %d)) != 0 ] || to=real; ln -s $to $i; done",
                        LINKS - 1, LINKS_IN_CHAIN));
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (int i = LINKS_IN_CHAIN - 1; i < LINKS; i += LINKS_IN_CHAIN) {
        g_autofree char *name = g_strdup_printf("%d", i);
        g_strv_builder_add(names, name);
    }
    g_auto(GStrv) denied = g_strv_builder_end(names);
    SandboxRules rules = {.allow_write = LIST("."), .deny_write = denied};
    g_autoptr(SandboxPlan) held = plan_for(rules);
    rules.no_hold_links = true;
    g_autoptr(SandboxPlan) loose = plan_for(rules);
    g_autoptr(Sandbox) with = sandbox_open(held, NULL);
    g_autoptr(Sandbox) without = sandbox_open(loose, NULL);
    Side sides[] = {{without, do_nothing, {0}}, {with, do_nothing, {0}}};
    race(sides);
    g_test_message("a held link: %.4f ms (%d links)",
                   (median_ms(&sides[1]) - median_ms(&sides[0])) / LINKS, LINKS);
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    support_add("/sandbox/bench/boot", bench_boot);
    support_add("/sandbox/bench/empty", bench_empty);
    support_add("/sandbox/bench/holds", bench_holds);
    return g_test_run();
}
