/* A calm twin is the sequence without any event. All rules share one for each config, and a search
 * remembers its answers, so most replies need no twin of their rule's own. Only agreement means
 * anything here, since a difference may come from any event. */
#include "fuzz/trial/comparison.h"

/* It ends with the last exchange that nginx served on this config. */
static Twin *calm_twin(const TwinComparison *comparison)
{
    const RunOutput *output = comparison->runner->outputs[RUN_MAIN];
    const Omission events = {KINDS_GRACEFUL | KINDS_HOSTILE, .conf = comparison->conf};
    Twin *calm = twin_omitting(comparison->sequence, events);
    /* Where that makes it differ, the whole twin is run next. */
    calm->abridged = true;
    guint last = 0;
    for (guint index = 0; index < output->record_count; index++) {
        const Record *record = &output->records[index];
        if (record->exchange.conf == comparison->conf && record->probe)
            return calm;
        if (record->exchange.conf == comparison->conf)
            last = MAX(last, record->exchange.step);
    }
    twin_end_after(calm, last);
    return calm;
}

/* Whether the mismatch agrees with the calm record. If so, the check is counted. */
static bool agrees(TwinComparison *comparison, const Mismatch *mismatch, const Record *calm)
{
    const Verdict verdict = rule_on_pair(comparison, mismatch, mismatch->record, calm);
    if (verdict.ruling != RULING_PASS && verdict.ruling != RULING_NONE)
        return false;
    run_result_add(comparison->result, comparison->oracle, &verdict, 0);
    return true;
}

static void narrow_by_known(TwinComparison *comparison)
{
    g_autoptr(Twin) calm = calm_twin(comparison);
    g_autoptr(AnswerLookup) lookup = answer_lookup_new(comparison->runner->answers, calm);
    g_autofree Record *answer = g_new(Record, 1);
    guint kept = 0;
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        const Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        if (!answer_lookup_find(lookup, mismatch->record, &mismatch->volatility,
                                comparison->rule->depth, answer) ||
            !agrees(comparison, mismatch, answer))
            g_array_index(comparison->mismatches, Mismatch, kept++) = *mismatch;
    }
    g_array_set_size(comparison->mismatches, kept);
}

/* Whether the rule's own twin could only show again what has been found. */
static bool is_found_already(TwinComparison *comparison, const Mismatch *mismatch)
{
    const Verdict verdict = rule_on(comparison, mismatch, comparison->calm);
    if (verdict.ruling != RULING_FAIL)
        return false;
    char signature[SIGNATURE_SIZE];
    verdict_signature(&verdict, comparison->oracle, signature);
    if (!search_has_found(comparison, signature))
        return false;
    g_hash_table_add(comparison->blamed, (gpointer)mismatch->record);
    comparison->result->tallies[comparison->oracle].inconclusive++;
    return true;
}

void narrow_by_calm(TwinComparison *comparison)
{
    /* The verdict of a replay depends on no other sequence. */
    const bool searches = comparison->trial->kind == TRIAL_SEARCH;
    if (searches && !comparison->calm && comparison->mismatches->len > 0)
        narrow_by_known(comparison);
    if (!comparison->calm && comparison->mismatches->len > 0) {
        comparison->calm = run_twin(comparison, RUN_CALM, calm_twin(comparison));
        g_autoptr(Twin) played = searches ? calm_twin(comparison) : NULL;
        if (played)
            known_answers_learn(comparison->runner->answers, played, comparison->calm);
    }
    guint kept = 0;
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        const Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        if (!agrees(comparison, mismatch, record_in(comparison, comparison->calm, mismatch)) &&
            !is_found_already(comparison, mismatch))
            g_array_index(comparison->mismatches, Mismatch, kept++) = *mismatch;
    }
    g_array_set_size(comparison->mismatches, kept);
}
