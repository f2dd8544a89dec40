/* ngxfuzz run: the tour, then random sequences until the time is up. */
#include "fuzz/commands/commands.h"

#include "fuzz/engine/campaign.h"
#include "fuzz/engine/sabotage.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/results.h"
#include "model/generate.h"

enum {
    DEFAULT_SECONDS = 30,
    /* When nothing can be judged, going on would only fill the time. */
    UNJUDGED_LIMIT = 20,
};
/* The share of the time that trials under way at its end may still take. */
#define OVERRUN 0.5

typedef struct {
    Campaign *campaign;
    double seconds; /* to search; 0 with only --sequences */
    gint64 started_at;
    double triaging; /* seconds */
    guint64 submitted;
    guint toured;
    bool tour_over;
    GQueue *walk; /* of Sequence: for failalloc and crashpoints, which take every other turn */
} Search;

static double seconds_left(const Search *search)
{
    return search->seconds - (seconds_since(search->started_at) - search->triaging);
}

static bool wants_more(const Search *search)
{
    const Campaign *campaign = search->campaign;
    const Options *options = campaign->options;
    return !interrupted() && (!options->sequences || search->submitted < options->sequences) &&
           (search->seconds == 0 || seconds_left(search) > 0 || search->submitted == 0) &&
           !(options->fail_fast && campaign_has_failed(campaign)) &&
           (campaign->summary->sequences > 0 || campaign->unjudged < UNJUDGED_LIMIT);
}

/* Every third is random even during the tour, so that a long tour holds nothing back. */
static Sequence *next_sequence(Search *search)
{
    const Campaign *campaign = search->campaign;
    const Surface *surface = campaign->rig->target->surface;
    const guint64 number = search->submitted++;
    if (number % 2 == 0 && !g_queue_is_empty(search->walk))
        return g_queue_pop_head(search->walk);
    if (!search->tour_over && (number < 8 || number % 3 != 2)) {
        Sequence *sequence = generate_tour(surface, search->toured++);
        if (sequence)
            return sequence;
        search->tour_over = true;
    }
    const Recipe recipe = {.seed = hash_mix(campaign->options->seed, number),
                           .avoid = campaign->avoid};
    return generate_sequence(surface, &recipe);
}

static bool triage(Search *search, GError **error)
{
    Campaign *campaign = search->campaign;
    const gint64 start = g_get_monotonic_time();
    if (search->seconds > 0)
        campaign->triage_deadline =
            search->started_at + (gint64)(2 * search->seconds * G_USEC_PER_SEC);
    const bool saved = campaign_triage(campaign, error);
    search->triaging = MIN(search->triaging + seconds_since(start), search->seconds * OVERRUN);
    return saved;
}

static bool run_search(Search *search, GError **error)
{
    Campaign *campaign = search->campaign;
    Pool *pool = campaign->pool;
    const Trial trial = {.kind = TRIAL_SEARCH};
    for (;;) {
        while (wants_more(search) && pool_busy(pool) < pool_size(pool)) {
            g_autoptr(Sequence) sequence = next_sequence(search);
            pool_submit(pool, &trial, sequence, 0);
        }
        if (search->seconds > 0)
            campaign->seconds_left = MAX(seconds_left(search), 0);
        const bool overdue = search->seconds > 0 && campaign->summary->sequences > 0 &&
                             seconds_left(search) < -search->seconds * OVERRUN;
        if (interrupted() || overdue ||
            (campaign->options->fail_fast && campaign_has_failed(campaign)))
            pool_abandon(pool);

        Finished finished;
        if (campaign_collect(campaign, NULL, &finished)) {
            campaign_absorb(campaign, finished.sequence, finished.judgement);
            sequence_free(finished.sequence);
        }
        if (!g_queue_is_empty(campaign->untriaged) && !triage(search, error))
            return false;
        if (pool_busy(pool) == 0 && !wants_more(search))
            return true;
    }
}

ExitStatus command_run(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(Summary) summary = summary_new("run");
    g_autoptr(Campaign) campaign = campaign_new(options, options->target, summary, start, error);
    if (!campaign || !results_prepare(options->out, error))
        return EXIT_USAGE;
    interrupts_catch();
    progress_say("fuzzing %s (%s %s), seed %" G_GUINT64_FORMAT ", %u job%s", summary->target,
                 campaign->rig->target->binary.product, summary->nginx, options->seed,
                 summary->jobs, summary->jobs == 1 ? "" : "s");

    Search search = {campaign, options->seconds, .started_at = g_get_monotonic_time()};
    if (options->seconds == 0 && options->sequences == 0)
        search.seconds = DEFAULT_SECONDS;
    search.walk = survey_walk(campaign->rig);
    const bool searched = run_search(&search, error);
    g_queue_free_full(search.walk, (GDestroyNotify)sequence_free);
    progress_end();
    if (!searched)
        return EXIT_USAGE;
    summary->interrupted = interrupted();
    summary->seconds = seconds_since(start);
    return results_finish(options, summary, error);
}
