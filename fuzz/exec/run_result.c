/* Clears, copies and fills in a run's result. */
#include "fuzz/exec/run_result.h"

#include <string.h>

static void counted_clear(Counted *counted)
{
    memset(counted->counts, 0, counted->length * sizeof *counted->counts);
    counted->length = 0;
}

static void counted_copy(Counted *copy, const Counted *counted)
{
    counted_clear(copy);
    memcpy(copy->counts, counted->counts, counted->length * sizeof *counted->counts);
    copy->length = counted->length;
}

/* NULL if there is no room. */
static guint *counted_at(Counted *counted, guint index)
{
    if (index >= COUNTED_LIMIT)
        return NULL;
    counted->length = MAX(counted->length, index + 1);
    return &counted->counts[index];
}

void run_result_clear(RunResult *result)
{
    memset(result, 0, offsetof(RunResult, routes));
    counted_clear(&result->routes);
    counted_clear(&result->listeners);
    counted_clear(&result->upstreams);
    counted_clear(&result->invariants);
    counted_clear(&result->latest_replies);
    result->dials.length = 0;
    result->log[0] = '\0';
}

void run_output_clear(RunOutput *output)
{
    memset(output, 0, offsetof(RunOutput, result));
    run_result_clear(&output->result);
    output->capture.captured = false;
    output->logs.length = 0;
    output->logs.too_many = false;
}

void run_result_copy(RunResult *copy, const RunResult *result)
{
    memcpy(copy, result, offsetof(RunResult, routes));
    memcpy(copy->asides, result->asides, result->aside_count * sizeof(Aside));
    memcpy(&copy->dials, &result->dials,
           offsetof(Dials, each) + result->dials.length * sizeof(Dial));
    counted_copy(&copy->routes, &result->routes);
    counted_copy(&copy->listeners, &result->listeners);
    counted_copy(&copy->upstreams, &result->upstreams);
    counted_copy(&copy->invariants, &result->invariants);
    counted_copy(&copy->latest_replies, &result->latest_replies);
    memcpy(copy->replies, result->replies, result->reply_kinds * sizeof(ReplyCount));
    memcpy(copy->chosen, result->chosen, result->chosen_count * sizeof(ChosenAllocation));
    memcpy(copy->failures, result->failures, result->failure_count * sizeof(Failure));
    memcpy(copy->moments, result->moments, result->moment_count * sizeof(Moment));
    g_strlcpy(copy->log, result->log, sizeof copy->log);
}

void run_result_reach_limits(RunResult *result, LimitSet limits)
{
    const LimitSet fresh = limits & ~result->limits;
    result->limits |= limits;
    for (Limit limit = 0; fresh && limit < LIMIT_COUNT; limit++) {
        if ((fresh & LIMIT_BIT(limit)) && limit_row(limit)->effect != LIMIT_NOTED)
            run_result_unjudged(result, "%s", limit_row(limit)->message);
    }
}

void run_result_count(RunResult *result, Counted *counted, guint index, guint count)
{
    guint *total = count ? counted_at(counted, index) : NULL;
    if (total)
        *total += count;
    else if (count)
        run_result_reach_limits(result, LIMIT_BIT(LIMIT_REACHED));
}

ReplyCount *run_result_count_reply(RunResult *result, guint listener, int route, guint status)
{
    guint *latest = counted_at(&result->latest_replies, (guint)(route + 1));
    for (guint at = latest ? *latest : 0; at > 0; at = result->replies[at - 1].earlier) {
        ReplyCount *entry = &result->replies[at - 1];
        if (entry->status == status && entry->listener == listener) {
            entry->count++;
            return entry;
        }
    }
    if (!latest || result->reply_kinds == REPLY_COUNT_LIMIT) {
        run_result_reach_limits(result, LIMIT_BIT(LIMIT_REACHED));
        return NULL;
    }
    ReplyCount *entry = &result->replies[result->reply_kinds++];
    *entry = (ReplyCount){listener, route, status, .count = 1, .earlier = *latest};
    *latest = result->reply_kinds;
    return entry;
}

void run_result_unjudged(RunResult *result, const char *format, ...)
{
    static const char more[] = "more could not be judged than is listed\n";
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strconcat(reason, "\n", NULL);
    if (!*reason || strstr(result->unjudged, line) || g_str_has_suffix(result->unjudged, more))
        return;
    const bool fits =
        strlen(result->unjudged) + strlen(line) + sizeof more <= sizeof result->unjudged;
    g_strlcat(result->unjudged, fits ? line : more, sizeof result->unjudged);
}

const Failure *run_result_find(const RunResult *result, const char *signature)
{
    for (guint index = 0; index < result->failure_count; index++) {
        if (strcmp(result->failures[index].signature, signature) == 0)
            return &result->failures[index];
    }
    return NULL;
}

const Failure *run_result_fatal_failure(const RunResult *result)
{
    for (guint index = 0; index < result->failure_count; index++) {
        if (nature_row(result->failures[index].nature)->ends_sequence)
            return &result->failures[index];
    }
    return NULL;
}

void run_result_list_signatures(const RunResult *result, GPtrArray *signatures)
{
    for (guint index = 0; index < result->failure_count; index++) {
        const char *signature = result->failures[index].signature;
        if (!g_ptr_array_find_with_equal_func(signatures, signature, g_str_equal, NULL))
            g_ptr_array_add(signatures, g_strdup(signature));
    }
}

static bool has_room(RunResult *result, FailureNature nature)
{
    const guint room = FAILURE_LIMIT + (nature_row(nature)->ends_sequence ? FATAL_FAILURES : 0);
    if (result->failure_count >= room)
        run_result_reach_limits(result, LIMIT_BIT(LIMIT_FAILURES));
    return result->failure_count < room;
}

Failure *run_result_add(RunResult *result, OracleId oracle, const Verdict *verdict, guint step)
{
    Tally *tally = &result->tallies[oracle];
    tally->passed += verdict->ruling == RULING_PASS;
    tally->inconclusive += verdict->ruling == RULING_INCONCLUSIVE;
    if (verdict->ruling != RULING_FAIL)
        return NULL;
    tally->failed++;
    char signature[SIGNATURE_SIZE];
    verdict_signature(verdict, oracle, signature);
    if (run_result_find(result, signature) || !has_room(result, verdict->nature))
        return NULL;
    Failure *failure = &result->failures[result->failure_count++];
    verdict_to_failure(verdict, oracle, step, failure);
    return failure;
}

void run_result_adopt(RunResult *result, const Failure *failure)
{
    result->tallies[failure->oracle].failed++;
    if (run_result_find(result, failure->signature) || !has_room(result, failure->nature))
        return;
    result->failures[result->failure_count++] = *failure;
}
