/* lines: compares how many lines a run left in each log with a twin that had no events. */
#include "fuzz/trial/comparison.h"

#include "model/kinds.h"
#include "oracles/lines.h"

enum { RERUNS = 2 };

static const RunOutput *run_counting(const TwinComparison *comparison, RunPlace place,
                                     KindSet omitted)
{
    Twin *twin = twin_omitting(comparison->sequence, (Omission){.kinds = omitted});
    twin->counts_logs = true;
    return run_twin(comparison, place, twin);
}

/* A request that is turned away, or answered in another way, rightly logs other lines. */
static bool served_alike(const RunOutput *one, const RunOutput *other)
{
    if (!other->complete || one->logs.exchanges != other->logs.exchanges ||
        one->record_count != other->record_count)
        return false;
    for (guint index = 0; index < one->record_count; index++) {
        const Exchange *seen = &one->records[index].exchange;
        const Exchange *twin = &other->records[index].exchange;
        if (seen->reply.ending != twin->reply.ending || seen->reply.status != twin->reply.status ||
            seen->upstream.requests != twin->upstream.requests || seen->killed ||
            seen->cut_by_right || seen->deserted)
            return false;
    }
    return true;
}

static guint64 lines_in(const RunOutput *output, const char *name)
{
    const LogCount *count = log_counts_find(&output->logs, name);
    return count ? count->lines : 0;
}

/* A log that is written by the clock, or for a sample, may rightly have fewer lines. */
static bool follows_requests(const TwinComparison *comparison, const LogCount *seen,
                             guint64 expected)
{
    const KindSet quiet = KINDS_GRACEFUL | kinds_with(TRAIT_PASSES_TIME);
    if (lines_in(run_counting(comparison, RUN_SPARE, requesting_kinds() | KINDS_GRACEFUL),
                 seen->name) > 0 ||
        lines_in(run_counting(comparison, RUN_SPARE, quiet), seen->name) <= seen->lines)
        return false;
    for (guint turn = 0; turn < RERUNS; turn++) {
        if (lines_in(run_counting(comparison, RUN_SPARE, KINDS_GRACEFUL), seen->name) != expected ||
            lines_in(run_counting(comparison, RUN_SPARE, 0), seen->name) >= expected)
            return false;
    }
    return true;
}

static bool has_line_for_each(const LogCounts *counts)
{
    for (guint index = 0; index < counts->length; index++) {
        if (counts->logs[index].lines != counts->exchanges)
            return false;
    }
    return true;
}

void compare_log_lines(const TwinComparison *comparison)
{
    const RunOutput *output = comparison->runner->outputs[RUN_MAIN];
    const LogCounts *counts = &output->logs;
    RunResult *result = comparison->result;
    if (!trial_wants(comparison->trial, ORACLE_LINES) || counts->length == 0 ||
        counts->exchanges == 0)
        return;
    if (counts->too_many)
        run_result_reach_limits(result, LIMIT_BIT(LIMIT_LOGS));
    /* In the usual case, a search spares itself the twin. */
    if (comparison->trial->kind == TRIAL_SEARCH && has_line_for_each(counts)) {
        result->tallies[ORACLE_LINES].passed += counts->length;
        return;
    }
    const RunOutput *twin = run_counting(comparison, RUN_TWIN, KINDS_GRACEFUL);
    for (guint index = 0; index < counts->length && served_alike(output, twin); index++) {
        const LogCount *seen = &counts->logs[index];
        const guint64 expected = lines_in(twin, seen->name);
        Verdict verdict = judge_lines(seen, expected);
        if (verdict.ruling == RULING_FAIL && !follows_requests(comparison, seen, expected))
            verdict = verdict_inconclusive("the log's lines do not follow from the requests alone");
        Failure *failure =
            run_result_add(result, ORACLE_LINES, &verdict, sequence_length(comparison->sequence));
        if (failure)
            failure->at_stop = true;
    }
}
