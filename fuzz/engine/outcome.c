/* Filling in outcomes. */
#include "fuzz/engine/outcome.h"

#include <string.h>

void judgement_clear(Judgement *judgement)
{
    memset(judgement, 0, offsetof(Judgement, routes));
    judgement->routes.length = judgement->listeners.length = judgement->upstreams.length = 0;
    judgement->log[0] = '\0';
}

void outcome_clear(Outcome *outcome)
{
    memset(outcome, 0, offsetof(Outcome, judgement));
    judgement_clear(&outcome->judgement);
    outcome->capture.captured = false;
}

void counted_add(Counted *counted, guint index, guint count)
{
    for (guint entry = counted->length; entry-- > 0;) {
        if (counted->entries[entry].index == index) {
            counted->entries[entry].count += count;
            return;
        }
    }
    if (count == 0 || counted->length == COUNTED_LIMIT)
        return;
    counted->entries[counted->length].index = index;
    counted->entries[counted->length++].count = count;
}

const Failure *judgement_find(const Judgement *judgement, const char *signature)
{
    for (guint index = 0; index < judgement->failure_count; index++) {
        if (strcmp(judgement->failures[index].signature, signature) == 0)
            return &judgement->failures[index];
    }
    return NULL;
}

Failure *judgement_add(Judgement *judgement, OracleId oracle, const Verdict *verdict, guint step)
{
    Tally *tally = &judgement->tallies[oracle];
    tally->passed += verdict->ruling == RULING_PASS;
    tally->inconclusive += verdict->ruling == RULING_INCONCLUSIVE;
    if (verdict->ruling != RULING_FAIL)
        return NULL;
    tally->failed++;
    char signature[SIGNATURE_SIZE];
    verdict_signature(verdict, oracle, signature);
    if (judgement->failure_count == FAILURE_LIMIT || judgement_find(judgement, signature))
        return NULL;
    Failure *failure = &judgement->failures[judgement->failure_count++];
    verdict_to_failure(verdict, oracle, step, failure);
    return failure;
}

void judgement_adopt(Judgement *judgement, const Failure *failure)
{
    judgement->tallies[failure->oracle].failed++;
    if (judgement->failure_count == FAILURE_LIMIT || judgement_find(judgement, failure->signature))
        return;
    judgement->failures[judgement->failure_count++] = *failure;
}
