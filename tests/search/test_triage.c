/* Triage against simulated bugs. A trial takes 10 ms of simulated time. */
#include "fuzz/search/triage.h"
#include "fuzz/search/triage_budget.h"
#include "model/random.h"
#include "tests/model/fixtures.h"

#include <string.h>

#define HAYSTACK "request GET /; wait 5; hup broken; reopen; request GET /a; kill; request GET /b"
#define NEEDLES "hup broken.*kill"
#define SHRUNK "hup broken; kill"

enum { TRIAL_US = 10000, SEEDS = 100 };

typedef struct {
    const char *signature;
    FailureNature nature;
    const char *steps;  /* a regular expression over the steps, with "; STOP" for the final stop */
    guint percent;      /* of the runs that match, those that show it */
    const char *hidden; /* steps that match this do not show it; or NULL */
    bool needs_haste;   /* it does not show with nginx's reload sleep */
} Bug;

typedef struct {
    Bug bugs[3]; /* the first is triaged */
    const char *steps;
    Failure failure; /* its step, its series, and whether it came at the stop */
    TriageSettings settings;
    guint jobs;
    guint64 seed;

    Finding *finding;
    Triage *triage;
    gint64 now;
    guint trials;
    guint sleeping;
    GPtrArray *ran; /* the steps of each trial */
} Simulation;

static Failure failure_of(const Bug *bug, Failure failure)
{
    failure.nature = bug->nature;
    g_strlcpy(failure.signature, bug->signature, sizeof failure.signature);
    return failure;
}

static void run_trial(Simulation *run, const Trial *trial, const Sequence *sequence, Random *random,
                      RunResult *result)
{
    char *steps = steps_of(sequence);
    g_autofree char *played = g_strconcat(steps, trial->sought.at_stop ? "; STOP" : "", NULL);
    g_assert_cmpint(trial->kind, ==, TRIAL_SEEK);
    g_assert_cmpstr(trial->sought.signature, ==, run->bugs[0].signature);
    run_result_clear(result);
    g_strlcpy(result->log, trial->record ? steps : "", sizeof result->log);
    for (const Bug *bug = run->bugs; bug->signature; bug++) {
        if (g_regex_match_simple(bug->steps, played, 0, 0) &&
            !(bug->hidden && g_regex_match_simple(bug->hidden, played, 0, 0)) &&
            !(bug->needs_haste && trial->keep_sleeps) && random_chance(random, bug->percent))
            result->failures[result->failure_count++] = failure_of(
                bug, (Failure){.at_stop = !g_regex_match_simple(bug->steps, steps, 0, 0)});
    }
    g_ptr_array_add(run->ran, steps);
    run->trials++;
    run->sleeping += trial->keep_sleeps;
}

static void simulate(Simulation *run)
{
    const Failure failure = failure_of(&run->bugs[0], run->failure);
    run->finding = finding_new(&failure);
    run->finding->original = sequence_of(run->steps ? run->steps : HAYSTACK);
    run->finding->shrunk = sequence_copy(run->finding->original);
    if (!failure.step)
        run->finding->failure.step = sequence_length(run->finding->original) - 1;
    if (!run->settings.deadline)
        run->settings.deadline = NO_DEADLINE;
    run->triage = triage_new(run->finding, &run->settings);
    run->ran = g_ptr_array_new_with_free_func(g_free);

    Random random = random_new(run->seed);
    g_autofree RunResult *result = g_new0(RunResult, 1);
    const guint jobs = MAX(run->jobs, 1);
    for (const TriageBatch *batch; (batch = triage_propose(run->triage, jobs, run->now));) {
        g_assert_cmpuint(batch->sequences->len, <=, jobs);
        g_assert_cmpint(run->now, <, run->settings.deadline);
        for (guint index = batch->sequences->len; index-- > 0;) {
            run_trial(run, &batch->trial, batch->sequences->pdata[index], &random, result);
            triage_report(run->triage, index, result);
        }
        run->now += TRIAL_US;
    }
}

static void simulation_clear(Simulation *run)
{
    triage_free(run->triage);
    finding_free(run->finding);
    g_ptr_array_unref(run->ran);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Simulation, simulation_clear)

static bool is_shrunk_to(const Simulation *run, const char *expected)
{
    g_autofree char *steps = steps_of(run->finding->shrunk);
    return g_str_equal(steps, expected);
}

static guint runs_of(const Simulation *run, const char *steps)
{
    guint count = 0;
    for (guint index = 0; index < run->ran->len; index++)
        count += g_str_equal(run->ran->pdata[index], steps);
    return count;
}

static void assert_finding(const Simulation *run, const char *expected, guint shown, guint runs)
{
    g_autofree char *steps = steps_of(run->finding->shrunk);
    g_assert_cmpstr(triage_doubt(run->triage), ==, NULL);
    g_assert_cmpstr(steps, ==, expected);
    g_assert_cmpuint(run->finding->reproduced, ==, shown);
    g_assert_cmpuint(run->finding->attempts, ==, runs);
    g_assert_cmpstr(run->finding->log, ==, shown ? expected : NULL);
}

static void test_always(void)
{
    for (guint jobs = 1; jobs <= 3; jobs++) {
        g_auto(Simulation)
            run = {.bugs = {{"bug", NATURE_WRONG, NEEDLES, .percent = 100}}, .jobs = jobs};
        simulate(&run);
        assert_finding(&run, SHRUNK, 10, 10);
        g_assert_cmpuint(run.sleeping, ==, 2);
        /* No boot is spent on learning that it is not flaky. */
        g_assert_cmpuint(runs_of(&run, HAYSTACK), ==, 0);
        for (guint index = 0; index < run.ran->len; index++) {
            const char *steps = run.ran->pdata[index];
            g_assert_cmpuint(runs_of(&run, steps), ==, g_str_equal(steps, SHRUNK) ? 1 + 10 : 1);
        }
    }
}

static void test_one_time_in_five(gconstpointer nature)
{
    guint minimal = 0;
    guint shown = 0;
    guint runs = 0;
    for (guint seed = 0; seed < SEEDS; seed++) {
        g_auto(Simulation) run = {{{"bug", GPOINTER_TO_UINT(nature), NEEDLES, .percent = 20}},
                                  .jobs = 1 + seed % 2,
                                  .seed = seed};
        simulate(&run);
        g_autofree char *steps = steps_of(run.finding->shrunk);
        g_assert_true(g_regex_match_simple(NEEDLES, steps, 0, 0));
        g_assert_cmpuint(run.finding->attempts, <=, runs_of(&run, steps));
        g_assert_true(!triage_doubt(run.triage) || GPOINTER_TO_UINT(nature) != NATURE_CRASH);
        minimal += is_shrunk_to(&run, SHRUNK) && !triage_doubt(run.triage);
        shown += run.finding->reproduced;
        runs += run.finding->attempts;
    }
    g_test_message("%u of %u minimal; stated rates add up to %u of %u", minimal, SEEDS, shown,
                   runs);
    g_assert_cmpuint(minimal, >=, 80);
    g_assert_cmpfloat_with_epsilon((double)shown / runs, 0.2, 0.05);
}

/* The last case fails half the time as it is given, and rarely once it is small. */
static void test_shrink_one_time_in_ten(void)
{
    const Bug cases[][2] = {{{"bug", NATURE_CRASH, NEEDLES, .percent = 10}},
                            {{"bug", NATURE_WRONG, NEEDLES, .percent = 10}},
                            {{"bug", NATURE_CRASH, NEEDLES, .percent = 10},
                             {"bug", NATURE_CRASH, "hup broken.*reopen.*kill", .percent = 50}}};
    for (gsize index = 0; index < G_N_ELEMENTS(cases); index++) {
        guint minimal = 0;
        for (guint seed = 0; seed < SEEDS / 2; seed++) {
            g_auto(Simulation) run = {{cases[index][0], cases[index][1]},
                                      .settings.purpose = PURPOSE_SHRINK,
                                      .seed = seed};
            simulate(&run);
            minimal +=
                is_shrunk_to(&run, SHRUNK) && !triage_doubt(run.triage) && !run.finding->cut_short;
        }
        g_assert_cmpuint(minimal * 20, >=, SEEDS / 2 * 19);
    }
}

static void test_only_at_shutdown(void)
{
    g_auto(Simulation) run = {.bugs = {{"bug", NATURE_WRONG, "GET /a.*STOP", .percent = 100}},
                              .failure = {.step = 7, .at_stop = true}};
    simulate(&run);
    assert_finding(&run, "request GET /a", 10, 10);
    g_assert_true(run.finding->failure.at_stop);

    g_auto(Simulation) replay = {.bugs = {{"bug", NATURE_WRONG, "GET /a.*STOP", .percent = 100}},
                                 "request GET /a",
                                 {.step = 1, .at_stop = true},
                                 {.purpose = PURPOSE_REPLAY}};
    simulate(&replay);
    assert_finding(&replay, "request GET /a", 1, 1);
}

static void test_reload_in_place_of_the_stop(void)
{
    g_auto(Simulation) run = {.bugs = {{"bug", NATURE_CRASH, "GET /b.*(hup|STOP)", .percent = 100}},
                              .failure = {.step = 7, .at_stop = true}};
    simulate(&run);
    assert_finding(&run, "request GET /b; hup", 10, 10);
    g_assert_false(run.finding->failure.at_stop);
}

/* Without its `reopen`, the sequence crashes in another place. */
static void test_turns_into_another(void)
{
    g_auto(Simulation)
        run = {.bugs = {{"first", NATURE_CRASH, "hup broken.*reopen.*kill", .percent = 100},
                        {"second", NATURE_CRASH, NEEDLES, 100, .hidden = "reopen"}}};
    simulate(&run);
    assert_finding(&run, "hup broken; reopen; kill", 10, 10);
    g_assert_cmpstr(run.finding->failure.signature, ==, "first");
    g_assert_cmpuint(triage_others(run.triage)->len, ==, 1);
    const Finding *other = triage_others(run.triage)->pdata[0];
    g_autofree char *steps = steps_of(other->original);
    g_assert_cmpstr(other->failure.signature, ==, "second");
    g_assert_true(g_regex_match_simple(NEEDLES, steps, 0, 0) && !strstr(steps, "reopen"));
}

static void test_others_that_shrinking_causes(void)
{
    g_auto(Simulation) hang = {.bugs = {{"first", NATURE_HANG, NEEDLES, .percent = 100},
                                        {"hasty", NATURE_HANG, "kill", .percent = 100}}};
    simulate(&hang);
    g_assert_cmpuint(triage_others(hang.triage)->len, ==, 0);

    g_auto(Simulation)
        expecting = {.bugs = {{"first", NATURE_CRASH, "PUT.*GET.*kill", .percent = 100},
                              {"unmet", NATURE_WRONG, "expect", 100, .hidden = "PUT"}},
                     "request PUT /a; request GET /a expect=200; kill"};
    simulate(&expecting);
    g_assert_cmpuint(runs_of(&expecting, "request GET /a expect=200; kill"), >, 0);
    g_assert_cmpuint(triage_others(expecting.triage)->len, ==, 0);
}

static void test_never_again(void)
{
    g_auto(Simulation) crash = {.bugs = {{"bug", NATURE_CRASH, NEEDLES, .percent = 0}}};
    simulate(&crash);
    assert_finding(&crash, HAYSTACK, 0, 32 + 2);

    g_auto(Simulation) wrong = {.bugs = {{"bug", NATURE_WRONG, NEEDLES, .percent = 0}}};
    simulate(&wrong);
    g_assert_cmpstr(triage_doubt(wrong.triage), ==, "it did not show again");

    g_auto(Simulation) difference = {.bugs = {{"bug", NATURE_DIFFERENCE, NEEDLES, .percent = 0}}};
    simulate(&difference);
    g_assert_cmpstr(triage_doubt(difference.triage), ==, "it did not show again");
    g_assert_cmpuint(difference.trials, ==, 4);
}

static void test_chance_difference(void)
{
    guint reported = 0;
    for (guint seed = 0; seed < SEEDS; seed++) {
        g_auto(Simulation)
            run = {.bugs = {{"bug", NATURE_DIFFERENCE, "kill", .percent = 5}}, .seed = seed};
        simulate(&run);
        reported += !triage_doubt(run.triage);
    }
    g_assert_cmpuint(reported, ==, 0);
}

static void test_only_without_sleep(void)
{
    g_auto(Simulation) run = {.bugs = {{"bug", NATURE_WRONG, NEEDLES, 100, .needs_haste = true}}};
    simulate(&run);
    g_assert_cmpstr(triage_doubt(run.triage), ==,
                    "it does not show with nginx's real reload sleep");
}

/* One kill hits the right worker now and then, and two always do. */
static void test_lucky_candidate(void)
{
    guint lucky = 0;
    for (guint seed = 0; seed < SEEDS; seed++) {
        g_auto(Simulation)
            run = {.bugs = {{"bug", NATURE_DIFFERENCE, "kill.*kill", .percent = 100},
                            {"bug", NATURE_DIFFERENCE, "kill", 10, .hidden = "kill.*kill"}},
                   "request GET /; kill; reopen; kill; request GET /b",
                   .seed = seed};
        simulate(&run);
        g_assert_cmpstr(triage_doubt(run.triage), ==, NULL);
        if (runs_of(&run, run.steps) > 1) {
            lucky++;
            assert_finding(&run, "kill; kill", 10, 10);
        }
    }
    g_assert_cmpuint(lucky, >, 5);
}

static void test_leak_guesses(void)
{
    g_auto(Simulation) run = {.bugs = {{"bug", NATURE_LEAK, "/a times=3", .percent = 100}},
                              .failure = {.step = 4, .series = {.length = 9, .first_step = 4}}};
    simulate(&run);
    g_assert_cmpstr(run.ran->pdata[0], ==, "request GET /a times=3");
    assert_finding(&run, "request GET /a times=3", 10, 10);

    g_auto(Simulation) slow = {{{"bug", NATURE_LEAK, "hup", .percent = 100}},
                               .failure = {.step = 2, .series = {.length = 9, .first_step = 2}},
                               .settings.costly_runs = true};
    simulate(&slow);
    assert_finding(&slow, "hup times=3", 4, 4);
    g_assert_cmpuint(slow.trials, ==, 1 + 4);
}

/* Whenever time runs out, the rate is that of the sequence that is saved. */
static void test_deadlines(void)
{
    for (gint64 trials = 1; trials < 50; trials++) {
        g_auto(Simulation) run = {.bugs = {{"bug", NATURE_WRONG, NEEDLES, .percent = 100}},
                                  .settings.deadline = trials * TRIAL_US};
        simulate(&run);
        g_autofree char *steps = steps_of(run.finding->shrunk);
        g_assert_cmpstr(triage_doubt(run.triage), ==, NULL);
        g_assert_true(g_regex_match_simple(NEEDLES, steps, 0, 0));
        g_assert_cmpuint(run.finding->attempts, <=, runs_of(&run, steps));
        g_assert_true(run.finding->cut_short || g_str_equal(steps, SHRUNK));
        g_assert_true(trials < 49 || !run.finding->cut_short);
        g_assert_true(trials < 4 || run.finding->attempts > 0);
    }
    g_auto(Simulation)
        late = {{{"bug", NATURE_CRASH, NEEDLES, .percent = 100}}, .now = NO_DEADLINE};
    simulate(&late);
    assert_finding(&late, HAYSTACK, 0, 0);
}

static void test_long_sequence_guesses(void)
{
    g_autoptr(GString) filler = g_string_new(NULL);
    for (guint index = 0; index < 200; index++)
        g_string_append_printf(filler, "request GET /%u; ", index);
    const char *const forms[][2] = {{"", "hup broken; kill; request GET /x"},
                                    {"hup broken; ", "kill; request GET /x"}};
    for (gsize form = 0; form < G_N_ELEMENTS(forms); form++) {
        g_autofree char *steps = g_strconcat(forms[form][0], filler->str, forms[form][1], NULL);
        g_auto(Simulation)
            run = {{{"bug", NATURE_WRONG, NEEDLES ".*/x", .percent = 100}}, .steps = steps};
        simulate(&run);
        assert_finding(&run, SHRUNK "; request GET /x", 10, 10);
        for (guint trial = 0; trial < run.ran->len; trial++)
            g_assert_null(strstr(run.ran->pdata[trial], "/100;"));
    }
}

/* With an allowance, triage stops shrinking in time, and still measures. */
static void test_allowance(void)
{
    g_autoptr(GString) steps = g_string_new("hup broken");
    for (guint index = 0; index < 400; index++)
        g_string_append_printf(steps, "; request GET /%u", index);
    g_autofree char *all_needed = g_strconcat("^", steps->str, "$", NULL);
    guint trials[2];
    for (int over = 0; over < 2; over++) {
        g_auto(Simulation) run = {{{"bug", NATURE_WRONG, all_needed, .percent = 100}},
                                  steps->str,
                                  .settings = {.deadline = 8 * G_USEC_PER_SEC,
                                               .costly_runs = over,
                                               .allowance = over * 3 * G_USEC_PER_SEC}};
        simulate(&run);
        g_assert_cmpstr(triage_doubt(run.triage), ==, NULL);
        g_assert_cmpuint(run.finding->reproduced, ==, over ? 4 : 10);
        trials[over] = run.trials;
    }
    g_assert_cmpuint(trials[true], <=, 3 * G_USEC_PER_SEC / TRIAL_US + 10);
    g_assert_cmpuint(trials[false], >, 6 * G_USEC_PER_SEC / TRIAL_US);
}

static void test_allowance_used_up(void)
{
    g_auto(Simulation) crash = {{{"bug", NATURE_CRASH, "kill", .percent = 100}},
                                "kill",
                                .settings = {.costly_runs = true, .allowance = 1}};
    simulate(&crash);
    assert_finding(&crash, "kill", 1, 1);

    /* A difference may be chance, which only its rate can tell. */
    g_auto(Simulation) difference = {{{"bug", NATURE_DIFFERENCE, "kill", .percent = 100}},
                                     "kill",
                                     .settings = {.costly_runs = true, .allowance = 1}};
    simulate(&difference);
    assert_finding(&difference, "kill", 4, 4);
}

/* A search of 30 seconds that meets `count` findings in its first ten, each of which would take
 * three seconds. Returns the time that is left for searching, and the least that a finding got. */
static double search_with_findings(guint count, double *least)
{
    enum { SECONDS = 30, GRACE = 5, NEEDED = 3 };
    TriageLoad load = {0};
    guint met = 0;
    *least = NEEDED;
    while (load.elapsed < SECONDS || load.waiting > 0) {
        load.searching = MAX(SECONDS - load.elapsed, 0);
        load.grace = SECONDS + GRACE - MAX(load.elapsed, SECONDS);
        for (; met < count && load.elapsed - load.spent >= 10.0 * met / count; met++)
            load.waiting++;
        if (load.waiting == 0 || !triage_is_due(&load)) {
            load.elapsed += 0.1;
            continue;
        }
        const double took = MIN(triage_allowance(&load), NEEDED);
        *least = MIN(*least, took);
        load.elapsed += took;
        load.spent += took;
        load.waiting--;
    }
    g_assert_cmpuint(met, ==, count);
    g_assert_cmpfloat(load.elapsed, <=, SECONDS + GRACE + 0.1);
    return load.elapsed - load.spent;
}

static void test_budget(void)
{
    double least = 0;
    g_assert_cmpfloat(search_with_findings(1, &least), >=, 27);
    g_assert_cmpfloat(least, ==, 3);
    g_assert_cmpfloat(search_with_findings(12, &least), >=, 19);
    g_assert_cmpfloat(least, >=, 0.8);
    TriageLoad load = {.elapsed = 10, .spent = 8, .searching = 20, .grace = 5, .waiting = 4};
    g_assert_cmpfloat(triage_allowance(&load), ==, 1);
    load.steps = 200;
    g_assert_cmpfloat(triage_allowance(&load), ==, 3);
    /* So many findings are worth more than the search for others. */
    g_assert_cmpfloat(search_with_findings(20, &least), >=, 12);
    g_assert_cmpfloat(least, >=, 0.8);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/triage/always", test_always);
    g_test_add_data_func("/triage/one-in-five/crash", GUINT_TO_POINTER(NATURE_CRASH),
                         test_one_time_in_five);
    g_test_add_data_func("/triage/one-in-five/wrong", GUINT_TO_POINTER(NATURE_WRONG),
                         test_one_time_in_five);
    g_test_add_func("/triage/shrink-one-in-ten", test_shrink_one_time_in_ten);
    g_test_add_func("/triage/only-at-shutdown", test_only_at_shutdown);
    g_test_add_func("/triage/reload-for-stop", test_reload_in_place_of_the_stop);
    g_test_add_func("/triage/turns-into-another", test_turns_into_another);
    g_test_add_func("/triage/others-that-shrinking-causes", test_others_that_shrinking_causes);
    g_test_add_func("/triage/never-again", test_never_again);
    g_test_add_func("/triage/chance-difference", test_chance_difference);
    g_test_add_func("/triage/only-without-sleep", test_only_without_sleep);
    g_test_add_func("/triage/lucky-candidate", test_lucky_candidate);
    g_test_add_func("/triage/leak-guesses", test_leak_guesses);
    g_test_add_func("/triage/deadlines", test_deadlines);
    g_test_add_func("/triage/allowance", test_allowance);
    g_test_add_func("/triage/allowance-used-up", test_allowance_used_up);
    g_test_add_func("/triage/budget", test_budget);
    g_test_add_func("/triage/long-sequence", test_long_sequence_guesses);
    return g_test_run();
}
