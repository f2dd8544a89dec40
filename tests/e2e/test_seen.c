/* Nothing that a run of nginx has shown is dropped, and no finding is lost. */
#include "tests/e2e/outcome.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>

#define MODULE BUILD_ROOT "/tests/planted/ngx_elusive_module.so"
#define TARGET "-c nginx.conf --module elusive.so --allow-write turns -j 1"
#define REPLAY "replay steps.seq " TARGET

typedef struct {
    const char *name;
    const char *bug;
    const char *steps;
    const char *signature; /* how it starts; NULL for a pass */
    const char *saved;     /* in the saved sequence, or NULL */
    bool once;
    bool sanitized;
} Case;

static const Case cases[] = {
    {"warm-up", "crash_once", "reopen\n", "C2:sigsegv:elusive_crash", "request GET /", true},
    {"expect-once", "fail_once", "request GET /a expect=200\n", "expect:got-500", .once = true},
    {"twin", "crash_at_third", "request GET /a\nkill\nrequest GET /a\n", "C2:sigsegv", "wait 630"},
    {"leak-check", "leak_then_crash", "request GET /a times=4\n", "C2:sigsegv", "times="},
    {"helper", "helper_crash", "hup\n", "C2:sigsegv:elusive_crash"},
    {"helper-that-ends", "helper_ends", "hup\n"},
    {"shutdown", "crash_at_exit", "reopen\n", "C2:sigsegv:elusive_crash"},
    {"endless-loop", "endless_loop", "request GET /a\n", "traffic:hang:elusive_loop"},
    {"poisoned-boot", "needs_zeroes", "reopen\n", "C2:poisoned-boot"},
    {"crash-at-boot", "crash_at_boot", "reopen\n", "C2:sigsegv:elusive_crash"},
    {"config-test", "crash_in_test", "reopen\n", "C2:crash:config-test", .once = true},
    {"unset-flag", "unset_flag", "poison 90\nrequest GET /a\n", "C2:sigsegv", "\npoison 90\n"},
    {"poison-line", "unset_flag", "poison 165\nrequest GET /a\n"},
    {"lost-before-reload", "lose_in_worker", "request GET /a\nhup\n",
     "heap:unreachable:elusive_lose", .sanitized = true},
    {"lost-at-reload", "lose_at_each_read", "hup\n", "heap:unreachable:elusive_lose",
     .sanitized = true},
    {"lost-at-boot-only", "lose_at_each_read", "request GET /a\nkill\n", .sanitized = true},
};

/* NULL, having skipped the test, if the module is not built. */
static Scratch *lay_out(const char *bug, const char *steps)
{
    if (!needs_file(MODULE, "nginx-dev"))
        return NULL;
    Scratch *scratch = scratch_new();
    g_autofree char *turns = scratch_path(scratch, "turns");
    g_autofree char *config =
        g_strdup_printf("events {}\nhttp {\n    elusive %s %s/token;\n"
                        "    server { listen 8080; location / { return 200 ok; } }\n}\n",
                        bug, turns);
    g_assert_cmpint(g_mkdir(turns, 0777), ==, 0);
    g_assert_cmpint(g_chmod(turns, 0777), ==, 0);
    scratch_write(scratch, "turns/token", "");
    scratch_write(scratch, "nginx.conf", config);
    scratch_write(scratch, "steps.seq", steps);
    scratch_copy(scratch, MODULE, "elusive.so");
    return scratch;
}

static json_object *first_finding(const Outcome *outcome)
{
    json_object *finding = NULL;
    json_pointer_get(outcome->summary, "/findings/0", &finding);
    return finding;
}

/* A file of the first finding's folder. */
static char *read_saved(const Scratch *scratch, const Outcome *outcome, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(finding_text(first_finding(outcome), "sequence"));
    g_autofree char *path = g_build_filename("ngxfuzz-out", folder, name, NULL);
    return scratch_read(scratch, path);
}

static void test_case(gconstpointer data)
{
    const Case *row = data;
    g_autoptr(Scratch) scratch = lay_out(row->bug, row->steps);
    if (!scratch)
        return;
    if (row->sanitized)
        scratch_copy(scratch, BUILD_ROOT "/tests/planted/ngx_elusive_sanitized.so", "elusive.so");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, REPLAY);
    if (!check_status(outcome, row->signature ? STATUS_FINDING : STATUS_CLEAN) || !row->signature)
        return;
    check(outcome, outcome_new_findings(outcome) == 1, "there is more than one finding");
    check(outcome,
          g_str_has_prefix(finding_text(first_finding(outcome), "signature"), row->signature),
          "the finding is not %s", row->signature);
    const gint64 attempts = outcome_number(outcome, "/findings/0/attempts");
    check(outcome,
          attempts > 0 &&
              outcome_number(outcome, "/findings/0/reproduced") == (row->once ? 0 : attempts),
          "its rate is wrong");
    g_autofree char *saved = read_saved(scratch, outcome, "shrunk.seq");
    check(outcome, !row->saved || strstr(saved, row->saved), "the saved sequence is:\n%s", saved);
}

static void test_search_keeps_poison(void)
{
    g_autoptr(Scratch) scratch = lay_out("unset_flag", "");
    if (!scratch)
        return;
    scratch_replace(scratch, "nginx.conf", "location / ", "location /a ");
    g_autoptr(Outcome) outcome =
        ngxfuzz(scratch, "run --seed 1 --sequences 8 --fail-fast --no-shrink-config " TARGET);
    if (!check_status(outcome, STATUS_FINDING))
        return;
    const gint64 poison = outcome_number(outcome, "/findings/0/poison");
    g_autofree char *setting = g_strdup_printf("POISON:-%" G_GINT64_FORMAT "}", poison);
    g_autofree char *script = read_saved(scratch, outcome, "repro.sh");
    check(outcome, poison % 2 == 0 && strstr(script, setting), "repro.sh lacks %s", setting);
}

static void test_shrinks_under_its_poison(void)
{
    g_autoptr(Scratch) scratch = lay_out("unset_flag", "poison 90\nreopen\nhup\nrequest GET /a\n");
    if (!scratch)
        return;
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "shrink steps.seq " TARGET);
    check(outcome, strstr(outcome->out, "poison 90\nrequest GET /a\n"), "it is not shrunk");
}

/* Before 1.25.3, nginx itself loses a block at each reading of a config with a regex. */
static void test_own_loss_is_known(void)
{
    g_autoptr(Scratch) scratch = lay_out("none", "hup times=2\n");
    if (!scratch)
        return;
    scratch_copy(scratch, BUILD_ROOT "/tests/planted/ngx_elusive_sanitized.so", "elusive.so");
    scratch_replace(scratch, "nginx.conf", "location / ", "location ~ ^/ ");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, REPLAY);
    check_clean(outcome, "C2");
}

static void test_bad_poison_line(void)
{
    g_autoptr(Scratch) scratch = lay_out("none", "poison 256\nreopen\n");
    g_autoptr(Outcome) outcome = scratch ? ngxfuzz(scratch, REPLAY) : NULL;
    if (outcome && check_status(outcome, STATUS_USAGE))
        check(outcome, strstr(outcome->err, "steps.seq:1: poison takes"), "the line is not named");
}

static void test_own_poison_wins(void)
{
    g_autoptr(Scratch) scratch = lay_out("unset_flag", "poison 90\nrequest GET /a\n");
    g_autoptr(Outcome) outcome =
        scratch ? ngxfuzz(scratch, REPLAY " --env MALLOC_PERTURB_=1") : NULL;
    if (outcome)
        check_clean(outcome, "C2");
}

/* The failure is saved, does not show again, and is withdrawn. */
static void test_chance_is_withdrawn(void)
{
    g_autoptr(Scratch) scratch = lay_out("alert_once", "hup\n");
    if (!scratch)
        return;
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, REPLAY);
    check_status(outcome, STATUS_CLEAN);
    check(outcome, strstr(outcome->out, "a rare line"), "no note names the failure");
    check(outcome, scratch_count(scratch, "ngxfuzz-out/findings") == 0, "its folder is left");
}

static void check_stored_verdict(const Scratch *scratch, Outcome *outcome, const char *verdict)
{
    g_autofree char *text = scratch_read(scratch, "kept/summary.json");
    json_object *summary = json_tokener_parse(text);
    check(outcome, g_str_equal(finding_text(summary, "verdict"), verdict), "the summary is:\n%s",
          text);
    json_object_put(summary);
}

static void test_killed_while_confirming(gconstpointer number)
{
    g_autoptr(Scratch) scratch = lay_out("crash_then_stall", "request GET /\n");
    if (!scratch)
        return;
    g_autoptr(Outcome) passed = ngxfuzz(scratch, REPLAY " --out kept");
    check_stored_verdict(scratch, passed, "pass");
    scratch_write(scratch, "steps.seq", "request GET /a\n");
    g_autoptr(Outcome) killed = ngxfuzz_start(scratch, REPLAY " --out kept");
    const gint64 deadline = g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
    while (scratch_count(scratch, "kept/findings") == 0 && g_get_monotonic_time() < deadline)
        g_usleep(2000);
    kill(killed->pid, GPOINTER_TO_INT(number));
    ngxfuzz_finish(scratch, killed);
    check_status(killed, STATUS_SIGNALLED + GPOINTER_TO_INT(number));
    check_stored_verdict(scratch, killed, "inconclusive");
    g_autoptr(Outcome) merged = ngxfuzz(scratch, "merge kept");
    check_red(merged, "C2", NULL);
}

static void test_shared_folder(void)
{
    g_autoptr(Scratch) scratch = lay_out("none", "request GET / expect=500\n");
    if (!scratch)
        return;
    g_autoptr(Outcome) first = ngxfuzz(scratch, REPLAY " --out kept");
    g_autoptr(Outcome) second = ngxfuzz(scratch, REPLAY " --out kept --env OTHER=target");
    check(second, scratch_count(scratch, "kept/findings") == 2, "one target's finding is gone");
    check_status(first, STATUS_FINDING);
    scratch_write(scratch, "steps.seq", "request GET /\n");
    g_autoptr(Outcome) clean = ngxfuzz(scratch, REPLAY " --out kept");
    check_status(clean, STATUS_CLEAN);
    check_stored_verdict(scratch, clean, "inconclusive");
}

/* As with a full disk, the folder can be made and probed, and a finding cannot be written. */
static void test_unsaved_is_printed(void)
{
    g_autoptr(Scratch) scratch = lay_out("none", "request GET / expect=500\n");
    if (!scratch)
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "ngxfuzz-out", NULL});
    scratch_write(scratch, "ngxfuzz-out/findings", "");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, REPLAY);
    check_status(outcome, STATUS_USAGE);
    check(outcome, strstr(outcome->out, "request GET / expect=500"), "the steps are not printed");
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/seen/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/seen/search-keeps-poison", test_search_keeps_poison);
    g_test_add_func("/seen/shrinks-under-its-poison", test_shrinks_under_its_poison);
    g_test_add_func("/seen/own-loss-is-known", test_own_loss_is_known);
    g_test_add_func("/seen/bad-poison-line", test_bad_poison_line);
    g_test_add_func("/seen/own-poison-wins", test_own_poison_wins);
    g_test_add_func("/kept/chance-is-withdrawn", test_chance_is_withdrawn);
    g_test_add_data_func("/kept/sighup", GINT_TO_POINTER(SIGHUP), test_killed_while_confirming);
    g_test_add_data_func("/kept/sigkill", GINT_TO_POINTER(SIGKILL), test_killed_while_confirming);
    g_test_add_func("/kept/shared-folder", test_shared_folder);
    g_test_add_func("/kept/unsaved-is-printed", test_unsaved_is_printed);
    return g_test_run();
}
