/* ngxfuzz fuzz: libFuzzer in each job, while this process triages failures and saves the corpus. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/fuzz_history.h"
#include "fuzz/cli/commands/fuzz_inputs.h"
#include "fuzz/cli/commands/search_targets.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/results.h"
#include "fuzz/search/guided/dictionary.h"
#include "fuzz/search/guided/job.h"
#include "fuzz/search/guided/lines.h"
#include "model/error.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SEED_TURNS = 4 };
/* The most of a campaign's limits that goes to open findings, and to those and the saved corpus. */
static const double HISTORY_SHARE = 0.25;
static const double CORPUS_SHARE = 0.5;

typedef struct {
    const Options *options;
    const TargetSearch *search;
    Campaign *campaign;
    const char *corpus; /* the folder of this target's */
    FuzzInputs *inputs;
    HistoryKeeper *keeper;
    GuidedJobs jobs;
    bool gave_up;  /* a libFuzzer ended with an error, which it does only for its flags */
    guint64 begun; /* sequences */
    guint64 edges;
    guint64 kept;
    off_t relayed;      /* bytes of the jobs' messages */
    char *last_message; /* of libFuzzer's, that mattered */
    GError *error;      /* in saving a sequence or the history */
} Fuzzing;

/* The messages are in a file, since a job would stall on a full pipe while triage goes on. Each
 * job says the same of a bad flag. */
static void relay_messages(Fuzzing *fuzzing)
{
    char text[1 << 16];
    for (ssize_t length;
         (length = pread(fuzzing->jobs.messages, text, sizeof text, fuzzing->relayed)) > 0;) {
        const char *end = memchr(text, '\n', (size_t)length);
        if (!end && length < (ssize_t)sizeof text)
            return;
        g_autofree char *line = g_strndup(text, (gsize)(end ? end - text : length));
        fuzzing->relayed += end ? end - text + 1 : length;
        if (job_message_matters(fuzzing->jobs.flags, fuzzing->options->verbose, line) &&
            g_strcmp0(line, fuzzing->last_message) != 0) {
            progress_say("libFuzzer: %s", line);
            g_free(fuzzing->last_message);
            fuzzing->last_message = g_steal_pointer(&line);
        }
    }
}

static void take_result(const Finished *finished, gpointer data)
{
    Fuzzing *fuzzing = data;
    Campaign *campaign = fuzzing->campaign;
    relay_messages(fuzzing);
    if (finished->ended) {
        fuzzing->jobs.choices[finished->job].ended = true;
        if (WIFSIGNALED(finished->status))
            campaign_note(campaign, "job %u ended early, by signal %d", finished->job,
                          WTERMSIG(finished->status));
        else
            fuzzing->gave_up |= finished->status != 0;
        return;
    }
    const JobChoice *choice = &fuzzing->jobs.choices[finished->job];
    g_autoptr(Sequence) sequence = sequence_parse_lenient(choice->text, strlen(choice->text));
    const bool judged = campaign_absorb(campaign, sequence, finished->result);
    fuzzing->edges += choice->gain.edges;
    campaign_cover(campaign, choice->gain.edges);
    const bool saved = fuzz_inputs_count_run(fuzzing->inputs, choice->input);
    if (judged && choice->gain.features && !saved && !fuzzing->error)
        fuzzing->kept +=
            corpus_save(campaign->prepared->target, fuzzing->corpus, sequence, &fuzzing->error);
}

static const RunResult *fuzz_in_job(Job *job, Runner *runner, const Sequence *none G_GNUC_UNUSED,
                                    gpointer fuzzing)
{
    job_fuzz(job, runner, &((Fuzzing *)fuzzing)->jobs);
}

/* A corpus that is longer than the campaign must leave time for mutation, unless none is wanted. */
static bool corpus_had_its_share(const Fuzzing *fuzzing)
{
    const SearchLimits *limits = &fuzzing->search->limits;
    return !g_strv_contains((const char *const *)fuzzing->jobs.flags, "-runs=0") &&
           ((limits->seconds > 0 &&
             seconds_since(limits->start) > CORPUS_SHARE * limits->seconds) ||
            (limits->sequences &&
             (double)fuzzing->begun >= CORPUS_SHARE * (double)limits->sequences));
}

static void allow_one_run(guint job, gpointer data)
{
    Fuzzing *fuzzing = data;
    Campaign *campaign = fuzzing->campaign;
    const Order order = {campaign->prepared, .task = fuzz_in_job, .done = take_result,
                         .data = fuzzing};
    shared_corpus_set_bugs(fuzzing->jobs.shared_corpus, campaign->avoid);
    if (fuzzing->error || !history_keeper_record(fuzzing->keeper, &fuzzing->error) ||
        fuzzing->jobs.choices[job].ended)
        return;
    fuzzing->jobs.choices[job].skips_inputs = corpus_had_its_share(fuzzing);
    fuzzing->begun++;
    if (!seed_runs_submit(fuzzing->search->seed_runs, job, SEED_TURNS))
        pool_submit_to(campaign->pool, job, &order, NULL);
}

static bool run_jobs(Fuzzing *fuzzing, GError **error)
{
    Campaign *campaign = fuzzing->campaign;
    const SearchLimits *limits = &fuzzing->search->limits;
    if (fuzzing->jobs.messages < 0 || fcntl(fuzzing->jobs.messages, F_SETFL, O_APPEND) != 0)
        return fail_errno(error, "cannot start a job");
    const guint64 earlier = campaign->summary->sequences;
    const SearchLimits share = {limits->start, HISTORY_SHARE * limits->seconds,
                                (guint64)ceil(HISTORY_SHARE * (double)limits->sequences)};
    campaign_limit_time(campaign, limits->start, limits->seconds);
    if (!history_keeper_recheck(fuzzing->keeper, &share, error) ||
        !campaign_triage(campaign, error))
        return false;
    fuzzing->begun = campaign->summary->sequences - earlier;
    SearchLimits rest = *limits;
    rest.sequences -= MIN(rest.sequences, fuzzing->begun);
    if ((rest.sequences || !limits->sequences) &&
        !campaign_search(campaign, &rest, allow_one_run, fuzzing, error))
        return false;
    if (fuzzing->error) {
        g_propagate_error(error, g_steal_pointer(&fuzzing->error));
        return false;
    }
    return !fuzzing->gave_up || summary_status(campaign->summary) == EXIT_FINDING ||
           fail(error, ERROR_INPUT, "libFuzzer gave up: %s",
                fuzzing->last_message ? fuzzing->last_message : "--verbose shows why");
}

static void note_coverage(const Fuzzing *fuzzing)
{
    Campaign *campaign = fuzzing->campaign;
    const CoveredObjects *objects = &fuzzing->jobs.feedbacks[0].gathered.objects;
    guint64 total = 0;
    bool counted = objects->count > 0;
    for (guint index = 0; index < objects->count; index++) {
        total += objects->entries[index].guard_count;
        counted &= objects->entries[index].guard_count > 0;
    }
    campaign_note(campaign, "%" G_GUINT64_FORMAT " sequences were added to %s", fuzzing->kept,
                  fuzzing->corpus);
    if (counted)
        campaign_note(campaign, "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " edges were reached",
                      fuzzing->edges, total);
    else if (fuzzing->edges)
        campaign_note(campaign,
                      "%" G_GUINT64_FORMAT " edges were reached; to see the lines, export CC=clang "
                      "before `ngxfuzz cflags`",
                      fuzzing->edges);
    else if (campaign->summary->sequences + campaign->unjudged > 0)
        campaign_note(campaign, "nothing is instrumented, so only states and replies guided the "
                                "search; build with CFLAGS=\"$(ngxfuzz cflags)\" to add edges");
    g_autoptr(GError) error = NULL;
    g_autofree char *lines = NULL;
    if (results_may_write(fuzzing->options->out, "coverage", &error))
        lines =
            lines_report(fuzzing->jobs.feedbacks, pool_size(campaign->pool), fuzzing->options->out);
    else
        campaign_note(campaign, "there is no line coverage: %s", error->message);
    if (lines)
        campaign_note(campaign, "%s", lines);
}

static bool prepare_corpus(const char *folder, GError **error)
{
    if (g_file_test(folder, G_FILE_TEST_IS_REGULAR))
        return fail(error, ERROR_INPUT,
                    "%s is a file, and the corpus is a folder; `ngxfuzz replay` runs a file",
                    folder);
    return (g_mkdir_with_parents(folder, 0777) == 0 && access(folder, W_OK | X_OK) == 0) ||
           fail_errno(error, "cannot write the corpus folder %s", folder);
}

/* Each of several targets has a corpus of its own, inside the one that was named. */
static bool fuzz_target(const Options *options, const TargetSearch *search, GError **error)
{
    Campaign *campaign = search->campaign;
    const guint jobs = pool_size(campaign->pool);
    g_autofree char *corpus = g_build_filename(options->paths[0], search->name, NULL);
    if (!prepare_corpus(corpus, error))
        return false;
    g_auto(HistoryKeeper) keeper = history_keeper_open(campaign, corpus);
    g_autoptr(FuzzInputs) inputs =
        fuzz_inputs_read(search, corpus, options->paths + 1, history_resume(keeper.history), error);
    if (!inputs)
        return false;
    dictionary_add_modules(campaign->prepared->target);
    g_autofree char *origin =
        g_strdup_printf(" from %u saved sequences", fuzz_inputs_sequences(inputs)->len);
    search_announce(search, origin);

    Fuzzing fuzzing = {options, search, campaign, corpus, inputs, .keeper = &keeper};
    fuzzing.jobs = (GuidedJobs){.flags = options->fuzzer_flags,
                                .seed = options->seed,
                                .shared_corpus = shared_corpus_new(),
                                .inputs = fuzz_inputs_sequences(inputs),
                                .feedbacks = shared_new(jobs * sizeof(Feedback)),
                                .choices = shared_new(jobs * sizeof(JobChoice)),
                                .messages = memfd_create("libFuzzer", MFD_CLOEXEC)};
    const bool ran = run_jobs(&fuzzing, error);
    if (ran)
        note_coverage(&fuzzing);
    close(fuzzing.jobs.messages);
    shared_corpus_free(fuzzing.jobs.shared_corpus);
    shared_free(fuzzing.jobs.feedbacks, jobs * sizeof(Feedback));
    shared_free(fuzzing.jobs.choices, jobs * sizeof(JobChoice));
    g_free(fuzzing.last_message);
    g_clear_error(&fuzzing.error);
    return ran && history_keeper_close(&keeper, fuzz_inputs_report(inputs, campaign), error);
}

ExitStatus command_fuzz(const Options *given, GError **error)
{
    Options options = *given;
    if (!given->seed_given)
        options.seed = job_seed_flag(given->fuzzer_flags, given->seed);
    if (!job_can_run(options.fuzzer_flags, error) || !prepare_corpus(options.paths[0], error))
        return EXIT_USAGE;
    return search_targets(&options, 0, fuzz_target, error);
}
