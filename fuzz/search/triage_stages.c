/* The stages of triage, which are listed at the end. Each runs at most once, and in that order. */
#include "fuzz/search/triage_stages.h"

#include "model/facts.h"
#include "model/kinds.h"
#include "oracles/table.h"

#include <math.h>
#include <string.h>

enum {
    RUNS = 10,
    FEW_RUNS = 4,
    /* For a failure that is known to be real, and has not shown in those. */
    MANY_RUNS = 32,
    /* `shrink` fits its tries to a flaky failure's rate, so it measures that well. */
    RATE_SHOWINGS = 5,
    RATE_RUNS = 200,
    /* With nginx's real reload sleep, which makes each of them slow. */
    SLEEPING_RUNS = 2,
    LEAK_REPEATS = 3,
    LONG_SEQUENCE = 24,
    LAST_STEPS = 8,
    MEASURE_US = 4 * G_USEC_PER_SEC,
    SHRINK_US = 120 * G_USEC_PER_SEC,
    /* In a timed search, for a finding that does not fail the run. */
    BRIEF_SHRINK_US = 3 * G_USEC_PER_SEC,
};
/* How often a candidate that holds the bug may pass all of its tries. */
#define MISS_CHANCE 0.05

static const NatureRow *nature(const Triage *triage)
{
    return nature_row(triage->finding->failure.nature);
}

static bool is_own_proof(const Triage *triage)
{
    return failure_is_own_proof(&triage->finding->failure);
}

bool triage_is_late(const Triage *triage)
{
    return triage->now >= triage->settings.deadline;
}

static bool plan_runs(Triage *triage, const Sequence *sequence, guint wanted, guint most)
{
    /* A point is there to hit every time, so that is shown in full. */
    const bool aimed = sequence_kinds(sequence) & KIND_CRASHPOINTS;
    triage->current = (StageRuns){sequence_copy(sequence), wanted, most,
                                  .until = aimed ? NO_DEADLINE : triage->now + MEASURE_US};
    triage->current.sequence->poison = triage->finding->shrunk->poison;
    return true;
}

/* What was measured of one sequence says nothing of another. */
void finding_adopt(Finding *finding, const Sequence *sequence)
{
    if (sequence_compare(sequence, finding->shrunk) == 0)
        return;
    sequence_free(finding->shrunk);
    finding->shrunk = sequence_copy(sequence);
    finding->reproduced = finding->attempts = 0;
    g_clear_pointer(&finding->log, g_free);
    g_array_set_size(finding->timeline, 0);
}

/* ---- Before shrinking ---- */

static const char not_again[] = "it did not show again";

/* A reply that varies by chance, as with split_clients, now and then passes for a difference from
 * the twin. Shrinking that could take all the time there is. */
static bool rule_out_chance(Triage *triage)
{
    return triage->shrinks && nature(triage)->by_chance &&
           plan_runs(triage, triage->finding->shrunk, 1, FEW_RUNS);
}

static void dismiss_chance(Triage *triage)
{
    if (triage->current.runs > 0 && triage->current.shown == 0) {
        triage->doubt = not_again;
        triage->shrinks = false;
    }
}

/* Most failures have nothing to do with the poison that their boot happened to get. */
static bool guess_usual_poison(Triage *triage)
{
    const Sequence *shrunk = triage->finding->shrunk;
    if (triage->settings.purpose == PURPOSE_REPLAY || triage->doubt || !shrunk->poison)
        return false;
    plan_runs(triage, shrunk, 1, 1);
    triage->current.sequence->poison = 0;
    return true;
}

static void drop_poison(Triage *triage)
{
    if (triage->current.shown > 0)
        triage->finding->shrunk->poison = triage->finding->original->poison = 0;
}

static void append_repeated(Sequence *sequence, const Step *step, guint times)
{
    g_autoptr(Step) repeated = step_copy(step);
    repeated->times = times;
    sequence_append(sequence, repeated);
}

/* A leak at a rejected reload, say, most often comes at any. */
static bool guess_plain_reloads(Triage *triage)
{
    const Failure *failure = &triage->finding->failure;
    g_autoptr(Sequence) guess = sequence_new();
    g_autoptr(Step) reload = step_new(STEP_HUP);
    append_repeated(guess, reload, LEAK_REPEATS);
    return triage->shrinks && triage->settings.costly_runs && failure->nature == NATURE_LEAK &&
           sequence_step(triage->finding->shrunk, failure->step)->kind == reload->kind &&
           plan_runs(triage, guess, 1, 1);
}

/* What a worker does wrong as it exits, it does at a reload too, where users will meet it. */
static bool guess_reload_for_stop(Triage *triage)
{
    g_autoptr(Sequence) guess = sequence_copy(triage->finding->shrunk);
    g_autoptr(Step) reload = step_new(STEP_HUP);
    sequence_append(guess, reload);
    triage->batch.trial.sought.at_stop = false;
    return triage->shrinks && triage->finding->failure.at_stop && plan_runs(triage, guess, 1, 1);
}

/* A leak's own steps alone, a few times over; else the steps up to the one that failed. */
static bool guess_own_steps(Triage *triage)
{
    if (!triage->shrinks)
        return false;
    const Sequence *sequence = triage->finding->shrunk;
    const Failure *failure = &triage->finding->failure;
    const bool leak = failure->nature == NATURE_LEAK;
    const guint first = leak ? failure->series.first_step : 0;
    const guint end = MIN(failure->step + 1, sequence_length(sequence));
    g_autoptr(Sequence) guess = sequence_new();
    if (leak && first + 1 == end && kind_has_key(sequence_step(sequence, first)->kind, ARG_TIMES)) {
        append_repeated(guess, sequence_step(sequence, first), LEAK_REPEATS);
    } else {
        for (guint turn = 0; turn < (leak ? LEAK_REPEATS - 1 : 1); turn++) {
            for (guint index = first; index < end; index++)
                sequence_append(guess, sequence_step(sequence, index));
        }
    }
    return sequence_compare(guess, sequence) < 0 && plan_runs(triage, guess, 1, 1);
}

/* Of a long sequence, the requests that go elsewhere than the last one seldom matter, and they are
 * most of it. */
static bool guess_one_location(Triage *triage)
{
    const Sequence *sequence = triage->finding->shrunk;
    const Request *last = NULL;
    for (guint index = sequence_length(sequence); !last && index-- > 0;)
        last = sequence_step(sequence, index)->request;
    if (!triage->shrinks || !last || sequence_length(sequence) < LONG_SEQUENCE)
        return false;
    g_autoptr(Sequence) kept = sequence_new();
    const gsize length = strcspn(last->path, "?");
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Request *request = sequence_step(sequence, index)->request;
        if (!request || (strcspn(request->path, "?") == length &&
                         strncmp(request->path, last->path, length) == 0))
            sequence_append(kept, sequence_step(sequence, index));
    }
    g_autoptr(Sequence) guess = sequence_without_skipped(kept);
    return sequence_compare(guess, sequence) < 0 && plan_runs(triage, guess, 1, 1);
}

/* The cause is most often just before the failure, and halving would take many long runs to get
 * there. */
static bool guess_last_steps(Triage *triage)
{
    g_autoptr(Sequence) guess = sequence_copy(triage->finding->shrunk);
    if (!triage->shrinks || sequence_length(guess) < LONG_SEQUENCE)
        return false;
    sequence_remove(guess, 0, sequence_length(guess) - LAST_STEPS);
    return plan_runs(triage, guess, 1, 1);
}

static void take_guess(Triage *triage)
{
    if (triage->current.shown == 0)
        return;
    finding_adopt(triage->finding, triage->current.sequence);
    triage->finding->failure.at_stop = triage->batch.trial.sought.at_stop;
}

static void take_as_final(Triage *triage)
{
    take_guess(triage);
    triage->shrinks = triage->current.shown == 0;
}

/* ---- Shrinking and measuring ---- */

/* Most failures show every time, so the first pass tries each candidate once, and is not preceded
 * by runs that would only say so. */
static bool shrink(Triage *triage)
{
    const TriageSettings *settings = &triage->settings;
    const bool timed = settings->deadline != NO_DEADLINE;
    const bool minor =
        timed && triage->finding->known && settings->purpose == PURPOSE_SEARCH && !settings->strict;
    /* A quarter of the time is left for confirming. */
    const gint64 share = timed ? (triage->end - triage->now) * 3 / 4 : SHRINK_US;
    triage->current.until = triage->now + (minor ? MIN(share, BRIEF_SHRINK_US) : share);
    triage->exhausted = false;
    if (!triage->shrinker)
        triage->shrinker = shrinker_new(triage->finding->shrunk);
    return triage->shrinks;
}

static bool sleep_may_matter(const Triage *triage)
{
    const Finding *finding = triage->finding;
    return triage->settings.purpose != PURPOSE_SHRINK && !triage->settings.real_timing &&
           !finding->known && finding->failure.nature != NATURE_LEAK &&
           (sequence_kinds(finding->shrunk) & KIND_BIT(STEP_HUP));
}

static bool measure(Triage *triage)
{
    const Purpose purpose = triage->settings.purpose;
    if (triage->doubt || triage->finding->attempts > 0)
        return false;
    const bool brief = purpose == PURPOSE_REPLAY || triage->settings.costly_runs;
    const guint runs = (brief ? FEW_RUNS : RUNS) - (sleep_may_matter(triage) ? SLEEPING_RUNS : 0U);
    const bool real = is_own_proof(triage) || (triage->seen_again && !nature(triage)->by_chance);
    /* A replay only needs it to show again. */
    const guint wanted = purpose == PURPOSE_REPLAY ? 1 : runs;
    plan_runs(triage, triage->finding->shrunk, wanted, real && !brief ? MANY_RUNS : runs);
    if (purpose == PURPOSE_SHRINK && !nature(triage)->by_chance) {
        triage->current.most = RATE_RUNS;
        triage->current.enough = RATE_SHOWINGS;
    }
    triage->current.rated = true;
    return true;
}

static bool is_rare(const Finding *finding)
{
    return finding->reproduced * 3 < finding->attempts;
}

static void judge_rate(Triage *triage)
{
    const Finding *finding = triage->finding;
    if (is_own_proof(triage) || finding->attempts == 0)
        return;
    if (finding->reproduced == 0 && (nature(triage)->by_chance || !triage_is_late(triage)))
        triage->doubt = not_again;
    /* Runs can agree by chance on which worker takes a connection, but not often. */
    else if (nature(triage)->by_chance && triage->settings.purpose != PURPOSE_REPLAY &&
             is_rare(finding))
        triage->doubt = "it shows too rarely to tell from chance";
}

/* One lucky run can cost a sequence the steps that made it fail reliably, such as the kill of the
 * other worker. That is no reason to doubt the failure, if the original still shows it. `shrink` is
 * asked for the smallest sequence, so it goes back only where there is doubt. */
static bool measure_original(Triage *triage)
{
    const Finding *finding = triage->finding;
    if (triage->settings.purpose == PURPOSE_SHRINK && !triage->doubt && finding->reproduced > 0)
        return false;
    triage->batch.trial.sought.at_stop = triage->original_at_stop;
    return is_rare(finding) && sequence_compare(finding->shrunk, finding->original) != 0 &&
           plan_runs(triage, finding->original, FEW_RUNS, FEW_RUNS);
}

static void return_to_original(Triage *triage)
{
    if (triage->current.shown < STEADY_HITS)
        return;
    take_guess(triage);
    g_clear_pointer(&triage->shrinker, shrinker_free);
    triage->steady = triage->shrinks = true;
    triage->doubt = NULL;
}

/* How many runs it takes to see the failure. A rate from few runs may be too high, and so is
 * lowered by two that passed. */
static guint fitted_tries(const Finding *finding)
{
    const double rate = MAX(finding->reproduced, 1) / (finding->attempts + 2.0);
    return (guint)ceil(log(MISS_CHANCE) / log(1 - rate));
}

static bool shrink_with_retries(Triage *triage)
{
    Finding *finding = triage->finding;
    const bool thorough = triage->settings.purpose == PURPOSE_SHRINK;
    const bool flaky = !triage->doubt && triage->seen_again &&
                       finding->reproduced < finding->attempts &&
                       (thorough || sequence_length(finding->shrunk) > 2);
    if (!(flaky || triage->steady) || !shrink(triage))
        return false;
    if (flaky) {
        /* A simpler sequence may fail more rarely than the one that was measured. */
        finding->tries = MAX(fitted_tries(finding), thorough ? runs_to_see(0, 0) : 0);
        shrinker_allow_tries(triage->shrinker, finding->tries);
    }
    return true;
}

/* A flaky failure has passed judge_rate() already, and only its rate is brought up to date. */
static void judge_final_rate(Triage *triage)
{
    if (triage->steady)
        judge_rate(triage);
}

static bool confirm_with_sleep(Triage *triage)
{
    if (triage->doubt || !sleep_may_matter(triage))
        return false;
    const guint more = is_own_proof(triage) ? 0 : MAX(RUNS, fitted_tries(triage->finding));
    plan_runs(triage, triage->finding->shrunk,
              triage->settings.purpose == PURPOSE_REPLAY ? 1 : SLEEPING_RUNS, SLEEPING_RUNS + more);
    triage->current.rated = triage->batch.trial.keep_sleeps = true;
    return true;
}

static void judge_sleep(Triage *triage)
{
    if (triage->current.shown == 0 && !is_own_proof(triage) && !triage_is_late(triage))
        triage->doubt = "it does not show with nginx's real reload sleep";
}

/* ---- The line of stages ---- */

static const TriageStage stages[] = {
    {rule_out_chance, dismiss_chance, .confirms = true},
    {guess_plain_reloads, take_as_final, .confirms = false},
    {guess_reload_for_stop, take_guess, .confirms = false},
    {guess_own_steps, take_guess, .confirms = false},
    {guess_last_steps, take_guess, .confirms = false},
    {guess_one_location, take_guess, .confirms = false},
    {guess_usual_poison, drop_poison, .confirms = false},
    {shrink, NULL, .confirms = false},
    {measure, judge_rate, .confirms = true},
    {measure_original, return_to_original, .confirms = true},
    {shrink_with_retries, NULL, .confirms = false},
    {measure, judge_final_rate, .confirms = true},
    {confirm_with_sleep, judge_sleep, .confirms = true},
};

const TriageStage *triage_stage(guint index)
{
    return index < G_N_ELEMENTS(stages) ? &stages[index] : NULL;
}
