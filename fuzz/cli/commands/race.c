/* ngxfuzz race: batches of trials until the time is up, and then the table. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/race_table.h"
#include "fuzz/report/results.h"
#include "fuzz/search/race/race_triage.h"
#include "model/error.h"

enum {
    DEFAULT_SECONDS = 30,
    /* Batches are short, since the first hit is triaged only when its batch has ended. */
    BATCH_US = 400000,
    HOPELESS_TRIALS = 1000,
    FAILED_BATCH_LIMIT = 5,
};

typedef struct {
    const Options *options;
    Campaign *campaign;
    const Race *race;
    RaceStats *stats;
    RaceTriage triage;
    gint64 deadline; /* or NO_DEADLINE */
    guint64 most_trials;
    guint failed_batches; /* in a row */
} RaceSearch;

static bool wants_more(const RaceSearch *search)
{
    const RaceStats *stats = search->stats;
    return !campaign_is_cut_short(search->campaign) && stats->trials < search->most_trials &&
           (stats->trials == 0 || g_get_monotonic_time() < search->deadline) &&
           (stats->windows > 0 || stats->trials < HOPELESS_TRIALS) &&
           search->failed_batches < FAILED_BATCH_LIMIT;
}

static const RunResult *race_in_job(Job *job G_GNUC_UNUSED, Runner *runner,
                                    const Sequence *none G_GNUC_UNUSED, gpointer data)
{
    const RaceSearch *search = data;
    return race_batch_run(runner, search->race, search->stats);
}

static bool run_batch(RaceSearch *search, GError **error)
{
    Campaign *campaign = search->campaign;
    RaceStats *stats = search->stats;
    const guint64 trials = stats->trials;
    const bool had_hit = stats->hits > 0;
    const bool fresh = race_triage_wants_fresh(&search->triage);
    stats->next =
        (BatchLimits){.most_trials = fresh ? 1 : search->most_trials - trials,
                      .deadline = MIN(g_get_monotonic_time() + BATCH_US, search->deadline),
                      .impatient = campaign->summary->findings->len > 0 && !fresh};
    const RunResult *result =
        campaign_run(campaign, (Order){.task = race_in_job, .data = search}, NULL, NULL);
    if (!result)
        return true;
    search->failed_batches = stats->trials == trials ? search->failed_batches + 1 : 0;
    if (stats->trials == 0 && result->failure_count == 0)
        return fail(error, ERROR_INPUT, "%s: %s", search->race->path, result->error);
    if (stats->hits > 0 && !had_hit)
        progress_say("first hit in trial %" G_GUINT64_FORMAT, stats->first_hit);
    if (!race_triage_absorb(&search->triage, result, stats->next.most_trials == 1, error))
        return false;
    campaign->summary->sequences = stats->trials;
    if (search->deadline != NO_DEADLINE)
        campaign->seconds_left = MAX(-seconds_since(search->deadline), 0);
    return true;
}

static char *name_points(const Race *race, Duty duty)
{
    GString *names = g_string_new(NULL);
    for (guint index = 0; index < race->points->len; index++) {
        const RacePoint *point = g_ptr_array_index(race->points, index);
        if (point->duty == duty)
            g_string_append_printf(names, "%s%s", names->len ? " or " : "", point->text);
    }
    return g_string_free(names, false);
}

static void explain(const RaceSearch *search)
{
    Campaign *campaign = search->campaign;
    const RaceStats *stats = search->stats;
    g_autofree char *openers = name_points(search->race, DUTY_OPEN);
    if (stats->windows == 0)
        campaign_note(campaign,
                      "the window never opened: no racer brought nginx to %s, with the process, "
                      "occurrence and condition asked for",
                      openers);
    for (guint part = 0; part < search->race->parts; part++) {
        g_autofree char *names = name_points(search->race, DUTY_FIRST_PART + part);
        if (stats->triggered[part] == 0)
            campaign_note(campaign, "no racer brought about the trigger %s", names);
    }
    if (stats->hits > 0)
        campaign_note(campaign, "the first hit came in trial %" G_GUINT64_FORMAT, stats->first_hit);
    else if (stats->nearest_miss)
        campaign_note(campaign, "no trial hit; the nearest was %" G_GINT64_FORMAT " ns %s",
                      ABS(stats->nearest_miss), stats->nearest_miss < 0 ? "early" : "late");
    if (stats->unlocked)
        campaign_note(campaign,
                      "the master freed a zone's lock for a dead worker %" G_GUINT64_FORMAT
                      " times",
                      stats->unlocked);
    race_triage_finish(&search->triage);
}

static bool write_tables(const RaceSearch *search, GError **error)
{
    const Options *options = search->options;
    RaceTotals *totals = &search->campaign->summary->race;
    g_autoptr(GArray) rows = race_table_rows(search->stats->samples, search->stats->trials);
    g_autofree char *text = race_table_text(rows);
    g_autofree char *csv = race_table_csv(rows);
    g_autofree char *csv_path = g_build_filename(options->out, "race.csv", NULL);
    g_autofree char *svg_path = g_build_filename(options->out, "race.svg", NULL);
    const RaceStats *stats = search->stats;
    *totals = (RaceTotals){true, stats->trials, stats->windows, stats->hits, race_table_svg(rows)};
    if (!file_write(csv_path, csv, -1, error) || !file_write(svg_path, totals->svg, -1, error))
        return false;
    const bool wanted = options->output || (options->format == FORMAT_TEXT && totals->windows > 0);
    return !wanted || output_text(options, text, error);
}

static bool run_search(RaceSearch *search, GError **error)
{
    const Options *options = search->options;
    const double seconds = options->seconds > 0 ? options->seconds
                           : options->sequences ? 0
                                                : DEFAULT_SECONDS;
    search->deadline = campaign_limit_time(search->campaign, g_get_monotonic_time(), seconds);
    search->most_trials =
        options->sequences ? MIN(options->sequences, RACE_TRIAL_LIMIT) : RACE_TRIAL_LIMIT;
    aim_init(&search->stats->aim, search->race, options->seed);

    bool good = true;
    while (good && wants_more(search))
        good = run_batch(search, error);
    /* Where luck did not do it, `at=` can still show what a hit would do. */
    good = good && (search->stats->windows == 0 || race_triage_replay(&search->triage, error));
    progress_end();
    search->campaign->summary->sequences = search->stats->trials;
    explain(search);
    return good && write_tables(search, error);
}

static bool race_fits(Race *race, Campaign *campaign, GError **error)
{
    g_autoptr(Sequence) steps = race_sequence(race, 0, NULL);
    const Input input = {.path = race->path, .sequence = steps, .facts = &(Facts){0}};
    return race_resolve(race, campaign->prepared->catalog, error) &&
           input_fits(&input, campaign, error);
}

ExitStatus command_race(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(Race) race = race_read(options->paths[0], error);
    g_autoptr(Summary) summary = summary_new("race");
    g_autoptr(Campaign) campaign =
        race ? command_campaign(options, PURPOSE_RACE, options->target, summary, start, error)
             : NULL;
    if (!campaign || !race_fits(race, campaign, error) || !results_prepare(options->out, error) ||
        !results_may_write(options->out, "race.csv", error) ||
        !results_may_write(options->out, "race.svg", error))
        return EXIT_USAGE;
    progress_say("racing on %s, seed %" G_GUINT64_FORMAT, summary->target, options->seed);

    RaceStats *stats = shared_new(sizeof(RaceStats));
    g_autoptr(GHashTable) doubts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    RaceSearch search = {options, campaign, race, stats,
                         .triage = {campaign, race, stats, .doubts = doubts}};
    const bool searched = run_search(&search, error);
    shared_free(stats, sizeof(RaceStats));
    return command_finish(options, searched, summary, start, error);
}
