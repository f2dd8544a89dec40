/* keepalive: a reply that promises to keep its connection is not followed by a close at once. */
#include "oracles/table.h"

static Verdict judge_promise(const Expected *expected, const Exchange *exchange)
{
    const Request *request = exchange->request;
    if (exchange->keepalive == KEEPALIVE_UNSEEN || exchange_is_excused(exchange) ||
        expected->errors_are_right)
        return verdict_none();
    if (exchange->keepalive == KEEPALIVE_KEPT)
        return verdict_pass();
    /* nginx closes after an error that a filter has made, such as 412. */
    if (exchange->filter_error)
        return verdict_none();
    if (exchange->keepalive == KEEPALIVE_BROKEN_BY_OLD)
        return verdict_fail("closed", "old-worker",
                            "an old worker promises keep-alive in its reply to %s %.120s, and "
                            "closes at once, so a client loses its next request",
                            request->method, request->path);
    return verdict_for_request(request,
                               verdict_fail("closed", "worker",
                                            "the reply to %s %.120s promises keep-alive, and nginx "
                                            "closes at once, so a client loses its next request",
                                            request->method, request->path));
}

ORACLE_ROW(KEEPALIVE) = {
    .rule = "A reply that promises keep-alive is not followed by a close.",
    .exchange = judge_promise,
};
