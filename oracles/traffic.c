/* traffic, as far as one run can tell: nothing hangs, no connection is refused, and background
 * requests succeed. Whether work in flight came through whole takes a twin run: see twin.c. */
#include "oracles/judges.h"

Verdict judge_hang(const Expected *expected, const Observation *seen)
{
    (void)expected;
    const Hang *hang = &seen->hang;
    const char *role = role_name(hang->role);
    if (hang->kind == HANG_NONE)
        return verdict_none();
    if (hang->kind == HANG_UNSURE)
        return verdict_inconclusive("nginx never became idle, though no one process hung");
    if (hang->kind == HANG_RESPAWNING)
        return verdict_fail("respawn-loop", role, "each new %s exits at once and is replaced",
                            role);

    /* A loop is caught at any of its instructions, so an offset would make each a new finding. */
    const Stack *stack = &hang->stack;
    const Frame *frame = stack->culprit < stack->depth ? &stack->frames[stack->culprit] : NULL;
    const char *place = !frame ? role : frame->exact ? frame->function : frame->object;
    Verdict verdict = verdict_fail("hang", place, "a %s hangs, %s in %s", role,
                                   hang->kind == HANG_SPINNING ? "spinning" : "blocked", place);
    verdict.stack = stack;
    return verdict;
}

const char *exchange_protocol(const Exchange *exchange)
{
    return exchange->stream ? "stream" : exchange->proto == PROTO_H2 ? "http2" : "http1";
}

bool exchange_is_excused(const Exchange *exchange)
{
    const Ending ending = exchange->reply.ending;
    if (exchange->killed || exchange->disturbed || exchange->timed_out || exchange->cut_by_right ||
        (exchange->deserted && ending != ENDING_COMPLETE) ||
        exchange->upstream.fault != FAULT_NONE || exchange->request->malformed != MALFORMED_NONE)
        return true;
    if (!exchange->graceful)
        return false;
    /* An old worker closes idle connections, and every HTTP/2 connection with no stream yet. It
     * stops reading datagrams, so their sessions cannot go on. */
    const bool was_idle = exchange->phase == PHASE_IDLE || exchange->proto == PROTO_H2;
    return exchange->datagram || ending == ENDING_TURNED || (was_idle && ending == ENDING_EMPTY);
}

static Verdict judge_background(const Exchange *exchange)
{
    const Reply *reply = &exchange->reply;
    /* Two workers can overlap for a moment, which is enough for limit_conn. */
    const Reply *usual = g_str_has_prefix(exchange->remark, "limiting ") ? NULL : exchange->usual;
    const char *path = exchange->request->path;
    if (reply->ending != ENDING_COMPLETE)
        return verdict_fail(ending_name(reply->ending), "background",
                            "a background request for %s ended as %s", path,
                            ending_name(reply->ending));
    if (usual && reply->status != usual->status)
        return verdict_fail("status", "background",
                            "a background request for %s got status %u, and otherwise gets %u",
                            path, reply->status, usual->status);
    if (usual && exchange->usual_body && reply->body_hash != usual->body_hash)
        return verdict_fail("body", "background",
                            "a background request for %s got another body than it otherwise does",
                            path);
    return verdict_pass();
}

Verdict judge_traffic_exchange(const Expected *expected, const Exchange *exchange)
{
    const Ending ending = exchange->reply.ending;
    const Request *request = exchange->request;
    if (ending == ENDING_REFUSED && !exchange->datagram && !exchange->cut_by_right)
        return verdict_fail("refused", exchange_protocol(exchange),
                            "the connection for %s %s was refused", request->method, request->path);
    if (exchange_is_excused(exchange) || expected->starved)
        return verdict_none();
    if (exchange->background)
        return judge_background(exchange);
    if (exchange->graceful || exchange->stream ||
        (exchange->unsettled && ending != ENDING_COMPLETE))
        return verdict_none();
    if (ending == ENDING_MALFORMED && exchange->reply.surplus)
        return verdict_fail("surplus", "undisturbed",
                            "more bytes follow the whole reply to %s %s, and a client would take "
                            "them for the next reply",
                            request->method, request->path);
    if (ending == ENDING_MALFORMED || ending == ENDING_CUT)
        return verdict_fail(ending_name(ending), "undisturbed",
                            "the reply to %s %s is %s, though nothing disturbed it",
                            request->method, request->path,
                            ending == ENDING_CUT ? "cut short" : "malformed");
    /* A long poll or an event stream looks just the same. */
    if (ending == ENDING_OPEN || ending == ENDING_ENDLESS)
        return verdict_inconclusive("a reply never came to an end");
    return verdict_pass();
}
