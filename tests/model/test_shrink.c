/* The shrinker, against made-up bugs: it ends, never grows, keeps the failure and asks little. */
#include "model/random.h"
#include "model/shrink.h"
#include "model/state.h"
#include "tests/model/fixtures.h"

#include <string.h>

typedef struct {
    const char *bug; /* a regular expression over the steps, as steps_of() prints them */
    guint jobs;
    guint flake_percent; /* how often a sequence that has the bug passes */
    guint confirmations; /* runs of the result, of which a pass allows retries */
    Random random;
    guint candidates;
    guint repeats; /* candidates that had been proposed before */
} Trial;

static bool has_bug(const char *bug, const Sequence *sequence)
{
    g_autofree char *steps = steps_of(sequence);

    return g_regex_match_simple(bug, steps, 0, 0);
}

static const GPtrArray *propose(Trial *trial, Shrinker *shrinker)
{
    if (shrinker_propose(shrinker, trial->jobs)->len == 0)
        for (; trial->confirmations > 0; trial->confirmations--)
            if (random_chance(&trial->random, trial->flake_percent))
                shrinker_allow_tries(shrinker, 6);
    return shrinker_propose(shrinker, trial->jobs);
}

static Sequence *shrink(Trial *trial, const Sequence *failing)
{
    g_autoptr(Shrinker) shrinker = shrinker_new(failing);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const GPtrArray *batch;

    g_assert_true(has_bug(trial->bug, failing));
    while ((batch = propose(trial, shrinker))->len > 0) {
        bool failed[8];
        g_assert_cmpuint(batch->len, <=, trial->jobs);
        for (guint index = 0; index < batch->len; index++) {
            const Sequence *candidate = batch->pdata[index];
            g_assert_cmpint(sequence_compare(candidate, shrinker_best(shrinker)), <, 0);
            g_assert_cmpuint(sequence_length(candidate), <=, sequence_length(failing));
            assert_every_step_applies(candidate);
            assert_reads_back(candidate);
            trial->candidates++;
            trial->repeats += !g_hash_table_add(seen, sequence_print(candidate));
            failed[index] = has_bug(trial->bug, candidate) &&
                            !random_chance(&trial->random, trial->flake_percent);
        }
        shrinker_report(shrinker, failed);
        g_assert_true(has_bug(trial->bug, shrinker_best(shrinker)));
    }
    return sequence_copy(shrinker_best(shrinker));
}

static void test_results(void)
{
    static const char *const cases[][3] = {
        {"request GET /; hup broken=zone times=9 nowait; reopen; kill worker=1", "broken.*kill",
         "hup broken; kill"},
        {"hold 9 upload POST /a?b=1 body=4097 proto=h2; hup; finish 9", " /a", "request GET /a"},
        {"hold 9 idle GET /; usr2; abort 9; commit", "hold.*(hup|usr2).*abort",
         "hold 1 silent GET /; hup; abort 1"},
        {"request PUT /a/b?x=1&key=long&y=2 header=A:1 header=B:2 header=C:3 body=65537",
         "/a.*key=.*B:2.*body=\\d{5}", "request GET /a?key=l header=\"B:2\" body=16384"},
        {"hup times=1000", "times=([5-9]|\\d\\d)", "hup times=5"},
        {"hup; kill; hup; hup", "(hup.*){3}|times=3", "hup times=3"},
        {"clock -34560001; wait 76.5", "-\\d{4}.*wait", "clock -3600; wait 1"},
        {"request GET /a?b header=A:1; kill; request GET /a?b header=A:1", "^(r[^;]+); kill; \\1$",
         "request GET /; kill; request GET /"},
        {"traffic on; hup; traffic off; kill", "^(traffic on; hup; traffic off|hup); kill",
         "hup; kill"},
        {"commit; finish 1; trace 8 GET /a", "GET /a", "request GET /a"},
        {"hup; kill", "", ""},
    };

    for (guint index = 0; index < 2 * G_N_ELEMENTS(cases); index++) {
        const char *const *row = cases[index / 2];
        Trial trial = {.bug = row[1], .jobs = index % 2 ? 8 : 1};
        g_autoptr(Sequence) failing = sequence_of(row[0]);
        g_autoptr(Sequence) best = shrink(&trial, failing);
        g_autofree char *steps = steps_of(best);
        g_assert_cmpstr(steps, ==, row[2]);
    }
}

/* 200 generated steps, with a rejected reload and then a kill somewhere among them. */
static Sequence *haystack(guint seed)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_autoptr(Sequence) needles = sequence_of("hup broken=zone times=2; kill worker=1 nowait");
    /* After a stop the two steps would be skipped, and "signal=kill" would pass for one. */
    surface->kinds &= ~(KIND_BIT(STEP_STOP) | KIND_BIT(STEP_RESTART));
    Sequence *sequence = generated(surface, seed, 198);
    Random random = random_new(seed);
    const guint first = random_below(&random, 199);

    sequence_insert(sequence, first, sequence_step(needles, 0));
    sequence_insert(sequence, random_between(&random, first + 1, 199), sequence_step(needles, 1));
    return sequence;
}

/* Returns how many of 100 haystacks shrink to the two steps. */
static guint shrink_haystacks(const Trial *settings, guint *most, guint *repeats)
{
    guint minimal = 0;
    guint total = 0;

    *most = *repeats = 0;
    for (guint seed = 0; seed < 100; seed++) {
        Trial trial = *settings;
        trial.random = random_new(seed);
        g_autoptr(Sequence) failing = haystack(seed);
        g_autoptr(Sequence) best = shrink(&trial, failing);
        g_autofree char *steps = steps_of(best);
        minimal += g_str_equal(steps, "hup broken; kill");
        total += trial.candidates;
        *most = MAX(*most, trial.candidates);
        *repeats += trial.repeats;
    }
    g_test_message("%u jobs, %u%% flaky: %u of 100 minimal; %u candidates on average, %u at most",
                   settings->jobs, settings->flake_percent, minimal, total / 100, *most);
    return minimal;
}

static void test_economy(void)
{
    for (guint jobs = 1; jobs <= 2; jobs++) {
        const Trial trial = {.bug = "hup broken.*kill", .jobs = jobs};
        guint most;
        guint repeats;
        g_assert_cmpuint(shrink_haystacks(&trial, &most, &repeats), ==, 100);
        g_assert_cmpuint(most, <, 80);
        g_assert_cmpuint(repeats, ==, 0);
    }
}

static void test_flaky_bug(void)
{
    Trial trial = {.bug = "hup broken.*kill", .jobs = 1, .flake_percent = 20};
    guint most;
    guint repeats;

    g_assert_cmpuint(shrink_haystacks(&trial, &most, &repeats), >=, 85);
    g_assert_cmpuint(repeats, >, 0);
    trial.confirmations = 10;
    g_assert_cmpuint(shrink_haystacks(&trial, &most, &repeats), >=, 96);
}

static void test_noted_flake_brings_retries(void)
{
    g_autoptr(Sequence) failing = sequence_of("hup");

    for (guint noted = 0; noted < 2; noted++) {
        g_autoptr(Shrinker) shrinker = shrinker_new(failing);
        guint asked = 0;
        if (noted)
            shrinker_allow_tries(shrinker, 3);
        for (; shrinker_propose(shrinker, 1)->len > 0; asked++)
            shrinker_report(shrinker, (bool[]){false});
        g_assert_cmpuint(asked, ==, noted ? 3 : 1);
    }
}

/* The bug is a few steps of the sequence itself, by kind. No single step of the result can go. */
static void test_any_bug(void)
{
    g_autoptr(Surface) surface = site_surface(0);

    surface->kinds = EVERY_KIND;
    for (guint seed = 0; seed < 150; seed++) {
        Random random = random_new(seed);
        g_autoptr(Sequence) failing = generated(surface, seed, 40);
        g_autoptr(GString) bug = g_string_new(NULL);
        for (guint at = random_below(&random, 20); at < 40; at += random_between(&random, 1, 20))
            g_string_append_printf(bug, "(^|; )%s.*",
                                   step_kind_name(sequence_step(failing, at)->kind));
        Trial trial = {.bug = bug->str, .jobs = 1 + seed % 4};
        g_autoptr(Sequence) best = shrink(&trial, failing);
        for (guint index = 0; index < sequence_length(best); index++) {
            g_autoptr(Sequence) shorter = sequence_copy(best);
            sequence_remove(shorter, index, 1);
            g_autoptr(Sequence) applied = sequence_without_skipped(shorter);
            g_assert_false(has_bug(bug->str, applied));
        }
    }
}

static void test_order(void)
{
    static const char *const ascending[] = {
        "",           "request GET /",      "request GET / times=2", "request GET /a", "hup",
        "hup nowait", "hup broken",         "hup broken=zone",       "clock +5",       "clock -5",
        "clock +6",   "request GET /; hup",
    };

    for (guint first = 0; first < G_N_ELEMENTS(ascending); first++) {
        for (guint second = 0; second < G_N_ELEMENTS(ascending); second++) {
            g_autoptr(Sequence) one = sequence_of(ascending[first]);
            g_autoptr(Sequence) other = sequence_of(ascending[second]);
            const int order = sequence_compare(one, other);
            g_assert_true((order < 0) == (first < second) && (order > 0) == (first > second));
        }
    }
}

/* Under another poison a candidate would pass, whichever steps it had. */
static void test_poison_is_kept(void)
{
    g_autoptr(Sequence) failing = sequence_of("request GET /a; hup; kill; reopen");
    failing->poison = 90;
    Trial trial = {.bug = "kill", .jobs = 1};
    g_autoptr(Sequence) shrunk = shrink(&trial, failing);

    g_assert_cmpuint(sequence_length(shrunk), ==, 1);
    g_assert_cmpuint(shrunk->poison, ==, 90);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shrink/results", test_results);
    g_test_add_func("/shrink/economy", test_economy);
    g_test_add_func("/shrink/flaky-bug", test_flaky_bug);
    g_test_add_func("/shrink/noted-flake-brings-retries", test_noted_flake_brings_retries);
    g_test_add_func("/shrink/any-bug", test_any_bug);
    g_test_add_func("/shrink/poison-is-kept", test_poison_is_kept);
    g_test_add_func("/shrink/order", test_order);
    return g_test_run();
}
