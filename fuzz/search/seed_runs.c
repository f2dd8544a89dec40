/* Orders for the variants of seeds, and their results. */
#include "fuzz/search/seed_runs.h"

#include "fuzz/search/seed_search.h"

struct SeedRuns {
    Campaign *campaign;
    const GPtrArray *files;
    SeedSearch *search; /* NULL with no seeds */
    guint turn;
};

SeedRuns *seed_runs_new(Campaign *campaign, const GPtrArray *seeds, const GPtrArray *files)
{
    SeedRuns *runs = g_new(SeedRuns, 1);
    *runs = (SeedRuns){campaign, .files = files};
    if (seeds->len > 0)
        runs->search =
            seed_search_new(campaign->prepared->target->surface, seeds, campaign->options.seed);
    return runs;
}

void seed_runs_free(SeedRuns *runs)
{
    g_clear_pointer(&runs->search, seed_search_free);
    g_free(runs);
}

static void take_variant(const Finished *finished, gpointer data)
{
    const SeedRuns *runs = data;
    const RunResult *result = finished->result;
    ReplayedFile *file = runs->files->pdata[finished->ticket];
    campaign_absorb(runs->campaign, finished->sequence, result);
    file->seconds += finished->seconds;
    run_result_list_signatures(result, file->signatures);
}

static void take_whole(const Finished *finished, gpointer data)
{
    const RunResult *result = finished->result;
    ReplayedFile *file = ((const SeedRuns *)data)->files->pdata[finished->ticket];
    take_variant(finished, data);
    g_clear_pointer(&file->note, g_free);
    file->judged = true;
    if (result->error[0] && result->failure_count == 0)
        replayed_file_unjudged(file, result->error);
}

bool seed_runs_submit(SeedRuns *runs, guint job, guint turns)
{
    if (!runs->search || (!seed_search_is_opening(runs->search) && ++runs->turn % turns != 0))
        return false;
    const SeedVariant variant = seed_search_next(runs->search);
    g_autoptr(Sequence) sequence = variant.sequence;
    const Order order = {runs->campaign->prepared, .trial.kind = TRIAL_SEARCH,
                         .done = variant.whole ? take_whole : take_variant, .data = runs,
                         .ticket = variant.seed};
    pool_submit_to(runs->campaign->pool, job, &order, sequence);
    return true;
}
