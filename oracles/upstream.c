/* upstream, as far as one run can tell: a request goes upstream no more often than the config
 * allows. Whether a broken reply passed as a good one takes a twin run: see twin.c. */
#include "oracles/judges.h"

Verdict judge_upstream_tries(const Expected *expected, const Exchange *exchange)
{
    (void)expected;
    const UpstreamTrace *trace = &exchange->upstream;
    const Reply *reply = &exchange->reply;
    if (trace->broken && (reply->ending != ENDING_COMPLETE || reply->status / 100 != 2) &&
        (!exchange->alone || trace->tries_allowed == 0))
        return verdict_pass();
    if (trace->requests == 0 || trace->tries_allowed == 0 || !exchange->alone || exchange->stream)
        return verdict_none();
    if (trace->requests > trace->tries_allowed)
        return verdict_fail("repeated", "request",
                            "%s %s went upstream %u times, and the config allows %u",
                            exchange->request->method, exchange->request->path, trace->requests,
                            trace->tries_allowed);
    return verdict_pass();
}
