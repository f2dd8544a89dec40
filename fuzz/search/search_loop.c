/* Shares a search's time between searching and triage. */
#include "fuzz/search/campaign.h"

/* When nothing can be judged, going on would only fill the time. */
enum { UNJUDGED_LIMIT = 20 };
/* What a trial or a triage that is under way when the time is up may add: a share of that time, or
 * so many seconds if that is more. */
static const double GRACE_SHARE = 0.05;
static const double LEAST_GRACE = 5;

gint64 campaign_limit_time(Campaign *campaign, gint64 start, double seconds)
{
    const double grace = MAX(seconds * GRACE_SHARE, LEAST_GRACE);
    campaign->triage_deadline =
        seconds > 0 ? start + (gint64)((seconds + grace) * G_USEC_PER_SEC) : NO_DEADLINE;
    campaign->search_start = start;
    campaign->search_end = seconds > 0 ? start + (gint64)(seconds * G_USEC_PER_SEC) : NO_DEADLINE;
    return campaign->search_end;
}

/* `judged` counts this search's sequences, and `left` is the seconds of searching that remain. */
static bool may_begin(const Campaign *campaign, guint64 judged, guint64 most, double left)
{
    const guint64 begun = judged + campaign->unjudged + pool_busy(campaign->pool);
    return !campaign_is_cut_short(campaign) && (!most || begun < most) &&
           (left > 0 || begun == 0) && (judged > 0 || campaign->unjudged < UNJUDGED_LIMIT);
}

bool campaign_search(Campaign *campaign, const SearchLimits *limits, SequenceSource source,
                     gpointer data, GError **error)
{
    Pool *pool = campaign->pool;
    const gint64 start = limits->start;
    const double seconds = limits->seconds;
    const guint64 earlier = campaign->summary->sequences;
    campaign_limit_time(campaign, start, seconds);
    for (;;) {
        const guint64 judged = campaign->summary->sequences - earlier;
        const double left = seconds > 0 ? seconds - seconds_since(start) : G_MAXDOUBLE;
        campaign->seconds_left = seconds > 0 ? MAX(left, 0) : -1;
        for (guint job = 0; job < pool_size(pool); job++) {
            if (pool_is_idle(pool, job) && may_begin(campaign, judged, limits->sequences, left))
                source(job, data);
        }
        /* The grace is first for the findings that wait. */
        const bool late = campaign->untriaged.length > 0
                              ? left <= 0
                              : g_get_monotonic_time() > campaign->triage_deadline;
        if (campaign_is_cut_short(campaign) || (judged > 0 && late))
            pool_abandon(pool);
        if (pool_busy(pool) == 0)
            break;
        campaign_wait(campaign, NULL);
        if (pool_busy(pool) < pool_size(pool) && !campaign_triage_due(campaign, error))
            return false;
    }
    if (campaign->prepared->study)
        module_study_summarize(campaign->prepared->study, campaign->summary->modules);
    campaign->search_end = MIN(campaign->search_end, g_get_monotonic_time());
    return campaign_triage(campaign, error);
}
