/* Has a job of its own shrink a finding's config, within a share of the time that is left. */
#include "fuzz/search/campaign.h"

#include "fuzz/trial/small_config.h"
#include "oracles/table.h"

enum {
    STATUS_MS = 100,
    MOST_SECONDS = 25,
    /* For the try that is under way when the time ends. */
    SPARE_SECONDS = 2,
    /* A search keeps the rest of its time for other bugs. */
    SHARES_OF_A_SEARCH = 3,
    MOST_TRIES = 8,
    SMALL_CONFIG_SIZE = 1 << 20,
};

typedef struct {
    ConfigShrinking wanted;
    char *text; /* in shared memory */
} ConfigOrder;

static const RunResult *shrink_in_job(Job *job G_GNUC_UNUSED, Runner *runner,
                                      const Sequence *sequence, gpointer data)
{
    const ConfigOrder *order = data;
    g_autofree char *text = trial_shrink_config(runner, sequence, &order->wanted);
    if (text && g_strlcpy(order->text, text, SMALL_CONFIG_SIZE) >= SMALL_CONFIG_SIZE)
        order->text[0] = '\0';
    return &runner->outputs[RUN_MAIN]->result;
}

static gint64 time_for_config(const Campaign *campaign)
{
    const gint64 left =
        campaign->triage_deadline - g_get_monotonic_time() - (gint64)SPARE_SECONDS * G_USEC_PER_SEC;
    if (campaign->options.purpose == PURPOSE_SHRINK && campaign->triage_deadline != NO_DEADLINE)
        return left;
    const bool goes_on = campaign->options.purpose != PURPOSE_SHRINK &&
                         !campaign->options.fail_fast &&
                         g_get_monotonic_time() < campaign->search_end;
    const gint64 share = left / (goes_on ? SHARES_OF_A_SEARCH : 1 + campaign->postponed->len);
    return MIN(share, (gint64)MOST_SECONDS * G_USEC_PER_SEC);
}

bool campaign_shrink_config(Campaign *campaign, Finding *finding)
{
    const Failure *failure = &finding->failure;
    const gint64 start = g_get_monotonic_time();
    const gint64 allowed = time_for_config(campaign);
    if (!campaign->options.shrinks_config || finding->reproduced == 0 || allowed <= 0 ||
        !summary_fails_on(campaign->summary, finding) ||
        oracle_row(failure->oracle)->of_whole_config || sequence_names_config(finding->shrunk))
        return false;
    const guint tries = finding->reproduced == finding->attempts
                            ? 1
                            : MIN(3 * finding->attempts / finding->reproduced, MOST_TRIES);
    ConfigOrder order = {{sought_of(failure), failure->reason, tries, start + allowed},
                         shared_new(SMALL_CONFIG_SIZE)};
    Pool *pool = pool_new(1);
    pool_submit(pool, &(Order){campaign->prepared, .task = shrink_in_job, .data = &order},
                finding->shrunk);
    while (pool_busy(pool) && !interrupted() &&
           g_get_monotonic_time() < campaign->triage_deadline) {
        campaign_show_progress(campaign, "shrinking the config");
        pool_collect(pool, STATUS_MS);
    }
    if (!pool_busy(pool) && order.text[0])
        finding->small_config = g_strdup(order.text);
    pool_free(pool);
    shared_free(order.text, SMALL_CONFIG_SIZE);
    campaign->summary->spent[SPENT_SHRINKING] += seconds_since(start);
    return finding->small_config != NULL;
}
