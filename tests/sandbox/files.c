/* What a plan shows inside, and that the host's files stay as they are. */
#include "tests/sandbox/support.h"

#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FINGERPRINT "find site -printf '%p %M %U %s %C@ %l\\n' | sort"

static void test_writes_stay_inside(void)
{
    g_assert_true(shell("mkdir -p site/sub; echo old > site/a; echo old > site/sub/b\n"
                        "ln -s a site/link; %s > before",
                        FINGERPRINT));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    sandbox_plan_add_writable(plan, here("site"));
    sandbox_plan_add_writable(plan, here("site/not/there"));
    g_autoptr(Sandbox) sandbox = sandbox_open(plan, NULL);
    for (int run = 0; run < 2; run++) {
        int status = -1;
        g_assert_true(sandbox_run(
            sandbox, script_main,
            "grep old site/link; echo new > site/link; chmod 600 site/a; grep new site/a\n"
            "rm site/sub/b; as_worker 'cd $W/site; mkdir not/there/new sub/new'; rm -r site/sub\n"
            "for d in /tmp /var/tmp /var/log /var/cache /var/lib /run /var/run/ /var/lock \\\n"
            "  /dev/shm /ngxfuzz; do as_worker \"cd $d; mkdir ${W##*/}.new; rmdir ${W##*/}.new\"\n"
            "  no \"ls $d/${W##*/}.$(echo $d | tr / -)\"; : > $d/${W##*/}.$(echo $d | tr / -); "
            "done",
            PATIENCE_MS, &status, NULL));
        g_assert_cmpint(status, ==, 0);
    }
    g_assert_true(
        shell("%s | cmp - before; grep old site/a\n"
              "for d in /tmp /var/tmp /var/log /run /dev/shm; do no \"ls $d/${W##*/}.*\"; done",
              FINGERPRINT));
}

static void test_the_rest_is_read_only(void)
{
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    g_assert_true(inside(plan, "for p in / /etc /usr /dev /dev/null /sys /proc/sys; do\n"
                               "  findmnt -no OPTIONS -T $p | tail -1 | grep ^ro,; done\n"
                               "no '[ -w /proc/sysrq-trigger ]'; no '[ -w /etc/passwd ]'\n"
                               "[ \"$(ls -A /run)\" = lock ]; [ -z \"$(find /dev -type b)\" ]\n"
                               "echo x > /dev/null; head -c1 /dev/urandom; ls /dev/fd/1\n"
                               "cp /bin/true /ngxfuzz; as_worker /ngxfuzz/true"));
}

static void test_supplied(void)
{
    g_assert_true(shell("mkdir full real; touch full/old; ln -s real way\n"
                        "ln -s /dev/stdout real/log; echo old > real/conf"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    g_autoptr(GBytes) text = g_bytes_new_static("new", 3);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    sandbox_plan_add_scratch(plan, here("full"));
    sandbox_plan_add_file(plan, here("full/index"), text, 0644);
    sandbox_plan_add_file(plan, here("way/conf"), text, 0640);
    sandbox_plan_add_file(plan, here("way/log"), nothing, 0666);
    sandbox_plan_add_file(plan, "/usr/no such,folder:/log", nothing, 0644);
    sandbox_plan_add_file(plan, "/etc/passwd-of-a-test/key", text, 0644);
    sandbox_plan_add_writable(plan, "/no-such-top/logs");
    g_assert_true(inside(plan,
                         "[ $(ls full) = index ]; grep new full/index; grep new real/conf\n"
                         "[ $(stat -c %a real/conf) = 640 ]; echo x > way/log; grep x real/log\n"
                         "echo x >> '/usr/no such,folder:/log'; grep root /etc/passwd\n"
                         "grep new /etc/passwd-of-a-test/key\n"
                         "as_worker 'touch $W/full/new /no-such-top/logs/new'"));
    g_assert_true(shell("grep old real/conf; [ -L real/log ]; no 'ls /no-such-top'"));
}

static void test_closed_parents_open(void)
{
    g_assert_true(shell("mkdir -m 700 home links; mkdir home/www; echo page > home/www/index\n"
                        "ln -s ../home/www links/www"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    if (geteuid() == 0)
        g_assert_true(inside(plan, "no \"as_worker 'cat $W/home/www/index'\""));
    sandbox_plan_add_bind(plan, here("links/www"), here("links/www"));
    sandbox_plan_add_bind(plan, here("home/www"), "/run/site");
    sandbox_plan_add_bind(plan, here("home/www/index"), "/opt/site/page");
    g_assert_true(inside(plan, "as_worker 'cat $W/links/www/index /run/site/index /opt/site/page'\n"
                               "no 'touch /run/site/new'; no 'echo x > /opt/site/page'"));
    g_assert_true(shell("[ $(stat -c %%a home) = 700 ]"));
}

static void become_nobody(void)
{
    g_assert_true(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    prctl(PR_SET_DUMPABLE, 1L);
}

static void in_child(void (*part)(void))
{
    pid_t child = fork();
    if (child == 0) {
        part();
        _exit(0);
    }
    int status = -1;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_cmpint(status, ==, 0);
}

static void write_to_roots_files(void)
{
    become_nobody();
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    g_autoptr(GBytes) text = g_bytes_new_static("key", 3);
    sandbox_plan_add_writable(plan, here("log"));
    sandbox_plan_add_file(plan, here("private/key"), text, 0600);
    g_assert_true(inside(plan, "[ $(id -u) != 0 ]; cd log; echo new >> open; grep old open\n"
                               "echo new >> closed; touch new sub/new body/new; rm sub/file\n"
                               "grep key ../private/key"));
}

static void test_roots_files(void)
{
    g_assert_true(shell("chmod 755 .; mkdir -p log/sub; mkdir -m 700 log/body private; cd log\n"
                        "echo old > open; echo old > closed; chmod 640 closed; touch sub/file"));
    in_child(write_to_roots_files);
    g_assert_true(shell("no 'grep -r new log'; [ -f log/sub/file ]"));
}

static void use_nested_mounts(void)
{
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){0});
    sandbox_plan_add_writable(plan, here("site"));
    g_assert_true(inside(plan, "grep beside site/file; grep below 'site/a disk/file'\n"
                               "grep beside site/link; touch site/new 'site/a disk/new' /tmp/new"));
    g_assert_true(shell("no 'ls site/new'; no 'ls site/a?disk/new'"));
}

static void nest_mounts(void)
{
    g_assert_cmpint(unshare(CLONE_NEWNS), ==, 0);
    g_assert_cmpint(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), ==, 0);
    g_assert_cmpint(mount("tmpfs", "site/a disk", "tmpfs", 0, "mode=0755"), ==, 0);
    g_assert_true(shell("echo below > 'site/a disk/file'"));
    use_nested_mounts();
    become_nobody();
    use_nested_mounts();
}

static void test_nested_mounts(void)
{
    g_assert_true(shell("chmod 755 .; mkdir -p 'site/a disk'; echo beside > site/file\n"
                        "ln -s file site/link"));
    in_child(nest_mounts);
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    support_add("/sandbox/files/writes-stay-inside", test_writes_stay_inside);
    support_add("/sandbox/files/the-rest-is-read-only", test_the_rest_is_read_only);
    support_add("/sandbox/files/supplied", test_supplied);
    support_add("/sandbox/files/closed-parents-open", test_closed_parents_open);
    /* Only root can set these up. */
    if (geteuid() == 0) {
        support_add("/sandbox/files/roots-files", test_roots_files);
        support_add("/sandbox/files/nested-mounts", test_nested_mounts);
    }
    return g_test_run();
}
