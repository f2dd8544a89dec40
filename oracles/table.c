/* Puts one observation to every oracle. */
#include "oracles/table.h"

#include "oracles/log.h"

static const Oracle *const oracles[] = {
#define ORACLE(id, name) &oracle_row_##id,
#include "model/oracles.def"
#undef ORACLE
};

const Oracle *oracle_row(OracleId oracle)
{
    return oracles[oracle];
}

bool failure_is_own_proof(const Failure *failure)
{
    const Oracle *oracle = oracles[failure->oracle];
    return nature_row(failure->nature)->own_proof || (oracle->proves && oracle->proves(failure));
}

KindSet kinds_compared(void)
{
    KindSet kinds = KINDS_GRACEFUL | kinds_with(TRAIT_SIGNALS);
    for (OracleId id = 0; id < ORACLE_COUNT; id++) {
        for (guint index = 0; index < TWIN_RULE_LIMIT; index++)
            kinds |= twin_rule_omits(&oracles[id]->twins[index]);
    }
    return kinds;
}

/* Passes what a quiet boot shows too. Half as many bytes again are no longer the boot's own loss,
 * but that of each reading of the config. */
static Verdict unless_usual(const Expected *expected, OracleId oracle, Verdict verdict,
                            guint64 lost_bytes)
{
    if (verdict.ruling != RULING_FAIL || !oracles[oracle]->may_be_usual || !expected->usual)
        return verdict;
    char signature[SIGNATURE_SIZE];
    verdict_signature(&verdict, oracle, signature);
    for (guint index = 0; expected->usual[index]; index++) {
        if (g_str_equal(expected->usual[index], signature) &&
            (!expected->usual_bytes || 2 * lost_bytes <= 3 * expected->usual_bytes[index]))
            return verdict_pass();
    }
    return verdict;
}

/* Returns whether it failed. */
static bool deliver(VerdictSink sink, OracleId oracle, Verdict verdict)
{

    if (verdict.ruling != RULING_NONE)
        sink.take(oracle, &verdict, sink.data);
    return verdict.ruling == RULING_FAIL;
}

static void judge_items(const Expected *expected, const Observation *seen, VerdictSink sink,
                        OracleId id)
{
    const Oracle *oracle = oracles[id];
    for (guint index = 0; oracle->exchange && index < seen->exchanges->len; index++)
        deliver(sink, id, oracle->exchange(expected, seen->exchanges->pdata[index]));
    if (!seen->settled)
        return;
    for (guint index = 0; oracle->line && index < seen->log->len; index++)
        deliver(sink, id,
                unless_usual(expected, id,
                             oracle->line(expected, &g_array_index(seen->log, LogLine, index)), 0));
    if (oracle->step && !oracle->fatal)
        deliver(sink, id, oracle->step(expected, seen));
}

static bool passes_rank(const Expected *expected, const Observation *seen, VerdictSink sink,
                        FatalRank rank)
{
    for (OracleId id = 0; id < ORACLE_COUNT; id++) {
        if (oracles[id]->fatal != rank)
            continue;
        Verdict verdict = oracles[id]->step(expected, seen);
        if (!nature_row(verdict.nature)->ends_sequence)
            verdict.nature = NATURE_BROKEN;
        if (deliver(sink, id, verdict))
            return false;
    }
    return rank != FATAL_HANG || !seen->broken;
}

bool oracles_judge(const Expected *expected, const Observation *seen, VerdictSink sink)
{
    for (OracleId id = 0; seen->settled && seen->sanitized->len && id < ORACLE_COUNT; id++) {
        for (guint index = 0; oracles[id]->report && index < seen->sanitized->len; index++) {
            const Sanitized *report = &g_array_index(seen->sanitized, Sanitized, index);
            deliver(sink, id,
                    unless_usual(expected, id, oracles[id]->report(expected, report),
                                 report->leaked_bytes));
        }
    }
    /* A master that could not fork its workers answers nobody. C1 names that cause, so the oracles
     * that would report its effects first are not asked. */
    const FatalRank first = count_failed_forks(seen) > 0 ? FATAL_DEATH : FATAL_NOT + 1;
    for (FatalRank rank = first; seen->settled && rank < FATAL_COUNT; rank++) {
        if (!passes_rank(expected, seen, sink, rank))
            return false;
    }
    for (OracleId id = 0; id < ORACLE_COUNT; id++)
        judge_items(expected, seen, sink, id);
    return true;
}
