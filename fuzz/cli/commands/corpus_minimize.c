/* ngxfuzz corpus minimize: keeps a few simple sequences that reach all that the corpus does. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/terminal.h"
#include "fuzz/search/guided/cover.h"
#include "fuzz/search/guided/feedback.h"
#include "model/error.h"
#include "model/shrink.h"

#include <glib/gstdio.h>

typedef struct {
    const char *folder;
    Campaign *campaign;
    const GPtrArray *inputs; /* of Input, the simplest first */
    GArray *entries;         /* of CoverEntry, one for each */
    Feedback *feedbacks;     /* one for each job */
} Corpus;

static CoverEntry *entry_at(const Corpus *corpus, guint index)
{
    return &g_array_index(corpus->entries, CoverEntry, index);
}

static const RunResult *measure(Job *job, Runner *runner, const Sequence *sequence, gpointer corpus)
{
    return feedback_run(&((Corpus *)corpus)->feedbacks[job_number(job)], runner, sequence);
}

static void take_result(const Finished *finished, gpointer data)
{
    const Corpus *corpus = data;
    Campaign *campaign = corpus->campaign;
    CoverEntry *entry = entry_at(corpus, finished->ticket);
    const Feedback *feedback = &corpus->feedbacks[finished->job];
    const RunResult *result = finished->result;
    bool fails = false;
    for (guint index = 0; index < result->failure_count; index++)
        fails |= campaign->summary->strict ||
                 !known_list_match(campaign->prepared->known, &result->failures[index]);
    campaign->summary->sequences += !result->error[0];
    /* Even a known failure can end a run before its later steps are measured. */
    if (fails || result->error[0] || feedback->cut_short)
        cover_entry_set_aside(entry);
    else
        cover_entry_note_run(entry, feedback->features, FEATURE_COUNT);
}

/* Runs once each sequence that needs it, and returns whether there was any. */
static bool run_round(Corpus *corpus)
{
    Campaign *campaign = corpus->campaign;
    Pool *pool = campaign->pool;
    Order order = {campaign->prepared, .task = measure, .done = take_result, .data = corpus};
    bool ran = false;
    for (; order.ticket < corpus->inputs->len && !interrupted(); order.ticket++) {
        if (!cover_entry_needs_run(entry_at(corpus, order.ticket)))
            continue;
        pool_submit(pool, &order, ((Input *)corpus->inputs->pdata[order.ticket])->sequence);
        ran = true;
        while (pool_busy(pool) == pool_size(pool) && !interrupted())
            campaign_wait(campaign, "measuring");
    }
    while (pool_busy(pool) > 0 && !interrupted())
        campaign_wait(campaign, "measuring");
    return ran;
}

/* Equal sequences are neighbours, since the inputs are sorted. */
static bool is_a_repeat(const GPtrArray *inputs, guint index)
{
    return index > 0 && sequence_compare(((const Input *)inputs->pdata[index - 1])->sequence,
                                         ((const Input *)inputs->pdata[index])->sequence) == 0;
}

static bool make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_mkdir_with_parents(parent, 0777) == 0 || fail_errno(error, "cannot make %s", parent);
}

/* Each run has a new folder, so that no file replaces one that was dropped earlier. No command
 * reads below a name that starts with a dot. */
static bool move_aside(const char *corpus, const GPtrArray *paths, GError **error)
{
    g_autofree char *aside = g_build_filename(corpus, ".dropped", "XXXXXX", NULL);
    if (!make_parent(aside, error))
        return false;
    if (!g_mkdtemp_full(aside, 0777))
        return fail_errno(error, "cannot make %s", aside);
    progress_say("dropped sequences go to %s", aside);
    g_autofree char *folder = g_canonicalize_filename(corpus, NULL);
    for (guint index = 0; index < paths->len; index++) {
        const char *path = paths->pdata[index];
        g_autofree char *whole = g_canonicalize_filename(path, NULL);
        g_autofree char *place = g_build_filename(aside, whole + strlen(folder), NULL);
        if (!make_parent(place, error))
            return false;
        if (g_rename(path, place) != 0)
            return fail_errno(error, "cannot move %s to %s", path, place);
    }
    return true;
}

static bool drop_the_rest(const Corpus *corpus, GError **error)
{
    const GPtrArray *inputs = corpus->inputs;
    g_autoptr(GPtrArray) dropped = g_ptr_array_new();
    guint unmeasured = 0;
    for (guint index = 0; index < inputs->len; index++) {
        const CoverEntry *entry = entry_at(corpus, index);
        if (entry->kept)
            continue;
        /* States and replies alone are too coarse to show that one does all that another does. */
        const bool reached_an_edge =
            entry->feature_count > 0 && entry->features[0] < FEATURES_MATCHES;
        if (reached_an_edge || is_a_repeat(inputs, index))
            g_ptr_array_add(dropped, ((Input *)inputs->pdata[index])->path);
        else
            unmeasured++;
    }
    if (unmeasured > 0)
        progress_say("warning: no edge was measured for %u of the sequences, so they are kept; "
                     "build with CFLAGS=\"$(ngxfuzz cflags)\" to measure edges",
                     unmeasured);
    if (dropped->len > 0 && !move_aside(corpus->folder, dropped, error))
        return false;
    g_autofree char *line =
        g_strdup_printf("kept %u of %u sequences\n", inputs->len - dropped->len, inputs->len);
    return terminal_print(line, error);
}

/* A regression test guards a bug that is mended, and an `expect` a reply: no edge shows either. */
static bool is_a_test(const Input *input)
{
    return input->facts->signature || sequence_has_expect(input->sequence) ||
           g_regex_match_simple("(^|/)\\w+-[0-9a-f]{12}\\.seq$", input->path, 0, 0);
}

static int by_simplicity(gconstpointer first, gconstpointer second)
{
    return sequence_compare((*(Input *const *)first)->sequence,
                            (*(Input *const *)second)->sequence);
}

/* The rounds end, since each runs some sequence, and none runs more than COVER_RUNS times. */
static ExitStatus minimize(Corpus *corpus, GError **error)
{
    const gsize size = pool_size(corpus->campaign->pool) * sizeof(Feedback);
    corpus->feedbacks = shared_new(size);
    while (run_round(corpus))
        cover_choose(corpus->entries, FEATURE_COUNT);
    shared_free(corpus->feedbacks, size);
    progress_end();
    if (interrupted() || corpus->campaign->summary->sequences == 0) {
        progress_say("%s, so all are kept",
                     interrupted() ? "interrupted" : "no sequence could be judged on this target");
        return EXIT_UNJUDGED;
    }
    return drop_the_rest(corpus, error) ? EXIT_CLEAN : EXIT_USAGE;
}

ExitStatus command_corpus_minimize(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) inputs = inputs_read(options, options->paths, error);
    if (inputs && inputs->len == 0)
        fail(error, ERROR_INPUT, "%s has no *.seq file", options->paths[0]);
    if (!inputs || inputs->len == 0)
        return EXIT_USAGE;
    g_autoptr(Summary) summary = summary_new("corpus minimize");
    g_autoptr(Campaign) campaign =
        command_campaign(options, PURPOSE_REPLAY, options->target, summary, start, error);
    if (!campaign)
        return EXIT_USAGE;

    g_ptr_array_sort(inputs, by_simplicity);
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(CoverEntry));
    g_array_set_clear_func(entries, (GDestroyNotify)cover_entry_clear);
    for (guint index = 0; index < inputs->len; index++) {
        const Input *input = g_ptr_array_index(inputs, index);
        CoverEntry entry = {.pinned = is_a_test(input)};
        if (input->target)
            cover_entry_set_aside(&entry);
        else if (!input_fits(input, campaign, error))
            return EXIT_USAGE;
        g_array_append_val(entries, entry);
    }
    return minimize(&(Corpus){options->paths[0], campaign, inputs, entries, NULL}, error);
}
