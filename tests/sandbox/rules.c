/* The user's rules: what they let through, what they take back, and when they refuse to run. */
#include "tests/sandbox/support.h"

#include <stdio.h>
#include <unistd.h>

static void test_allow_write(void)
{
    g_assert_true(shell("mkdir open closed; ln -s open link; echo old > single"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.allow_write = LIST("link", "single")});
    sandbox_plan_add_scratch(plan, here("open"));
    sandbox_plan_add_writable(plan, here("open/planned"));
    g_assert_true(inside(plan, "echo new > open/file; echo new > single; touch closed/file"));
    g_assert_true(shell("grep new open/file; grep new single; no 'ls open/planned'\n"
                        "no 'ls closed/file'"));
}

static void test_allow_everything(void)
{
    g_assert_true(shell("mkdir kept"));
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("/"), .deny_write = LIST("kept")});
    g_assert_true(inside(plan, "touch file; no 'touch kept/file'; [ \"$(ls /run)\" = lock ]"));
    g_assert_true(shell("[ -f file ]"));
}

static int check_privacy(const SandboxInside *inside, gpointer data G_GNUC_UNUSED)
{
    g_assert_false(sandbox_path_is_private(inside, here("open/new")));
    g_assert_false(sandbox_path_is_private(inside, here("link/new")));
    g_assert_true(sandbox_path_is_private(inside, inside->folder));
    g_assert_cmpint(sandbox_path_is_private(inside, here("opener")), ==, inside->isolated);
    return 0;
}

static void test_path_is_private(void)
{
    g_assert_true(shell("mkdir open; ln -s open link"));
    for (int on_host = 0; on_host <= 1; on_host++) {
        g_autoptr(SandboxPlan) plan =
            plan_for((SandboxRules){.allow_write = LIST("open"), .on_host = on_host});
        g_assert_cmpint(run_once(plan, check_privacy, NULL), ==, 0);
    }
}

static void test_deny_wins(void)
{
    g_assert_true(shell("mkdir -p site/uploads; echo kept > site/index; ln -s site link"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){
        .allow_write = LIST("site/uploads"), .deny_write = LIST("link", "later", "/run/secrets")});
    sandbox_plan_add_scratch(plan, here("site"));
    sandbox_plan_add_writable(plan, here("later/logs"));
    g_assert_true(inside(plan, "grep kept site/index; no 'touch site/new'; no 'rm link'\n"
                               "no 'touch site/uploads/new'; no 'mkdir later'\n"
                               "no 'mkdir -p /run/secrets/new'; touch /run/other"));
    g_assert_true(has_note(plan, "* takes no new names*/later *"));
}

static void test_deny_read(void)
{
    g_assert_true(shell("mkdir -p vault a/b; for f in vault/x top.key .hidden.key a/b/deep.pem \\\n"
                        "a/public '[id]' far; do echo secret > \"$f\"; done; ln -s far near.key"));
    const char *script = "for f in vault/x top.key .hidden.key a/b/deep.pem '[id]' far; do\n"
                         "  %s \"cat '$f'\"; done; cat a/public";
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("."),
                                .deny_read = LIST("vault", "*.key", "**/*.pem", "[id]", "*.none")});
    g_autofree char *refused = g_strdup_printf(script, "no");
    g_assert_true(inside(plan, refused));
    g_assert_true(inside(plan, "no 'mv a/b a/c'; no 'ln top.key copy'; no 'rm near.key'\n"
                               "no 'touch vault/new'; no 'chmod 777 vault'; touch new"));
    g_assert_true(has_note(plan, "*.none matches nothing"));
    g_autoptr(SandboxPlan) open = plan_for((SandboxRules){0});
    g_autofree char *allowed = g_strdup_printf(script, "eval");
    g_assert_true(inside(open, allowed));
}

static void test_bind(void)
{
    g_assert_true(shell("mkdir checkout; echo mine > checkout/conf; echo secret > checkout/key"));
    g_autoptr(SandboxPlan) plan = plan_for(
        (SandboxRules){.binds = LIST("checkout:/etc/ngxfuzz/site", "checkout/conf:/etc/hostname"),
                       .deny_read = LIST("checkout/key")});
    g_autoptr(GBytes) text = g_bytes_new_static("added", 5);
    sandbox_plan_add_file(plan, "/etc/ngxfuzz/site/ssl/cert", text, 0644);
    sandbox_plan_add_file(plan, "/etc/hostname", text, 0644);
    sandbox_plan_add_bind(plan, "/usr", "/etc/ngxfuzz/site");
    g_assert_true(inside(plan, "cd /etc/ngxfuzz/site; grep mine conf; grep added ssl/cert\n"
                               "grep mine /etc/hostname; no 'cat key'; no 'echo x > conf'"));
    g_assert_true(shell("no 'ls checkout/ssl'; no 'ls /etc/ngxfuzz/site'"));
}

static int rename_across_pins(const SandboxInside *inside G_GNUC_UNUSED,
                              gpointer data G_GNUC_UNUSED)
{
    return rename("upload", "site/upload");
}

static void test_pins_are_no_borders(void)
{
    g_assert_true(shell("mkdir site; touch site/index upload"));
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("."), .deny_write = LIST("site/index")});
    g_assert_cmpint(run_once(plan, rename_across_pins, NULL), ==, 0);
}

/* Root can search any folder, and so holds the link itself. */
static void test_closed_folder(void)
{
    g_assert_true(shell("mkdir closed; touch real; ln -s ../real closed/link; chmod 0 closed"));
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("."), .deny_write = LIST("closed/link")});
    g_assert_cmpint(has_note(plan, "*/closed is denied whole*"), ==, geteuid() != 0);
    g_assert_true(inside(plan, "no 'chmod 700 closed && rm closed/link'; no 'mv closed moved'"));
}

static void test_link_that_is_not_shown(void)
{
    g_assert_true(shell("touch real; ln -s $W/real /dev/shm/${W##*/}"));
    g_autofree char *link = g_strconcat("/dev/shm", strrchr(g_getenv("W"), '/'), NULL);
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("."), .deny_write = LIST(link)});
    unlink(link);
    g_assert_true(has_note(plan, "links on the way to /dev/shm/* are not held*"));
    g_assert_true(inside(plan, "no 'echo x > real'; no 'echo x > /dev/shm/${W##*/}'; touch new"));
}

static void test_too_many_links(void)
{
    g_assert_true(shell("touch l0; for i in $(seq 41); do ln -s l$((i-1)) l$i; done"));
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST("."), .deny_write = LIST("l41")});
    g_assert_true(has_note(plan, "the link */l1 is not followed*more than 40 links*"));
    g_assert_true(inside(plan, "no 'rm l2'; no 'cat l41'; echo free > l0"));
}

static void test_no_hold_links(void)
{
    g_assert_true(shell("touch real; ln -s real link"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){
        .allow_write = LIST("."), .deny_write = LIST("link"), .no_hold_links = true});
    g_assert_true(has_note(plan, "the link */link is not held: --no-hold-links*"));
    g_assert_true(inside(plan, "no 'echo x > link'; rm link; no 'rm real'"));
}

static void test_fails_closed(void)
{
    static const char *const changes[] = {"ln -sfn other way/link", "rm way/link",
                                          "rm way/link; mkdir way/link", "mkdir way/later",
                                          "mv way moved; ln -s moved way"};
    for (gsize i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_assert_true(shell("rm -rf ./*; mkdir way; ln -s later way/link"));
        g_autoptr(SandboxPlan) plan =
            plan_for((SandboxRules){.allow_write = LIST("."), .deny_write = LIST("way/link")});
        g_autoptr(GError) error = NULL;
        g_autoptr(Sandbox) sandbox = sandbox_open(plan, &error);
        int status = -1;
        g_assert_true(sandbox_run(sandbox, script_main, ":", PATIENCE_MS, &status, &error));
        g_assert_true(shell("%s", changes[i]));
        g_assert_false(
            sandbox_run(sandbox, script_main, "touch ran", PATIENCE_MS, &status, &error));
        g_assert_true(g_pattern_match_simple("*/way/l* changed *--no-hold-links*", error->message));
        g_assert_null(strchr(error->message, '\n'));
        g_assert_true(shell("no 'ls ran'"));
    }
}

static void test_bad_rules(void)
{
    const struct {
        SandboxRules rules;
        const char *message;
    } cases[] = {
        {{.allow_write = LIST("absent")}, "--allow-write absent: No such file*"},
        {{.allow_write = LIST("/proc/sys")}, "*has its own /proc/sys"},
        {{.binds = LIST("absent:/etc/x")}, "--bind absent:/etc/x: absent: No such file*"},
        {{.binds = LIST("/etc")}, "*expected SOURCE:PLACE*"},
        {{.binds = LIST(".:/")}, "*root folder*"},
        {{.deny_write = LIST("")}, "*empty path"},
        {{.deny_write = LIST("."), .on_host = true}, "--deny-write needs *"},
        {{.deny_read = LIST("."), .on_host = true}, "--deny-read needs *"},
        {{.binds = LIST(".:/x"), .on_host = true}, "--bind needs *"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(sandbox_plan_new(&cases[i].rules, &error));
        g_assert_error(error, NGXFUZZ_ERROR, ERROR_INPUT);
        g_assert_true(g_pattern_match_simple(cases[i].message, error->message));
    }
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    support_add("/sandbox/rules/allow-write", test_allow_write);
    support_add("/sandbox/rules/allow-everything", test_allow_everything);
    support_add("/sandbox/rules/path-is-private", test_path_is_private);
    support_add("/sandbox/rules/deny-wins", test_deny_wins);
    support_add("/sandbox/rules/deny-read", test_deny_read);
    support_add("/sandbox/rules/bind", test_bind);
    support_add("/sandbox/rules/pins-are-no-borders", test_pins_are_no_borders);
    support_add("/sandbox/rules/closed-folder", test_closed_folder);
    support_add("/sandbox/rules/link-not-shown", test_link_that_is_not_shown);
    support_add("/sandbox/rules/too-many-links", test_too_many_links);
    support_add("/sandbox/rules/no-hold-links", test_no_hold_links);
    support_add("/sandbox/rules/fails-closed", test_fails_closed);
    support_add("/sandbox/rules/bad-rules", test_bad_rules);
    return g_test_run();
}
