/* Campaigns against a real nginx: guidance, line coverage, the corpus, and many hosts. */
#include "tests/e2e/planted.h"

#include <signal.h>
#include <string.h>

typedef struct {
    const char *bug;
    const char *compiler;
    int steps;
    const char *mentions;
} Hidden;

static const Hidden hidden_bugs[] = {
    {"magic_bytes", "clang", 2, "planted_crash_after_magic"},
    {"magic_memcmp", "gcc", 2, "planted_crash_after_magic"},
    {"five_steps", "clang", 5, "planted_five_steps"},
};

static bool plant_instrumented(const Scratch *scratch, const char *bugs, const char *compiler)
{
    g_autofree char *module = g_strdup_printf(BUILD_ROOT "/tests/guided/planted-%s.so", compiler);
    if (!plant(scratch, bugs) || !needs_file(module, compiler))
        return false;
    scratch_copy(scratch, module, "planted.so");
    return true;
}

/* Runs another program as ngxfuzz would be. */
static Outcome *run_other(Scratch *scratch, const char *program, const char *arguments)
{
    char *usual = scratch->program;
    scratch->program = (char *)program;
    Outcome *outcome = ngxfuzz(scratch, "%s", arguments);
    scratch->program = usual;
    return outcome;
}

static void test_hidden_bug(gconstpointer data)
{
    const Hidden *hidden = data;
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant_instrumented(scratch, hidden->bug, hidden->compiler))
        return;
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "fuzz corpus --seed 1 --jobs 1 --sequences 1500 "
                                                  "--fail-fast --no-shrink-config " PLANTED_TARGET);
    json_object *finding = check_red(outcome, "C2", "traffic");
    check_shrunk(outcome, finding, hidden->steps);
    check_mentions(outcome, finding, hidden->mentions);
}

static void test_loads_without_ngxfuzz(gconstpointer compiler)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant_instrumented(scratch, "none", compiler))
        return;
    scratch_write(scratch, "bare.conf",
                  "load_module planted.so;\npid pid;\nerror_log stderr;\nevents {}\n");
    g_autoptr(Outcome) outcome = run_other(scratch, "/usr/sbin/nginx", "-t -p . -c bare.conf");
    check_status(outcome, 0);
}

/* How often a function ran, by lcov.info; -1 if it is not there. */
static int calls_of(const char *lcov, const char *function)
{
    g_autofree char *pattern = g_strdup_printf("^FNDA:(\\d+),(.*[:;])?%s$", function);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *count =
        g_regex_match(regex, lcov, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup("-1");
    return (int)g_ascii_strtoll(count, NULL, 10);
}

static void test_lines_survive_events(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant_instrumented(scratch, "none", "clang"))
        return;
    scratch_write(scratch, "steps.seq",
                  "request GET / times=3\nhup\nrequest GET / times=4\nusr2\ncommit\n"
                  "request GET / times=5\nkill\n");
    g_autoptr(Outcome) outcome = ngxfuzz(
        scratch, "fuzz corpus steps.seq --sequences 1 --jobs 1 --workers 1 " PLANTED_TARGET);
    check_clean(outcome, "C2");
    g_autofree char *lcov = scratch_read(scratch, "ngxfuzz-out/coverage/lcov.info");
    /* After a kill, the engine asks once more. */
    g_assert_cmpint(calls_of(lcov, "planted_serve"), ==, 3 + 4 + 5 + 1);
    g_assert_cmpint(calls_of(lcov, "planted_serve_counter"), ==, 0);
    g_assert_cmpint(calls_of(lcov, "create_conf"), ==, 3);
}

static void test_resumes_after_sigkill(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    g_autoptr(Outcome) killed = ngxfuzz_start(scratch, "fuzz corpus --seed 1 " PLANTED_TARGET);
    for (int polls = 0; polls < PATIENCE_SECONDS * 100 && scratch_count(scratch, "corpus") < 4;
         polls++)
        g_usleep(G_USEC_PER_SEC / 100);
    kill(killed->pid, SIGKILL);
    ngxfuzz_finish(scratch, killed);

    g_autoptr(Outcome) replayed = ngxfuzz(scratch, "replay corpus " PLANTED_TARGET);
    check_clean(replayed, "C2");
    const int saved = (int)outcome_number(replayed, "/sequences");
    g_autofree char *said = g_strdup_printf("from %d saved sequences", saved);
    g_autoptr(Outcome) resumed = ngxfuzz(scratch, "fuzz corpus -runs=0 " PLANTED_TARGET);
    check_clean(resumed, "C2");
    check(resumed, saved >= 3 && strstr(resumed->err, said), "it did not start %s", said);
    check(resumed, outcome_number(resumed, "/sequences") == saved, "it did not run just those");
}

static void test_goes_on_after_a_finding(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "respawn_loop"))
        return;
    scratch_write(scratch, "crash.seq", "hup broken\nkill\n");
    g_autoptr(Outcome) outcome =
        ngxfuzz(scratch, "fuzz corpus crash.seq -seed=1 --sequences 12 " PLANTED_TARGET);
    check_red(outcome, "C2", NULL);
    check(outcome, outcome_number(outcome, "/sequences") == 12, "not 12 sequences");
    check(outcome, outcome_number(outcome, "/seed") == 1, "-seed is not the seed");
}

static void test_bad_flags(void)
{
    static const char *const cases[][2] = {
        {"corpus -fork=2", "--jobs"},
        {"corpus -dict=missing", "ParseDictionaryFile"},
        {"corpus missing", "missing"},
        {"nginx.conf", "is a file"},
    };
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    for (gsize index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autoptr(Outcome) outcome =
            ngxfuzz(scratch, "fuzz %s --sequences 1 " PLANTED_TARGET, cases[index][0]);
        check_status(outcome, STATUS_USAGE);
        check(outcome, strstr(outcome->err, cases[index][1]), "no word of %s", cases[index][1]);
    }
}

static void test_minimize(void)
{
    static const struct {
        const char *name;
        const char *steps;
        bool stays;
    } files[] = {
        {"corpus/plain.seq", "request GET /\n", false},
        {"corpus/both.seq", "request GET /\nrequest GET /counter\n", true},
        {"corpus/again-1.seq", "request GET /\n", false},
        {"corpus/again-2.seq", "request GET /\n", false},
        {"corpus/again-3.seq", "request GET /\n", false},
        {"corpus/again-4.seq", "request GET /\n", false},
        {"corpus/again-5.seq", "request GET /\n", false},
        {"corpus/again-6.seq", "request GET /\n", false},
        {"corpus/again-7.seq", "request GET /\n", false},
        {"corpus/longer.seq", "request GET /\nrequest GET /counter\nrequest GET /\n", false},
        {"corpus/C2-0123456789ab.seq", "request GET /\n", true},
        {"corpus/renamed.seq", "# signature: C2:sigsegv:handler\nrequest GET /\n", true},
        {"corpus/notes.txt", "not a sequence\n", true},
    };
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant_instrumented(scratch, "none", "clang"))
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "corpus", NULL});
    for (gsize index = 0; index < G_N_ELEMENTS(files); index++)
        scratch_write(scratch, files[index].name, files[index].steps);
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "corpus minimize corpus " PLANTED_TARGET);
    check_status(outcome, STATUS_CLEAN);
    for (gsize index = 0; index < G_N_ELEMENTS(files); index++) {
        g_autofree char *text = scratch_read(scratch, files[index].name);
        check(outcome, (*text != '\0') == files[index].stays, "wrong about %s", files[index].name);
    }
}

static void test_minimize_without_edges(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "-p", "corpus/more", NULL});
    scratch_write(scratch, "corpus/a.seq", "request GET /?1\n");
    scratch_write(scratch, "corpus/b.seq", "request GET /?2\n");
    /* A later file of the same name must not replace the one that was dropped first. */
    static const char *const repeats[] = {"request GET /?2 # first\n", "request GET /?2 # next\n"};
    for (gsize index = 0; index < G_N_ELEMENTS(repeats); index++) {
        scratch_write(scratch, "corpus/more/c.seq", repeats[index]);
        g_autoptr(Outcome) outcome = ngxfuzz(scratch, "corpus minimize corpus// " PLANTED_TARGET);
        check_status(outcome, STATUS_CLEAN);
        check(outcome, strstr(outcome->out, "kept 2 of 3"), "not just the repeat was dropped");
        check(outcome, strstr(outcome->err, "no edge was measured"), "no warning");
    }
    g_autoptr(Outcome) found =
        run_other(scratch, "/bin/sh", "-c 'cat corpus/.dropped/*/more/c.seq'");
    for (gsize index = 0; index < G_N_ELEMENTS(repeats); index++)
        check(found, strstr(found->out, repeats[index]), "lost: %s", repeats[index]);
}

/* Either copy would stand in for the other, if the failure did not count. */
static void test_minimize_keeps_failures(void)
{
    static const char *const cases[][2] = {
        {"", "kept 2 of 2"},
        {"--known known.txt --strict", "kept 2 of 2"},
        {"--known known.txt", "kept 1 of 2"},
    };
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "alert_on_reload"))
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "corpus", NULL});
    scratch_write(scratch, "corpus/one.seq", "hup\n");
    scratch_write(scratch, "corpus/other.seq", "hup\n");
    scratch_write(scratch, "known.txt", "log:*\n");
    for (gsize index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autoptr(Outcome) outcome =
            ngxfuzz(scratch, "corpus minimize corpus %s " PLANTED_TARGET, cases[index][0]);
        check_status(outcome, STATUS_CLEAN);
        check(outcome, strstr(outcome->out, cases[index][1]), "not %s", cases[index][1]);
    }
}

static void test_plain_libfuzzer_target(void)
{
    static const char fuzzer[] = BUILD_ROOT "/tests/guided/standalone";
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant_instrumented(scratch, "magic_memcmp", "clang") ||
        !needs_file(fuzzer, "libclang-rt-dev"))
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "crashes", NULL});
    g_autoptr(Outcome) fuzzed =
        run_other(scratch, fuzzer,
                  "-seed=1 -runs=1500 -artifact_prefix=crashes/ --conf=nginx.conf "
                  "--module=planted.so");
    const char *written = strstr(fuzzed->err, "crashes/crash-");
    if (!check(fuzzed, fuzzed->status != 0 && written, "no crash file"))
        return;
    g_autoptr(Outcome) shrunk =
        ngxfuzz(scratch, "shrink %.*s " PLANTED_TARGET, (int)strcspn(written, "\n"), written);
    check_status(shrunk, STATUS_FINDING);
    check(shrunk, strstr(shrunk->out, "key=qZ7xK2"), "the magic value is not in the result");
}

/* The input has no reload, so only the final stop finds the connection that is left open. */
static void test_libfuzzer_target_at_shutdown(void)
{
    static const char fuzzer[] = BUILD_ROOT "/tests/guided/standalone";
    static const char arguments[] = "--conf=nginx.conf --module=planted.so input";
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "connection_left_open") || !needs_file(fuzzer, "libclang-rt-dev"))
        return;
    scratch_write(scratch, "input", "request GET /\n");
    g_autoptr(Outcome) buggy = run_other(scratch, fuzzer, arguments);
    check(buggy, buggy->status != 0 && strstr(buggy->err, "FAIL drain:"), "it was not reported");
    plant(scratch, "none");
    g_autoptr(Outcome) healthy = run_other(scratch, fuzzer, arguments);
    check_status(healthy, STATUS_CLEAN);
}

static void test_two_hosts(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!needs_file("/usr/sbin/sshd", "openssh-server") ||
        !needs_file("/usr/bin/parallel", "parallel") || !plant(scratch, "alert_on_reload"))
        return;
    scratch_command(scratch, (const char *[]){"mkdir", "target", "corpus", NULL});
    scratch_command(scratch, (const char *[]){"mv", "nginx.conf", "planted.so", "target", NULL});
    scratch_write(scratch, "corpus/reload.seq", "hup\n");
    g_autoptr(Outcome) outcome = run_other(
        scratch, SOURCE_ROOT "/tests/guided/two-hosts.sh",
        BUILD_ROOT "/ngxfuzz " SOURCE_ROOT "/docs/examples/spread.sh 2 600 "
                   "-c target/nginx.conf --module target/planted.so --sequences 6 --jobs 1");
    check_red(outcome, "log", NULL);
    check(outcome, strstr(outcome->err, "round 1: 1 of the hosts failed"), "no host was lost");
    check(outcome, outcome_number(outcome, "/sequences") == 2 * 6, "a round of the other is lost");
    check(outcome, scratch_count(scratch, "corpus") > 1, "no corpus came back");
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    for (gsize index = 0; index < G_N_ELEMENTS(hidden_bugs); index++) {
        g_autofree char *path = g_strconcat("/finds/", hidden_bugs[index].bug, NULL);
        g_test_add_data_func(path, &hidden_bugs[index], test_hidden_bug);
    }
    g_test_add_data_func("/loads-alone/clang", "clang", test_loads_without_ngxfuzz);
    g_test_add_data_func("/loads-alone/gcc", "gcc", test_loads_without_ngxfuzz);
    g_test_add_func("/lines", test_lines_survive_events);
    g_test_add_func("/resume", test_resumes_after_sigkill);
    g_test_add_func("/goes-on", test_goes_on_after_a_finding);
    g_test_add_func("/bad-flags", test_bad_flags);
    g_test_add_func("/minimize", test_minimize);
    g_test_add_func("/minimize-without-edges", test_minimize_without_edges);
    g_test_add_func("/minimize-keeps-failures", test_minimize_keeps_failures);
    g_test_add_func("/libfuzzer-target", test_plain_libfuzzer_target);
    g_test_add_func("/libfuzzer-target-at-shutdown", test_libfuzzer_target_at_shutdown);
    g_test_add_func("/two-hosts", test_two_hosts);
    return g_test_run();
}
