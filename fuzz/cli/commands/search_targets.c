/* Groups the seeds by their targets, and shares out the limits. */
#include "fuzz/cli/commands/search_targets.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/report/phrases.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/results.h"
#include "model/error.h"
#include "prober/target/needs.h"

#include <string.h>

/* With no limit given, each of many targets gets at least this long. */
enum { USUAL_TARGET_SECONDS = 2 };
static const double LATE_SHARE = 0.05;

/* The seeds of one target. */
typedef struct {
    GPtrArray *inputs; /* of Input */
    GPtrArray *files;  /* of the summary's ReplayedFile, one for each of those */
} SeedGroup;

typedef struct {
    const Options *options;
    TargetSearcher searcher;
    double seconds;
    Summary *summary;
    gint64 started_at;
    gint64 searching_since; /* when the first target was ready, or 0 */
    guint64 covered;        /* in the targets so far */
    GArray *groups;         /* of SeedGroup */
    double shared_out;      /* seconds given to the targets so far */
    bool cut_short;
} Searches;

static void group_clear(gpointer data)
{
    SeedGroup *group = data;
    g_ptr_array_unref(group->inputs);
    g_ptr_array_unref(group->files);
}

static void add_group(GArray *groups)
{
    g_array_append_vals(groups, &(SeedGroup){g_ptr_array_new(), g_ptr_array_new()}, 1);
}

static GArray *group_by_target(const GPtrArray *inputs, Summary *summary)
{
    GArray *groups = g_array_new(false, false, sizeof(SeedGroup));
    g_array_set_clear_func(groups, group_clear);
    for (guint index = 0; index < inputs->len; index++) {
        Input *input = inputs->pdata[index];
        guint number = 0;
        while (
            number < groups->len &&
            !inputs_share_target(g_array_index(groups, SeedGroup, number).inputs->pdata[0], input))
            number++;
        if (number == groups->len)
            add_group(groups);
        ReplayedFile *file = replayed_file_add(summary->seeds, input->path);
        replayed_file_unjudged(file, "the search ended before it had run as it is");
        g_ptr_array_add(g_array_index(groups, SeedGroup, number).inputs, input);
        g_ptr_array_add(g_array_index(groups, SeedGroup, number).files, file);
    }
    if (groups->len == 0)
        add_group(groups);
    return groups;
}

static void leave_out(Summary *summary, ReplayedFile *file, const char *reason)
{
    g_autofree char *path = phrase_path(file->path);
    g_clear_pointer(&file->note, g_free);
    replayed_file_unjudged(file, reason);
    summary_unjudged(summary, "the seed %s was left out: %s", path, reason);
}

/* Drops the others from the group. One stale seed does not stop the search from the rest, but a
 * lone one that does not fit is a usage error. */
static GPtrArray *fitting_seeds(const SeedGroup *group, Campaign *campaign, GError **error)
{
    g_autoptr(GPtrArray) seeds = g_ptr_array_new();
    for (guint index = 0; index < group->inputs->len; index++) {
        const Input *input = group->inputs->pdata[index];
        g_autoptr(GError) misfit = NULL;
        g_autofree char *lacks =
            target_lacks(campaign->prepared->target, input->sequence, input->facts);
        if (lacks)
            campaign_note(campaign, "%s: %s", input->path, lacks);
        if (input_fits(input, campaign, campaign->summary->seeds->len == 1 ? error : &misfit))
            g_ptr_array_add(seeds, input->sequence);
        else if (misfit)
            leave_out(campaign->summary, g_ptr_array_remove_index(group->files, seeds->len),
                      misfit->message);
        else
            return NULL;
    }
    return g_steal_pointer(&seeds);
}

/* By a relative path or the options' own text, so that it is the same in every clone. */
static char *name_of(const Input *input)
{
    g_autofree char *target = input->target ? phrase_path(input->target)
                                            : g_strdup(input->home ? input->facts->options : "");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, target, -1);
    return g_strdup_printf("target-%.12s", hash);
}

void search_announce(const TargetSearch *search, const char *origin)
{
    const Campaign *campaign = search->campaign;
    const Target *target = campaign->prepared->target;
    const guint jobs = pool_size(campaign->pool);
    progress_say(
        "fuzzing %s with %s (%s %s)%s, seed %" G_GUINT64_FORMAT ", %u job%s", target->binary.path,
        target->embedded ? "the embedded config" : target->options->conf, target->binary.product,
        target->binary.version, origin, campaign->options.seed, jobs, jobs == 1 ? "" : "s");
}

static double seconds_left(const Searches *searches)
{
    return searches->seconds -
           (searches->searching_since ? seconds_since(searches->searching_since) : 0);
}

/* The limit that has been reached, or NULL. One slow sequence near the end must not leave the last
 * targets unjudged, so each may still run its first a little late. */
static const char *limit_reached(const Searches *searches)
{
    const Options *options = searches->options;
    if (options->seconds > 0 && seconds_left(searches) <= -LATE_SHARE * options->seconds)
        return "--time ended before its target was searched";
    if (options->sequences && searches->summary->sequences >= options->sequences)
        return "--sequences ended before its target was searched";
    return NULL;
}

/* What a target costs beyond its share: its preparation, and the sequence under way at the end. */
static double overhead_of(const Searches *searches, guint done)
{
    return done == 0
               ? seconds_since(searches->started_at)
               : MAX(searches->seconds - seconds_left(searches) - searches->shared_out, 0) / done;
}

/* An equal share of what is left. */
static SearchLimits limits_of(const Searches *searches, guint number)
{
    const Options *options = searches->options;
    const guint left = searches->groups->len - number;
    const double spare = seconds_left(searches) - (left - 1) * overhead_of(searches, number);
    const double least = options->seconds > 0 ? G_MINDOUBLE : USUAL_TARGET_SECONDS;
    return (SearchLimits){
        g_get_monotonic_time(), searches->seconds > 0 ? MAX(spare / left, least) : 0,
        options->sequences ? MAX((options->sequences - searches->summary->sequences) / left, 1)
                           : 0};
}

static bool any_names(const GPtrArray *files, const char *signature)
{
    for (guint index = 0; index < files->len; index++) {
        if (g_ptr_array_find_with_equal_func(((ReplayedFile *)files->pdata[index])->signatures,
                                             signature, g_str_equal, NULL))
            return true;
    }
    return false;
}

/* What other sequences found in a seed's own target goes by that seed's name too. */
static void name_findings(const SeedGroup *group, const Summary *summary, guint first)
{
    for (guint index = first; index < summary->findings->len && group->files->len > 0; index++) {
        const char *signature =
            ((const Finding *)summary->findings->pdata[index])->failure.signature;
        if (!any_names(group->files, signature))
            g_ptr_array_add(((ReplayedFile *)group->files->pdata[0])->signatures,
                            g_strdup(signature));
    }
}

/* The tests of a suite have the same listeners and locations over and over. */
static void label_reaches(const Campaign *campaign, const Input *leader)
{
    g_autofree char *path = phrase_path(leader->path);
    g_autoptr(GHashTable) labelled = g_hash_table_new(NULL, NULL);
    for (gsize kind = 0; kind < G_N_ELEMENTS(campaign->reaches); kind++) {
        for (guint index = 0; index < campaign->reaches[kind]->len; index++) {
            Reach *reach = campaign->reaches[kind]->pdata[index];
            if (!g_hash_table_add(labelled, reach))
                continue;
            g_autofree char *name = reach->name;
            reach->name = g_strdup_printf("%s (%s)", name, path);
        }
    }
}

static bool search_group(Searches *searches, guint number, GError **error)
{
    const Options *options = searches->options;
    const SeedGroup *group = &g_array_index(searches->groups, SeedGroup, number);
    Summary *summary = searches->summary;
    const bool several = searches->groups->len > 1;
    const Input *leader = group->inputs->len > 0 ? group->inputs->pdata[0] : &(Input){0};
    const char *limit = limit_reached(searches);
    g_autoptr(GError) stale = NULL;
    g_autoptr(Campaign) campaign =
        limit ? NULL
              : input_campaign(leader, options, PURPOSE_SEARCH, summary, searches->started_at,
                               several ? &stale : error);
    for (guint index = 0; (limit || stale) && index < group->files->len; index++)
        leave_out(summary, group->files->pdata[index], stale ? stale->message : limit);
    if (!campaign)
        return limit || stale;
    g_autoptr(GPtrArray) seeds = fitting_seeds(group, campaign, error);
    if (!seeds || (!several && !results_prepare(options->out, error)))
        return false;

    g_autofree char *name = several ? name_of(leader) : NULL;
    g_autoptr(SeedRuns) runs = seed_runs_new(campaign, seeds, group->files);
    const TargetSearch search = {campaign,        seeds, runs, name, limits_of(searches, number),
                                 leader->recorded};
    const guint found = summary->findings->len;
    if (!searches->searching_since)
        searches->searching_since = search.limits.start;
    campaign->covered = searches->covered;
    searches->shared_out += search.limits.seconds;
    if (several)
        label_reaches(campaign, leader);
    const bool ran = searches->searcher(options, &search, error);
    searches->covered = campaign->covered;
    searches->cut_short = campaign_is_cut_short(campaign);
    if (several)
        name_findings(group, summary, found);
    return ran;
}

static bool search_groups(Searches *searches, GError **error)
{
    const Options *options = searches->options;
    const guint count = searches->groups->len;
    if (count > 1 && searches->seconds == 0 && options->sequences == 0)
        return fail(error, ERROR_INPUT,
                    "the seeds name %u targets; give --time or --sequences to share among them",
                    count);
    if (count > 1 && !results_prepare(options->out, error))
        return false;
    for (guint number = 0; number < count && !searches->cut_short && !interrupted(); number++) {
        if (!search_group(searches, number, error))
            return false;
    }
    if (count > 1 && searches->summary->target) {
        g_autofree char *first = searches->summary->target;
        searches->summary->target = g_strdup_printf("%s, the first of %u targets", first, count);
    }
    summary_drop_dismissed(searches->summary, searches->summary->seeds);
    return true;
}

ExitStatus search_targets(const Options *options, double usual_seconds, TargetSearcher searcher,
                          GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) inputs =
        options->seeds ? inputs_read(options, options->seeds, error) : g_ptr_array_new();
    if (!inputs)
        return EXIT_USAGE;
    if (options->seeds && inputs->len == 0) {
        fail(error, ERROR_INPUT, "--seeds: %s has no *.seq file", options->seeds[0]);
        return EXIT_USAGE;
    }
    g_autoptr(Summary) summary = summary_new(options->command);
    g_autoptr(GArray) groups = group_by_target(inputs, summary);
    const double seconds =
        options->seconds > 0 || options->sequences ? options->seconds : usual_seconds;
    Searches searches = {options, searcher, seconds, summary, start, .groups = groups};
    return command_finish(options, search_groups(&searches, error), summary, start, error);
}
