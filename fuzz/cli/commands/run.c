/* ngxfuzz run: scripted sequences, then random ones until the time is up. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/search_targets.h"
#include "fuzz/search/fault_sites.h"
#include "fuzz/search/module_search.h"
#include "fuzz/search/recorded_search.h"
#include "fuzz/search/scheduler.h"

enum { DEFAULT_SECONDS = 30, SEED_TURNS = 2 };

typedef struct {
    Campaign *campaign;
    Scheduler *scheduler;
    SeedRuns *seed_runs;
    ModuleSearch *modules;    /* or NULL */
    RecordedSearch *recorded; /* or NULL */
} ScheduledSearch;

static void tell_scheduler(const ScheduledSearch *search, const Finished *finished)
{
    const Failure *fatal = run_result_fatal_failure(finished->result);
    /* A search with no time limit runs the same sequences on every machine. */
    if (search->campaign->seconds_left >= 0)
        scheduler_report_time(search->scheduler, finished->ticket, finished->seconds);
    if (fatal)
        scheduler_report_end(search->scheduler, finished->ticket, finished->sequence, fatal->step);
}

static void absorb(const Finished *finished, gpointer data)
{
    const ScheduledSearch *search = data;
    campaign_absorb(search->campaign, finished->sequence, finished->result);
    module_search_observe(search->modules, finished);
    tell_scheduler(search, finished);
}

static void submit_next(guint job, gpointer data)
{
    const ScheduledSearch *search = data;
    Campaign *campaign = search->campaign;
    if (recorded_search_submit(search->recorded, job) ||
        seed_runs_submit(search->seed_runs, job, SEED_TURNS) ||
        module_search_submit(search->modules, job))
        return;
    g_autoptr(Sequence) sequence = scheduler_next(search->scheduler, campaign->avoid);
    const Order order = {campaign->prepared, .trial.kind = TRIAL_SEARCH, .done = absorb,
                         .data = data, .ticket = scheduler_ticket(search->scheduler)};
    pool_submit_to(campaign->pool, job, &order, sequence);
}

static bool run_target(const Options *options, const TargetSearch *search, GError **error)
{
    Campaign *campaign = search->campaign;
    const PreparedTarget *prepared = campaign->prepared;
    search_announce(search, "");
    g_autoptr(Scheduler) scheduler =
        scheduler_new(prepared->target->surface, options->seed, fault_site_sequences(prepared));
    g_autoptr(ModuleSearch) modules = module_search_new(campaign);
    g_autoptr(RecordedSearch) recorded =
        search->recorded ? recorded_search_new(campaign, search->seeds) : NULL;
    return campaign_search(
        campaign, &search->limits, submit_next,
        &(ScheduledSearch){campaign, scheduler, search->seed_runs, modules, recorded}, error);
}

ExitStatus command_run(const Options *options, GError **error)
{
    return search_targets(options, DEFAULT_SECONDS, run_target, error);
}
