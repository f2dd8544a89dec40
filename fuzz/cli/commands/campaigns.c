/* Joins a campaign to the command line and the reports. */
#include "fuzz/cli/commands/campaigns.h"

#include "fuzz/report/progress.h"
#include "fuzz/report/repro/check.h"
#include "fuzz/report/results.h"

/* Triage may take all the time there is, so repro.sh gets a little more. */
static const GTimeSpan SCRIPT_GRACE = 2 * G_TIME_SPAN_SECOND;

static bool save(const Campaign *campaign, Finding *finding, GError **error)
{
    const gint64 deadline =
        MIN(campaign->triage_deadline, NO_DEADLINE - SCRIPT_GRACE) + SCRIPT_GRACE;
    const bool waits = g_ptr_array_find(campaign->postponed, finding, NULL);
    if (!finding->unconfirmed)
        repro_make_and_check(campaign->prepared->target, finding,
                             summary_fails_on(campaign->summary, finding),
                             interrupted() || waits ? 0 : deadline);
    return results_save_finding(campaign->options.out, finding, error);
}

Campaign *command_campaign(const Options *options, Purpose purpose, const TargetOptions *target,
                           Summary *summary, gint64 started_at, GError **error)
{
    /* With these flags a job prints to the terminal itself, so there is no status line. */
    const bool quiet = purpose == PURPOSE_REPLAY && (options->verbose || options->pause);
    const CampaignOptions settings = {.purpose = purpose,
                                      .kinds = options->kinds,
                                      .seed = options->seed,
                                      .jobs = options->jobs,
                                      .max_memory = options->max_memory,
                                      .fail_fast = options->fail_fast,
                                      .out = options->out,
                                      .say = progress_say,
                                      .show_progress = quiet ? NULL : progress_update,
                                      .save = save,
                                      .signature = options->signature,
                                      .withdraw = results_withdraw_finding,
                                      .shrinks_config =
                                          !options->no_shrink_config &&
                                          (purpose == PURPOSE_SEARCH || purpose == PURPOSE_SHRINK)};
    if (purpose == PURPOSE_SEARCH || purpose == PURPOSE_RACE)
        results_revoke_pass(options->out);
    progress_blocked("preparing: reading the config, and waiting for nginx to start");
    Campaign *campaign = campaign_new(&settings, target, summary, started_at, error);
    progress_blocked(NULL);
    return campaign;
}

ExitStatus command_finish(const Options *options, bool ran, Summary *summary, gint64 started_at,
                          GError **error)
{
    progress_end();
    summary->interrupted = interrupted();
    summary->seconds = seconds_since(started_at);
    if (ran)
        return results_finish(options->out, options->format, summary, error);
    /* The error is the command's last word, but what was found before it is still shown. */
    if (summary->findings->len > 0) {
        summary_unjudged(summary, "the command ended early, with an error");
        results_finish(options->out, options->format, summary, NULL);
    }
    return EXIT_USAGE;
}
