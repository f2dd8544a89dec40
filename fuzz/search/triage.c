/* Takes a finding through the stages: proposes each one's trials, and counts their results. */
#include "fuzz/search/triage_stages.h"

#include "fuzz/exec/aside.h"
#include "oracles/table.h"

#include <string.h>

Triage *triage_new(Finding *finding, const TriageSettings *settings)
{
    Triage *triage = g_new(Triage, 1);
    *triage = (Triage){finding,
                       *settings,
                       .batch.sequences = g_ptr_array_new(),
                       .failed = g_array_new(false, false, sizeof(bool)),
                       .shrinks = settings->purpose != PURPOSE_REPLAY,
                       .original_at_stop = finding->failure.at_stop,
                       .others = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free)};
    return triage;
}

void triage_free(Triage *triage)
{
    g_clear_pointer(&triage->current.sequence, sequence_free);
    g_ptr_array_unref(triage->batch.sequences);
    shrinker_free(triage->shrinker);
    g_array_unref(triage->failed);
    g_ptr_array_unref(triage->others);
    g_free(triage);
}

const char *triage_doubt(const Triage *triage)
{
    return triage->doubt;
}

const GPtrArray *triage_others(const Triage *triage)
{
    return triage->others;
}

/* Whether more runs of this stage could change only the rate, and not whether it is a finding. */
static bool is_decided(const Triage *triage)
{
    const Failure *failure = &triage->finding->failure;
    return triage->current.runs > 0 && !nature_row(failure->nature)->by_chance &&
           (triage->current.shown > 0 || failure_is_own_proof(failure));
}

static void propose_runs(Triage *triage, guint most)
{
    const StageRuns *current = &triage->current;
    const bool unsure =
        current->shown == 0 || (current->shown < current->enough && current->shown < current->runs);
    const guint limit = unsure ? current->most : triage->now < current->until ? current->wanted : 0;
    if (triage->now >= triage->end && is_decided(triage))
        return;
    /* Beyond the wanted runs they go one at a time, since the first that fails is the last. */
    const guint end = MIN(limit, MAX(current->wanted, current->runs + 1));
    for (guint run = current->runs; run < MIN(end, current->runs + most); run++)
        g_ptr_array_add(triage->batch.sequences, current->sequence);
    triage->batch.trial.record = current->rated && !triage->finding->log;
}

/* Tells the shrinker how its last candidates did, unless they need another round. */
static void propose_candidates(Triage *triage, guint most)
{
    GArray *failed = triage->failed;
    const bool again = triage->steady && failed->len > 0 && ++triage->rounds < STEADY_HITS &&
                       memchr(failed->data, true, failed->len);
    if (!again) {
        if (failed->len > 0)
            shrinker_report(triage->shrinker, (const bool *)failed->data);
        finding_adopt(triage->finding, shrinker_best(triage->shrinker));
        g_array_set_size(failed, 0);
        triage->rounds = 0;
        if (triage->now >= triage->current.until)
            return;
    }
    const GPtrArray *candidates = shrinker_propose(triage->shrinker, again ? 0 : most);
    triage->exhausted = candidates->len == 0;
    g_ptr_array_extend(triage->batch.sequences, (GPtrArray *)candidates, NULL, NULL);
    while (failed->len < candidates->len)
        g_array_append_vals(failed, &(bool){true}, 1);
}

/* One try for each candidate is enough only if the failure is then seen to show every time. */
static bool is_cut_short(const Triage *triage)
{
    const Finding *finding = triage->finding;
    const bool may_be_flaky = finding->attempts == 0 || finding->reproduced < finding->attempts;
    return triage->shrinks &&
           (!triage->exhausted || (triage_is_late(triage) && may_be_flaky && finding->tries == 0));
}

const TriageBatch *triage_propose(Triage *triage, guint most, gint64 now)
{
    TriageBatch *batch = &triage->batch;
    const TriageSettings *settings = &triage->settings;
    if (triage->end == 0)
        triage->end = settings->allowance && settings->allowance < settings->deadline - now
                          ? now + settings->allowance
                          : settings->deadline;
    triage->now = now;
    g_ptr_array_set_size(batch->sequences, 0);
    for (const TriageStage *stage; (stage = triage_stage(triage->stage));
         triage->stage++, triage->begun = false) {
        if (!triage->begun) {
            g_clear_pointer(&triage->current.sequence, sequence_free);
            batch->activity = stage->confirms ? "confirming" : "shrinking";
            batch->trial = (Trial){TRIAL_SEEK, .sought = sought_of(&triage->finding->failure)};
            triage->begun = !triage_is_late(triage) && (stage->confirms || now < triage->end) &&
                            stage->begin(triage);
        }
        if (triage->begun && !triage_is_late(triage))
            (triage->current.sequence ? propose_runs : propose_candidates)(triage, most);
        if (batch->sequences->len > 0)
            return batch;
        if (triage->begun && stage->end)
            stage->end(triage);
    }
    triage->finding->cut_short = is_cut_short(triage);
    return NULL;
}

/* Whether a trial that sought one failure can be trusted about another. It cuts short the proof of
 * the hang or leak that it seeks, and an `expect` holds only for the steps as they were written. */
static bool is_credible(const Triage *triage, const Failure *other, const Sequence *sequence)
{
    if (other->nature == NATURE_HANG || other->nature == NATURE_LEAK)
        return other->nature != triage->finding->failure.nature;
    return other->nature == NATURE_CRASH || !sequence_has_expect(sequence);
}

static void note_other(Triage *triage, const RunResult *result, const Failure *failure,
                       const Sequence *sequence)
{
    for (guint index = 0; index < triage->others->len; index++) {
        const Finding *other = g_ptr_array_index(triage->others, index);
        if (g_str_equal(other->failure.signature, failure->signature))
            return;
    }
    Finding *other = finding_new(failure);
    other->original = failure_sequence(result, &other->failure, sequence);
    g_ptr_array_add(triage->others, other);
}

void finding_take_evidence(Finding *finding, const Failure *failure, const RunResult *result)
{
    finding->failure = *failure;
    finding->log = g_strdup(result->log);
    g_array_append_vals(finding->timeline, result->moments, result->moment_count);
}

void triage_report(Triage *triage, guint index, const RunResult *result)
{
    Finding *finding = triage->finding;
    const Sequence *sequence = g_ptr_array_index(triage->batch.sequences, index);
    const Failure *found = run_result_find(result, finding->failure.signature);
    for (guint place = 0; place < result->failure_count; place++) {
        const Failure *failure = &result->failures[place];
        if (failure != found && is_credible(triage, failure, sequence))
            note_other(triage, result, failure, sequence);
    }
    triage->seen_again |= found != NULL;
    if (!triage->current.sequence) {
        g_array_index(triage->failed, bool, index) &= found != NULL;
        return;
    }
    triage->current.runs++;
    triage->current.shown += found != NULL;
    if (!triage->current.rated)
        return;
    finding->attempts++;
    finding->reproduced += found != NULL;
    if (found && !finding->log)
        finding_take_evidence(finding, found, result);
}
