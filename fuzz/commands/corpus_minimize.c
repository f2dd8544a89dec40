/* ngxfuzz corpus minimize: keeps few and simple sequences that reach all that the corpus reaches.
 */
#include "fuzz/commands/commands.h"

#include "fuzz/commands/inputs.h"
#include "fuzz/guided/crew.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/terminal.h"
#include "model/error.h"
#include "model/shrink.h"

#include <glib/gstdio.h>

typedef struct {
    const Input *input;
    guint8 *features; /* a bit each; NULL if it was not judged */
    bool pinned;      /* it stays, whatever it reaches */
    bool kept;
} Contender;

typedef struct {
    Shelf *shelf;
    Contender *contenders;
    guint count;
} Corpus;

static bool reaches(const Contender *contender, guint feature)
{
    return contender->features &&
           (contender->features[feature / CHAR_BIT] >> feature % CHAR_BIT & 1);
}

/* Whether it reaches a feature that just so many of the kept sequences reach. */
static bool has_feature_held_by(const Contender *contender, const int *holders, int count)
{
    for (guint feature = 0; feature < FEATURE_COUNT; feature++) {
        if (holders[feature] == count && reaches(contender, feature))
            return true;
    }
    return false;
}

static void set_kept(Contender *contender, int *holders, bool kept)
{
    contender->kept = kept;
    for (guint feature = 0; feature < FEATURE_COUNT; feature++)
        holders[feature] += reaches(contender, feature) * (kept ? 1 : -1);
}

static void measure(Hand *hand, gconstpointer data)
{
    const Corpus *corpus = data;
    for (guint index; (index = shelf_take_ticket(corpus->shelf, TICKET_CORPUS)) < corpus->count;) {
        const Input *input = corpus->contenders[index].input;
        if (input->target)
            continue;
        hand_await_permit(hand);
        hand->report->input = (int)index;
        hand_report(hand, "",
                    feedback_run(hand->feedback, hand->runner, TRIAL_SEARCH, input->sequence));
    }
}

static void take_report(Corpus *corpus, Campaign *campaign, const Hand *hand)
{
    const Judgement *judgement = &hand->report->judgement;
    Contender *contender = &corpus->contenders[hand->report->input];
    for (guint index = 0; index < judgement->failure_count; index++)
        contender->pinned |=
            !known_list_match(campaign->rig->known, judgement->failures[index].signature);
    if (judgement->error[0])
        return;
    campaign->summary->sequences++;
    contender->features = g_malloc0(FEATURE_COUNT / CHAR_BIT);
    for (guint feature = 0; feature < FEATURE_COUNT; feature++) {
        if (hand->feedback->features[feature])
            contender->features[feature / CHAR_BIT] |= (guint8)(1U << feature % CHAR_BIT);
    }
}

static bool measure_all(Corpus *corpus, Campaign *campaign, GError **error)
{
    g_autoptr(Crew) crew = crew_new(campaign->rig, campaign->summary->jobs, measure, corpus, error);
    if (!crew)
        return false;
    interrupts_catch();
    while (crew_living(crew) > 0 && !interrupted()) {
        while (crew_permit(crew))
            continue;
        campaign->summary->seconds = seconds_since(campaign->started_at);
        progress_update(campaign->summary, -1, "measuring");
        const Hand *hand = crew_collect(crew);
        if (hand)
            take_report(corpus, campaign, hand);
    }
    progress_end();
    return true;
}

/* The simplest first, each if it adds something. Then those go that later ones have made needless.
 */
static void choose(Corpus *corpus)
{
    g_autofree int *holders = g_new0(int, FEATURE_COUNT);
    for (guint index = 0; index < corpus->count; index++) {
        Contender *contender = &corpus->contenders[index];
        contender->pinned |= !contender->features;
        if (contender->pinned || has_feature_held_by(contender, holders, 0))
            set_kept(contender, holders, true);
    }
    for (guint index = corpus->count; index-- > 0;) {
        Contender *contender = &corpus->contenders[index];
        if (contender->kept && !contender->pinned && !has_feature_held_by(contender, holders, 1))
            set_kept(contender, holders, false);
    }
}

static bool drop_the_rest(const Corpus *corpus, GError **error)
{
    guint kept = 0;
    for (guint index = 0; index < corpus->count; index++) {
        const Contender *contender = &corpus->contenders[index];
        kept += contender->kept;
        if (!contender->kept && g_unlink(contender->input->path) != 0)
            return fail_errno(error, "cannot remove %s", contender->input->path);
    }
    g_autofree char *line = g_strdup_printf("kept %u of %u sequences\n", kept, corpus->count);
    return terminal_print(line, error);
}

/* A regression test guards a bug that is mended, and an `expect` a reply: no edge shows either. */
static bool is_a_test(const Input *input)
{
    bool expects = false;
    for (guint index = 0; index < sequence_length(input->sequence); index++) {
        const Request *request = sequence_step(input->sequence, index)->request;
        expects |= request && request->expect;
    }
    return expects || g_regex_match_simple("(^|/)\\w+-[0-9a-f]{12}\\.seq$", input->path, 0, 0);
}

static int by_simplicity(gconstpointer first, gconstpointer second)
{
    return sequence_compare((*(Input *const *)first)->sequence,
                            (*(Input *const *)second)->sequence);
}

static ExitStatus minimize(Corpus *corpus, Campaign *campaign, GError **error)
{
    if (!measure_all(corpus, campaign, error))
        return EXIT_USAGE;
    if (interrupted() || campaign->summary->sequences == 0) {
        progress_say("%s, so all are kept",
                     interrupted() ? "interrupted" : "no sequence could be judged on this target");
        return EXIT_UNJUDGED;
    }
    choose(corpus);
    return drop_the_rest(corpus, error) ? EXIT_CLEAN : EXIT_USAGE;
}

ExitStatus command_corpus_minimize(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) inputs = inputs_read(options, error);
    if (inputs && inputs->len == 0)
        fail(error, ERROR_INPUT, "%s has no *.seq file", options->paths[0]);
    if (!inputs || inputs->len == 0)
        return EXIT_USAGE;
    g_autoptr(Summary) summary = summary_new("corpus minimize");
    g_autoptr(Campaign) campaign = campaign_new(options, options->target, summary, start, error);
    if (!campaign)
        return EXIT_USAGE;

    g_ptr_array_sort(inputs, by_simplicity);
    g_autoptr(Shelf) shelf = shelf_new();
    g_autofree Contender *contenders = g_new0(Contender, inputs->len);
    for (guint index = 0; index < inputs->len; index++) {
        const Input *input = g_ptr_array_index(inputs, index);
        if (!input->target && !input_fits(input, campaign, error))
            return EXIT_USAGE;
        contenders[index] = (Contender){input, .pinned = is_a_test(input)};
    }
    const ExitStatus status = minimize(&(Corpus){shelf, contenders, inputs->len}, campaign, error);
    for (guint index = 0; index < inputs->len; index++)
        g_free(contenders[index].features);
    return status;
}
