/* traffic, recovery, locale and upstream: what the twin run has to agree on. */
#include "oracles/twin.h"

#include "oracles/judges.h"

#include <string.h>

static Difference difference_of(const Pair *pair, bool with_headers)
{
    return reply_difference(&pair->seen->exchange.reply, &pair->twin->exchange.reply,
                            pair->volatility, with_headers);
}

static Verdict disagreement(const Pair *pair, const Difference *difference, const char *reason,
                            const char *place, const char *circumstance)
{
    const Exchange *exchange = &pair->seen->exchange;
    const Reply *seen = &exchange->reply;
    const Reply *twin = &pair->twin->exchange.reply;
    g_autofree char *how = NULL;
    if (difference->aspect == DIFFERS_ENDING)
        how = g_strdup_printf("ends as %s, and otherwise as %s", ending_name(seen->ending),
                              ending_name(twin->ending));
    else if (difference->aspect == DIFFERS_STATUS)
        how = g_strdup_printf("gets status %u, and otherwise %u", seen->status, twin->status);
    else
        how = g_strdup_printf(
            "gets <%s> in its %s%s, and otherwise <%s>", difference->seen, difference->header,
            difference->aspect == DIFFERS_HEADER ? " header" : "body", difference->twin);
    Verdict verdict = verdict_fail(reason, place, "%s, %s %.120s %s", circumstance,
                                   exchange->request->method, exchange->request->path, how);
    verdict.detail = exchange->remark;
    return verdict;
}

static bool was_in_flight(const Record *record)
{
    const Exchange *exchange = &record->exchange;
    return !exchange_is_excused(exchange) &&
           (exchange->graceful || exchange->reply.ending != ENDING_COMPLETE);
}

/* Limits count what came before, and an upgrade starts their zones afresh. */
static bool is_limited(const Exchange *exchange)
{
    return exchange->reply.status == 429 || exchange->reply.status == 503 ||
           g_str_has_prefix(exchange->remark, "limiting ");
}

static Verdict judge_in_flight(const Pair *pair)
{
    const Exchange *seen = &pair->seen->exchange;
    const Exchange *twin = &pair->twin->exchange;
    if (twin->reply.ending != ENDING_COMPLETE || exchange_is_excused(twin))
        return verdict_none();
    const Difference difference = difference_of(pair, false);
    const char *circumstance =
        seen->graceful ? "across a graceful event" : "after a graceful event";
    if (difference.aspect == DIFFERS_ENDING && !is_limited(seen) && !is_limited(twin))
        return disagreement(pair, &difference, ending_name(seen->reply.ending),
                            exchange_protocol(seen), circumstance);
    /* A request that a new worker served may rightly find its state new. Another binary may word
     * its reply otherwise, and this twin has had no upgrade. */
    const bool comparable =
        !seen->unsettled && !seen->other_binary && !is_limited(seen) && !is_limited(twin) &&
        (seen->phase >= PHASE_HEAD || seen->reply.status >= 500) && seen->phase != PHASE_IDLE;
    if (comparable && difference.aspect != DIFFERS_NOT)
        return disagreement(pair, &difference,
                            difference.aspect == DIFFERS_BODY ? "body" : "status",
                            exchange_protocol(seen), circumstance);
    if (comparable && seen->upstream.requests == 1 && twin->upstream.requests == 1 &&
        twin->upload_intact && !seen->upload_intact)
        return verdict_fail("upload", exchange_protocol(seen),
                            "across a graceful event, the body of %s %.120s reached the upstream "
                            "changed",
                            seen->request->method, seen->request->path);
    return verdict_pass();
}

static bool was_quiet(const Record *record)
{
    const Exchange *exchange = &record->exchange;
    return record->probe || (record->quiet && !exchange->unsettled && !exchange->graceful &&
                             exchange->phase == PHASE_NONE && !exchange_is_excused(exchange));
}

/* What nginx itself leaves stuck is named, so that the known list can tell it from a module's. */
static const char *stuck_place(const Pair *pair)
{
    const Exchange *seen = &pair->seen->exchange;
    if (g_str_has_prefix(seen->remark, "limiting connections by zone"))
        return "limit_conn";
    if (g_str_has_prefix(seen->remark, "no live upstreams"))
        return "max_conns";
    if (g_str_has_prefix(seen->reply.sample, "Active connections: "))
        return "stub_status";
    return pair->route;
}

static Verdict judge_after_kill(const Pair *pair)
{
    const Difference difference = difference_of(pair, false);
    if (difference.aspect == DIFFERS_NOT)
        return verdict_pass();
    return disagreement(pair, &difference, "kill", stuck_place(pair), "after a kill");
}

/* By design, fail_timeout and a cache's validity run on the wall clock. They show in a reply only
 * once an upstream has failed. */
static bool follows_wall_clock(const Exchange *seen, const Exchange *twin)
{
    return g_str_has_prefix(seen->remark, "no live upstreams") ||
           g_str_has_prefix(twin->remark, "no live upstreams") ||
           (seen->unsettled && seen->upstream.requests != twin->upstream.requests);
}

static Verdict judge_after_clock(const Pair *pair)
{
    const Difference difference = difference_of(pair, false);
    if (difference.aspect == DIFFERS_NOT)
        return verdict_pass();
    if (follows_wall_clock(&pair->seen->exchange, &pair->twin->exchange))
        return verdict_none();
    return disagreement(pair, &difference, "clock", pair->route, "after a clock step");
}

static bool was_undisturbed(const Record *record)
{
    const Exchange *exchange = &record->exchange;
    return record->probe || (!exchange->unsettled && !exchange_is_excused(exchange));
}

static Verdict judge_under_locale(const Pair *pair)
{
    const Difference difference = difference_of(pair, true);
    if (difference.aspect == DIFFERS_NOT)
        return verdict_pass();
    const bool header = difference.aspect == DIFFERS_HEADER;
    return disagreement(pair, &difference,
                        header                              ? "header"
                        : difference.aspect == DIFFERS_BODY ? "body"
                                                            : "status",
                        header ? difference.header : pair->route, "under another locale");
}

static bool passed_though_broken(const Record *record)
{
    const Exchange *exchange = &record->exchange;
    const Reply *reply = &exchange->reply;
    return exchange->upstream.broken && exchange->upstream.whole_replies == 0 &&
           !exchange->disturbed && !exchange->stream && reply->ending == ENDING_COMPLETE &&
           reply->framed && reply->status / 100 == 2 &&
           reply->body_hash != exchange->upstream.body_hash;
}

static Verdict judge_broken_reply(const Pair *pair)
{
    const Exchange *seen = &pair->seen->exchange;
    const Exchange *twin = &pair->twin->exchange;
    const Reply *reply = &seen->reply;
    /* Unless the client gets the upstream's very body, the reply may have gone to a subrequest. */
    if (twin->upstream.whole_replies == 0 || twin->reply.body_hash != twin->upstream.body_hash ||
        difference_of(pair, false).aspect != DIFFERS_BODY)
        return verdict_pass();
    /* A page from error_page, or a stale one, is a text of its own. */
    const gsize shared = MIN(MIN(reply->sample_length, twin->reply.sample_length), 4);
    if (memcmp(reply->sample, twin->reply.sample, shared) != 0 &&
        reply->body_bytes != twin->reply.body_bytes)
        return verdict_pass();
    return verdict_fail("clean-success", pair->route,
                        "the upstream's reply to %s %.120s was broken (%s), yet the client got a "
                        "complete %u with a wrong body of %" G_GUINT64_FORMAT " bytes",
                        seen->request->method, seen->request->path,
                        upstream_fault_name(seen->upstream.fault), reply->status,
                        reply->body_bytes);
}

static const TwinRule rules[] = {
    {ORACLE_TRAFFIC, KINDS_GRACEFUL, true, was_in_flight, judge_in_flight},
    {ORACLE_RECOVERY, KIND_BIT(STEP_KILL), true, was_quiet, judge_after_kill},
    {ORACLE_RECOVERY, KIND_BIT(STEP_CLOCK), true, was_quiet, judge_after_clock},
    {ORACLE_LOCALE, KIND_BIT(STEP_LOCALE), true, was_undisturbed, judge_under_locale},
    {ORACLE_UPSTREAM, KIND_BIT(STEP_UPSTREAM), false, passed_though_broken, judge_broken_reply},
};

const TwinRule *twin_rule(guint index)
{
    return index < G_N_ELEMENTS(rules) ? &rules[index] : NULL;
}

bool oracle_needs_twin(OracleId oracle)
{
    return oracle == ORACLE_RECOVERY || oracle == ORACLE_LOCALE || oracle == ORACLE_UPSTREAM;
}
