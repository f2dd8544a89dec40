/* Checks a failure that blames some steps against a twin without them. */
#include "fuzz/trial/comparison.h"

#include <string.h>

/* More requests than background traffic makes during one step. */
enum { BACKGROUND_REPETITIONS = 512 };

/* Once an oracle has no failure left, its failed checks count as inconclusive. */
static void drop_failure(RunResult *result, guint index)
{
    const OracleId oracle = result->failures[index].oracle;
    memmove(&result->failures[index], &result->failures[index + 1],
            (--result->failure_count - index) * sizeof(Failure));
    for (guint other = 0; other < result->failure_count; other++)
        if (result->failures[other].oracle == oracle)
            return;
    result->tallies[oracle].inconclusive += result->tallies[oracle].failed;
    result->tallies[oracle].failed = 0;
}

/* A trial that seeks a failure skips this check, since the trial that first showed the failure has
 * made it. The exception is a failure under an edited config, which shrinking may have changed. */
void check_blame(const TwinComparison *comparison)
{
    RunResult *result = comparison->result;
    const GPtrArray *configs = comparison->runner->prepared->target->configs;
    for (guint index = result->failure_count; index-- > 0;) {
        const Failure *failure = &result->failures[index];
        const Oracle *row = oracle_row(failure->oracle);
        const KindSet blamed = row->blames ? row->blames(failure) : 0;
        if (!blamed || (comparison->trial->kind == TRIAL_SEEK && !failure->config) ||
            search_has_found(comparison, failure->signature))
            continue;
        const Config *config = failure->config ? configs->pdata[failure->config] : NULL;
        const Omission omission = {blamed, .conf = config ? config->name : NULL};
        const RunOutput *twin = run_twin(comparison, RUN_SPARE,
                                         twin_with_traffic(comparison->sequence, omission,
                                                           failure->step, BACKGROUND_REPETITIONS));
        if (run_result_find(&twin->result, failure->signature))
            drop_failure(result, index);
    }
}
