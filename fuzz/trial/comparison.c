/* Runs a twin, pairs its records with the main run's, and has the rule judge each pair. */
#include "fuzz/trial/comparison.h"

#include <string.h>

enum { PID_SHIFTS = 7 };

/* Both runs keep their records in the same order, but either may lack some. */
const Record *counterpart(const RunOutput *output, const RunOutput *of, const Record *record)
{
    const guint likely = (guint)(record - of->records);
    for (guint offset = 0; offset < output->record_count; offset++) {
        const Record *other = &output->records[(likely + offset) % output->record_count];
        if (other->exchange.step == record->exchange.step && other->turn == record->turn &&
            other->probe == record->probe)
            return other;
    }
    return NULL;
}

const Record *record_in(const TwinComparison *comparison, const RunOutput *output,
                        const Mismatch *mismatch)
{
    return counterpart(output, comparison->runner->outputs[RUN_MAIN], mismatch->record);
}

/* In a part that is kept only as a hash, chance cannot be told from harm. */
static bool differ_in_rest(const Reply *seen, const Reply *twin)
{
    return seen->ending == ENDING_COMPLETE && twin->ending == ENDING_COMPLETE &&
           seen->status == twin->status &&
           ((seen->body_bytes > seen->sample_length && seen->body_hash != twin->body_hash) ||
            g_strcmp0(strstr(seen->head, REPLY_OTHER_HEADERS ": "),
                      strstr(twin->head, REPLY_OTHER_HEADERS ": ")) != 0);
}

Verdict rule_on_pair(const TwinComparison *comparison, const Mismatch *mismatch,
                     const Record *record, const Record *twin)
{
    const Surface *surface = comparison->runner->prepared->target->surface;
    const Route *route = record->route < 0 ? NULL : surface_route(surface, (guint)record->route);
    const Pair pair = {record, twin, &mismatch->volatility, route ? route->name : "no-location"};
    if (!pair.twin)
        return verdict_inconclusive("the twin run did not get as far");
    /* With its outcome volatile a request passes whatever it gets, which is no check. */
    if (mismatch->volatility.outcome)
        return verdict_none();
    const Verdict verdict = verdict_of_nature(NATURE_DIFFERENCE, comparison->rule->judge(&pair));
    if (verdict.ruling == RULING_PASS &&
        differ_in_rest(&record->exchange.reply, &pair.twin->exchange.reply))
        run_result_reach_limits(comparison->result, LIMIT_BIT(LIMIT_COMPARED));
    return record->wrong_filters ? verdict_of_wrong_filters(verdict) : verdict;
}

Verdict rule_on_record(const TwinComparison *comparison, const Mismatch *mismatch,
                       const Record *record, const RunOutput *twin)
{
    return rule_on_pair(comparison, mismatch, record, record_in(comparison, twin, mismatch));
}

Verdict rule_on(const TwinComparison *comparison, const Mismatch *mismatch, const RunOutput *twin)
{
    return rule_on_record(comparison, mismatch, mismatch->record, twin);
}

bool narrow(TwinComparison *comparison, const RunOutput *twin, bool final)
{
    guint kept = 0;
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        const Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Verdict verdict = rule_on(comparison, mismatch, twin);
        char signature[SIGNATURE_SIZE] = "";
        if (verdict.ruling == RULING_FAIL)
            verdict_signature(&verdict, comparison->oracle, signature);
        const Trial *trial = comparison->trial;
        const bool wanted =
            trial->kind != TRIAL_SEEK || g_str_equal(signature, trial->sought.signature);
        if (verdict.ruling == RULING_FAIL && final)
            g_hash_table_add(comparison->blamed, (gpointer)mismatch->record);
        if (verdict.ruling == RULING_FAIL && !final && wanted)
            g_array_index(comparison->mismatches, Mismatch, kept++) = *mismatch;
        else if (verdict.ruling != RULING_FAIL || final)
            run_result_add(comparison->result, comparison->oracle, &verdict,
                           mismatch->record->probe ? sequence_length(comparison->sequence)
                                                   : mismatch->record->exchange.step);
    }
    g_array_set_size(comparison->mismatches, kept);
    return kept > 0;
}

Volatility *route_volatility(const TwinComparison *comparison, const Record *record)
{
    gpointer route = GINT_TO_POINTER(record->route);
    Volatility *volatility = g_hash_table_lookup(comparison->learnt, route);
    if (!volatility)
        g_hash_table_insert(comparison->learnt, route, volatility = g_new0(Volatility, 1));
    return volatility;
}

bool search_has_found(const TwinComparison *comparison, const char *signature)
{
    return comparison->trial->kind == TRIAL_SEARCH &&
           memo_has(comparison->runner->prepared->memo, hash_text(0, signature));
}

const RunOutput *run_twin(const TwinComparison *comparison, RunPlace place, Twin *twin)
{
    const Trial trial = {.kind = comparison->trial->kind,
                         .keep_sleeps = comparison->trial->keep_sleeps};
    /* Each sandbox counts its pids from 1, so an answer that follows them would seem stable. */
    const guint pid_shift = place == RUN_CALM ? 0 : 1 + comparison->runner->twins++ % PID_SHIFTS;
    const RunOutput *output = runner_run(
        comparison->runner, place,
        &(RunOptions){play, twin->sequence, trial, .twin = twin, .pid_shift = pid_shift});
    twin_free(twin);
    return output;
}
