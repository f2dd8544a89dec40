/* Repeats suspect steps until a leak has shown itself, or a cache has levelled off. */
#include "fuzz/exec/leak_repeat.h"

#include "fuzz/exec/bounds.h"
#include "model/kinds.h"
#include "oracles/leak.h"
#include "prober/server/holdings.h"

#include <string.h>

enum {
    SHORT_STRETCH = 3,
    /* Slow stretches go on only while there is something new to prove. With the warm-ups they add
     * up to more than a whole stretch and half again. */
    SLOW_PROOF = 13,
    CHEAP_US = 2500,
    /* The long run is for caches that a stretch cannot fill. */
    LONG_RUN_CHEAP_US = 1500000,
    LONG_RUN_COSTLY_US = 500000,
    LONG_RUN_CHEAP = 2048,
    LONG_RUN_COSTLY = 64,
    LONG_RUN_MOST = 25000,
    /* It is made longer, up to this or the above, to outlast a bound that the config gives. */
    LONG_RUN_COSTLY_MOST = 256,
    /* OpenSSL drops old sessions at every 255th connection. */
    LAST_STRETCH_MOST = 300,
};

typedef struct {
    Driver *driver;
    const Suspect *suspect;
    guint repeats;
    gint64 each_us; /* the fastest repetition, which a loaded machine slows least */
    guint plotted;
    Sample plot[SERIES_LENGTH];
    Climb climb;
} LeakCheck;

static const Step *step_at(const LeakCheck *check, guint index)
{
    return sequence_step(check->driver->run_options->sequence, index);
}

static void take_sample(const LeakCheck *check, Sample *sample)
{
    sample_take(driver_seen(check->driver), check->suspect->role, check->repeats, sample);
}

static void repeat(LeakCheck *check, guint times, bool plot)
{
    Driver *driver = check->driver;
    for (guint turn = 0; turn < times && !driver->stopped; turn++) {
        const gint64 took = window_repeat(driver, &check->suspect->window);
        check->each_us = check->repeats++ ? MIN(check->each_us, took) : took;
        if (plot && check->plotted < SERIES_LENGTH && driver_seen(driver)->settled)
            take_sample(check, &check->plot[check->plotted++]);
    }
}

static void stretch(LeakCheck *check, guint times, bool plot, Sample *sample)
{
    repeat(check, times, plot);
    let_expire(check->driver);
    take_sample(check, sample);
}

static const char *sole_location(const LeakCheck *check)
{
    const char *sole = NULL;
    for (guint index = check->suspect->window.first; index <= check->suspect->window.last;
         index++) {
        const Step *step = step_at(check, index);
        /* Background requests go to many locations. */
        if (step->kind == STEP_TRAFFIC)
            return NULL;
        if (!step->request)
            continue;
        const char *location = driver_location(check->driver, step->request);
        if (!location || (sole && location != sole))
            return NULL;
        sole = location;
    }
    return sole;
}

static LeakEvent name_event(const LeakCheck *check)
{
    LeakEvent event = {.name = "round of these steps", .count = 1};
    guint best = 0;
    for (guint index = check->suspect->window.first; index <= check->suspect->window.last;
         index++) {
        const Step *step = step_at(check, index);
        const KindRow *row = kind_row(step->kind);
        const guint rank = row->noun.rank - (row->noun.rank && step->broken != BROKEN_NONE);
        if (rank > best)
            event = (LeakEvent){.name = step->broken ? "rejected reload" : row->noun.word,
                                .by_request = step->request != NULL};
        best = MAX(best, rank);
        event.count += rank > 0 && rank == best
                           ? window_times(check->driver, &check->suspect->window, index)
                           : 0;
    }
    for (guint index = check->suspect->window.first; index <= check->suspect->window.last; index++)
        event.by_force |= kind_takes(step_at(check, index)->kind, ARG_SIGNAL) ||
                          step_at(check, index)->kind == STEP_KILL;
    event.location = sole_location(check);
    return event;
}

/* Stacks are unwound only now, and only for the buckets that climb. */
static GArray *attribute(LeakCheck *check, guint times, bool plot)
{
    Driver *driver = check->driver;
    Server *server = session_server(driver->session);
    const Role role = check->suspect->role;
    bool buckets[HEAP_BUCKETS];
    for (guint bucket = 0; bucket < HEAP_BUCKETS; bucket++)
        buckets[bucket] = check->climb.rates[GAUGE_BUCKETS + bucket] > 0;
    holdings_watch(server, buckets);
    repeat(check, WARM_UP, plot);
    let_expire(check->driver);
    g_autoptr(Holdings) before = holdings_read(server, driver->state.master.lineage, role);
    repeat(check, times, plot);
    let_expire(check->driver);
    g_autoptr(Holdings) after = holdings_read(server, driver->state.master.lineage, role);
    holdings_watch(server, NULL);
    return holdings_gained(server, before, after);
}

/* A leak needs its long run only once for each kind of window, whichever job meets it next. Other
 * steps, such as those of the shrunk sequence, may only fill a cache at the same place. */
static guint64 proof_key(const LeakCheck *check, const char *signature)
{
    return hash_text(check->suspect->window.shape, signature);
}

static bool needs_proof(const LeakCheck *check, const LeakEvidence *evidence)
{
    g_autoptr(GArray) leaks = judge_leaks(evidence);
    for (guint index = 0; index < leaks->len; index++) {
        const Leak *leak = &g_array_index(leaks, Leak, index);
        Failure failure;
        verdict_to_failure(&leak->verdict, figure_oracle(leak->figure), 0, &failure);
        g_strlcpy(failure.cause, leak->cause, sizeof failure.cause);
        if (!prepared_target_is_settled(check->driver->prepared, &failure) &&
            !memo_has(check->driver->prepared->memo, proof_key(check, failure.signature)))
            return true;
    }
    return false;
}

/* Caches that fill by requests have far more room than any that fills by reloads or kills. */
static bool has_signal(const LeakCheck *check)
{
    const Window *window = &check->suspect->window;
    for (guint index = window->first; index <= window->last; index++) {
        if (kind_has(step_at(check, index)->kind, TRAIT_SIGNALS))
            return true;
    }
    return false;
}

static bool has_request(const LeakCheck *check)
{
    const Window *window = &check->suspect->window;
    for (guint index = window->first; index <= window->last; index++) {
        if (step_at(check, index)->request)
            return true;
    }
    return check->driver->state.traffic;
}

/* How many repetitions would fill every cache that the loaded config bounds and that could be this
 * leak. */
static double rounds_to_outlast(const LeakCheck *check, const LeakEvidence *evidence,
                                const Leak *leak)
{
    const Target *target = check->driver->prepared->target;
    const Config *loaded = target_config(target, check->driver->state.master.conf);
    const guint processes = evidence->role == ROLE_WORKER ? loaded->workers : 1;
    const double bytes = leak->per_event * evidence->event.count;
    const Stack *stack = leak->verdict.stack;
    return stack ? processes * cache_rounds(target, loaded, stack, bytes) : 0;
}

static guint long_run_length(const LeakCheck *check, const LeakEvidence *evidence, bool cheap)
{
    guint length = cheap ? LONG_RUN_CHEAP : LONG_RUN_COSTLY;
    g_autoptr(GArray) leaks = judge_leaks(evidence);
    for (guint index = 0; index < leaks->len; index++) {
        const double rounds =
            rounds_to_outlast(check, evidence, &g_array_index(leaks, Leak, index));
        if (rounds <= (cheap ? LONG_RUN_MOST : LONG_RUN_COSTLY_MOST))
            length = MAX(length, (guint)rounds);
    }
    return length;
}

/* Makes one more stretch. Returns whether anything has climbed in all of them. */
static bool climbs_on(LeakCheck *check, guint times, bool plot)
{
    g_autofree Sample *samples = g_new(Sample, 2);
    take_sample(check, &samples[0]);
    stretch(check, times, plot, &samples[1]);
    return !check->driver->stopped && climb_continue(&check->climb, &samples[0], &samples[1]);
}

/* Where a long run is too costly to tell drift from growth, the growth has to be steady. */
static bool survives_slow_proof(LeakCheck *check)
{
    const guint first = check->plotted;
    return climbs_on(check, SLOW_PROOF, true) &&
           climb_keep_steady(&check->climb, check->plot + first, check->plotted - first) &&
           climbs_on(check, SLOW_STRETCH, true);
}

/* Thousands of processes or threads would harm the machine. */
static bool piles_up(const Climb *climb)
{
    for (Figure figure = 0; figure < FIGURE_SLAB; figure++) {
        if (figure_oracle(figure) == ORACLE_PILES && climb->rates[figure] > 0)
            return true;
    }
    return false;
}

static bool survives_long_run(LeakCheck *check, const LeakEvidence *evidence)
{
    const RunResult *result = &check->driver->output->result;
    const guint failures = result->failure_count;
    const bool piles = piles_up(&check->climb);
    const bool cheap = check->each_us < CHEAP_US && !has_signal(check) && !piles;
    const guint least = long_run_length(check, evidence, cheap);
    const gint64 deadline =
        g_get_monotonic_time() + (cheap ? LONG_RUN_CHEAP_US : LONG_RUN_COSTLY_US);
    const guint piece = cheap ? LAST_STRETCH_MOST : LONG_RUN_COSTLY / 2;
    g_autofree Sample *samples = g_new(Sample, 3);
    take_sample(check, &samples[1]);
    guint times = 0;
    for (; times < least || (!piles && times < LONG_RUN_MOST && g_get_monotonic_time() < deadline);
         times += piece) {
        samples[0] = samples[1];
        repeat(check, piece, false);
        driver_rest(check->driver, 0);
        take_sample(check, &samples[1]);
        /* A server that has run out of descriptors, connections or memory levels off too. */
        if (result->failure_count > failures)
            return true;
        if (check->driver->stopped || !climb_continue(&check->climb, &samples[0], &samples[1]))
            return false;
    }
    let_expire(check->driver);
    take_sample(check, &samples[1]);
    /* Only what is cleaned up by a count of connections needs a longer one. */
    const guint last = has_request(check) ? CLAMP(times / 4, STRETCH, LAST_STRETCH_MOST) : STRETCH;
    stretch(check, last, false, &samples[2]);
    return climb_continue(&check->climb, &samples[1], &samples[2]);
}

/* With `proving`, the long run has just been made. A bound that it did not outlast leaves the
 * question open, unless the steps have signals and no request: only requests fill so large a cache.
 */
static void report(const LeakCheck *check, const LeakEvidence *evidence, bool proving)
{
    RunResult *result = &check->driver->output->result;
    const bool may_be_cache =
        proving && (!has_signal(check) || has_request(check)) && result->failure_count == 0;
    g_autoptr(GArray) leaks = judge_leaks(evidence);
    for (guint index = 0; index < leaks->len; index++) {
        Leak *leak = &g_array_index(leaks, Leak, index);
        if (may_be_cache && rounds_to_outlast(check, evidence, leak) > check->repeats) {
            result->tallies[figure_oracle(leak->figure)].inconclusive++;
            continue;
        }
        leak->verdict.nature = NATURE_LEAK;
        leak->verdict.detail = leak->detail;
        Failure *failure = run_result_add(result, figure_oracle(leak->figure), &leak->verdict,
                                          check->suspect->window.last);
        if (!failure)
            continue;
        /* Beside the leak that is sought, a short run may show what only drifts. */
        if (proving)
            memo_add(check->driver->prepared->memo, proof_key(check, failure->signature));
        g_strlcpy(failure->cause, leak->cause, sizeof failure->cause);
        Series *series = &failure->series;
        series->length = check->plotted;
        series->first_step = check->suspect->window.first;
        series->per_event = leak->per_event;
        g_strlcpy(series->unit, figure_unit(leak->figure), sizeof series->unit);
        g_strlcpy(series->event, evidence->event.name, sizeof series->event);
        for (guint point = 0; point < check->plotted; point++) {
            series->repeats[point] = check->plot[point].repeats * evidence->event.count;
            series->values[point] = check->plot[point].gauges[leak->gauge];
        }
    }
}

void confirm_leak(Driver *driver)
{
    const RunOptions *run_options = driver->run_options;
    g_autofree LeakCheck *check = g_new0(LeakCheck, 1);
    check->driver = driver;
    check->suspect = run_options->suspect;
    play_briefly(driver, run_options->suspect->window.first);

    g_autofree Sample *samples = g_new(Sample, 3);
    stretch(check, WARM_UP, false, &samples[0]);
    const bool slow = check->each_us >= SLOW_US;
    const guint times = slow ? (run_options->brief ? WARM_UP : SLOW_STRETCH)
                             : (run_options->brief ? SHORT_STRETCH : STRETCH);
    stretch(check, times, true, &samples[1]);
    if (!climb_start(&check->climb, &samples[0], &samples[1]) ||
        (!slow && !climbs_on(check, times, true)))
        return;

    /* If they are slow, the repetitions that are watched serve as the second stretch too. */
    const guint watched = slow ? SHORT_STRETCH : times;
    g_autoptr(GArray) holdings = attribute(check, watched, slow);
    g_autoptr(GArray) zones = g_array_copy(driver_seen(driver)->zones);
    take_sample(check, &samples[2]);
    if (driver->stopped || (slow && !climb_continue(&check->climb, &samples[1], &samples[2])))
        return;
    const LeakEvidence evidence = {
        run_options->suspect->role, name_event(check), &check->climb, holdings, watched, zones};
    const bool proving = run_options->trial.kind != TRIAL_SEEK && needs_proof(check, &evidence);
    /* It may have been only the machine that was slow at first. */
    if (!proving || (check->each_us >= SLOW_US ? survives_slow_proof(check)
                                               : survives_long_run(check, &evidence)))
        report(check, &evidence, proving);
}
