/* ngxfuzz shrink: prints or writes the smallest sequence that fails in the same way. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/exec/aside.h"
#include "fuzz/exec/fault_injection.h"
#include "fuzz/report/finding_folder.h"
#include "fuzz/report/ownership.h"
#include "fuzz/report/progress.h"
#include "fuzz/search/replay_plan.h"
#include "model/error.h"
#include "model/signature.h"
#include "prober/host/files.h"
#include "prober/target/needs.h"

#include <math.h>

/* How long to wait for the first failure, if there is no --time. */
enum { FIRST_FAILURE_SECONDS = 120 };

/* How well a failure answers the command. One below CHOICE_NEW is shrunk only when no better one
 * has shown in all the runs, since a steady known leak must not hide a rare crash. */
typedef enum { CHOICE_NONE, CHOICE_KNOWN, CHOICE_OTHER, CHOICE_NEW } Choice;

typedef struct {
    const Options *options;
    const Input *input;
    Campaign *campaign;
    Finding *finding; /* the best so far, or NULL */
    Choice choice;    /* of that */
    guint runs;
    char *doubt; /* why "does not fail" cannot be said, or NULL */
} FailureSearch;

static Choice choice_of(const FailureSearch *search, const Failure *failure)
{
    const char *own = search->input->facts->signature;
    if (search->options->signature)
        return campaign_seeks(search->campaign, failure) ? CHOICE_NEW : CHOICE_NONE;
    if (own && failure_matches(failure, own))
        return CHOICE_NEW;
    if (!search->campaign->summary->strict &&
        known_list_match(search->campaign->prepared->known, failure))
        return CHOICE_KNOWN;
    return own ? CHOICE_OTHER : CHOICE_NEW;
}

/* Among equals, a crash goes first. */
static void choose_failure(FailureSearch *search, const Sequence *sequence, const RunResult *result)
{
    for (guint index = 0; index < result->failure_count; index++) {
        const Failure *failure = &result->failures[index];
        const Choice choice = choice_of(search, failure);
        if (choice == CHOICE_NONE || choice < search->choice ||
            (choice == search->choice && failure->nature != NATURE_CRASH))
            continue;
        g_autoptr(Sequence) named = sequence_name_allocations(sequence, result);
        g_clear_pointer(&search->finding, finding_free);
        Failure own = *failure;
        g_autoptr(Sequence) steps = failure_sequence(result, &own, named);
        search->finding = campaign_finding(search->campaign, steps, &own);
        search->choice = choice;
    }
}

/* The file's rate is that of its own signature, and says nothing of another. */
static const Facts *rated_facts(const FailureSearch *search)
{
    static const Facts none = {0};
    const Facts *facts = search->input->facts;
    const char *sought = search->options->signature;
    return facts->signature && (!sought || g_str_equal(sought, facts->signature)) ? facts : &none;
}

static guint runs_wanted(const FailureSearch *search)
{
    const Facts *facts = rated_facts(search);
    return search->options->repeat
               ? search->options->repeat
               : MAX(runs_to_see(0, 0), runs_to_see(facts->reproduced, facts->attempts));
}

/* Replays the file until it fails. The time counts from the end of the first run. */
static void look_for_failure(FailureSearch *search)
{
    Campaign *campaign = search->campaign;
    const Input *input = search->input;
    const double seconds = search->options->seconds;
    ReplayPlan *plan =
        replay_plan_new(input->sequence, rated_facts(search), campaign->prepared->catalog,
                        runs_wanted(search), search->options->signature);
    gint64 until = NO_DEADLINE;
    for (const Sequence *sequence; (sequence = replay_plan_next(plan, campaign->summary)) &&
                                   search->choice < CHOICE_NEW && g_get_monotonic_time() < until;) {
        const RunResult *result =
            campaign_run(campaign, (Order){.trial.kind = TRIAL_REPLAY}, sequence, "replaying");
        if (!result)
            break;
        if (search->runs++ == 0)
            until = g_get_monotonic_time() +
                    (gint64)((seconds > 0 ? seconds : FIRST_FAILURE_SECONDS) * G_USEC_PER_SEC);
        choose_failure(search, sequence, result);
        replay_plan_report(plan, result);
    }
    if (seconds > 0)
        campaign->triage_deadline = until;
    char *lack = target_lacks(campaign->prepared->target, input->sequence, input->facts);
    search->doubt = lack ? lack : g_strdup(replay_plan_doubt(plan));
    replay_plan_free(plan);
}

static double percent_up(double chance)
{
    return MAX(ceil(100 * chance), 1);
}

static ExitStatus say_no_failure(const FailureSearch *search)
{
    const char *path = search->input->path;
    const char *how = search->options->signature ? " with that signature" : "";
    const GPtrArray *unjudged = search->campaign->summary->unjudged;
    const char *doubt = search->doubt ? search->doubt : unjudged->len ? unjudged->pdata[0] : NULL;
    if (search->doubt || (doubt && search->options->signature)) {
        progress_say("%s could not be judged, so there is nothing to shrink: %s. It did not fail%s "
                     "in %u run%s; --time and --repeat set how long it is tried",
                     path, doubt, how, search->runs, search->runs == 1 ? "" : "s");
        return EXIT_UNJUDGED;
    }
    const guint runs = MIN(runs_wanted(search), search->runs);
    progress_say("%s does not fail%s in %u runs, so there is nothing to shrink. A failure that "
                 "shows 1 time in 10 is found in that many with %.0f%% confidence; --repeat asks "
                 "for more",
                 path, how, runs, 100 - percent_up(miss_chance(0, 0, runs)));
    return EXIT_CLEAN;
}

static void say_result(const Input *input, const Finding *finding)
{
    progress_say("%s: shrunk from %u steps to %u%s", finding->failure.signature,
                 sequence_length(input->sequence), sequence_length(finding->shrunk),
                 finding->cut_short ? " so far" : "");
    if (finding->reproduced < finding->attempts)
        progress_say("it is flaky: reproduced %u of %u times", finding->reproduced,
                     finding->attempts);
    if (finding->cut_short)
        progress_say("%s, so the result may not be minimal; shrink it again to go on%s",
                     interrupted() ? "interrupted" : "the time ran out",
                     interrupted() ? "" : ", with a longer --time");
    else if (finding->tries > 0)
        progress_say(
            "no simpler sequence failed in %u tries each, which find one that fails 1 time "
            "in 10 with %.0f%% confidence",
            finding->tries, 100 - percent_up(miss_chance(0, 0, finding->tries)));
}

/* The header holds a later `shrink` to the same bug, and tells `replay` how often to run it. */
static bool write_sequence(const Options *options, const Input *input, Finding *finding,
                           GError **error)
{
    const Facts *given = input->facts;
    const Facts facts = {.reproduced = finding->reproduced,
                         .attempts = finding->attempts,
                         .options = input->home ? given->options : NULL,
                         .needs = given->needs};
    const bool headed = given->signature || facts.options || options->signature ||
                        finding->cut_short || facts.reproduced < facts.attempts;
    finding->shrunk->target = g_strdup(input->target);
    g_autofree char *text =
        headed ? finding_sequence_text(finding, finding->shrunk, NULL, &facts, input->target)
               : sequence_print(finding->shrunk);
    return output_text(options, text, error);
}

static bool write_config(const FailureSearch *search, GError **error)
{
    const char *output = search->options->output;
    if (!output || !g_file_test(output, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autofree char *path = g_strconcat(output, ".conf", NULL);
    if (path_is_taken(path) && !file_has_mark(path, SMALL_CONFIG_MARK)) {
        progress_say("warning: the config is not shrunk, since that would replace %s, which "
                     "ngxfuzz did not write; give -o another name",
                     path);
        return true;
    }
    const bool shrunk = campaign_shrink_config(search->campaign, search->finding);
    progress_end();
    if (!shrunk)
        return true;
    progress_say("the smallest config that shows it is %s", path);
    return file_write(path, search->finding->small_config, -1, error);
}

static ExitStatus shrink_finding(const FailureSearch *search, GError **error)
{
    Campaign *campaign = search->campaign;
    Finding *finding = search->finding;
    const char *doubt = campaign_confirm(campaign, finding);
    progress_end();
    if (search->input->facts->signature && search->choice < CHOICE_NEW)
        progress_say("warning: the file's own %s did not show in %u runs",
                     search->input->facts->signature, search->runs);
    for (const GList *link = campaign->untriaged.head; link; link = link->next)
        progress_say("%s showed too", ((const Finding *)link->data)->failure.signature);
    say_result(search->input, finding);
    if (doubt)
        progress_say("warning: this is no finding, as %s", doubt);
    if (!write_sequence(search->options, search->input, finding, error) ||
        (!doubt && !write_config(search, error)))
        return EXIT_USAGE;
    if (finding->known && !campaign->summary->strict)
        return EXIT_CLEAN;
    return doubt ? EXIT_UNJUDGED : EXIT_FINDING;
}

ExitStatus command_shrink(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) inputs = inputs_read(options, options->paths, error);
    if (inputs && inputs->len != 1)
        fail(error, ERROR_INPUT, "shrink takes one sequence, and %s has %u", options->paths[0],
             inputs->len);
    if (!inputs || inputs->len != 1)
        return EXIT_USAGE;
    const Input *input = g_ptr_array_index(inputs, 0);
    g_autoptr(Summary) summary = summary_new("shrink");
    g_autoptr(Campaign) campaign =
        input_campaign(input, options, PURPOSE_SHRINK, summary, start, error);
    if (!campaign || !input_fits(input, campaign, error))
        return EXIT_USAGE;

    FailureSearch search = {options, input, .campaign = campaign};
    look_for_failure(&search);
    progress_end();
    const ExitStatus status =
        search.finding ? shrink_finding(&search, error) : say_no_failure(&search);
    g_clear_pointer(&search.finding, finding_free);
    g_free(search.doubt);
    return status;
}
