/* A standard libFuzzer target, for OSS-Fuzz and its like. It stops at the first new failure, and
 * libFuzzer then writes its usual crash file. libFuzzer skips flags with two dashes, so those name
 * the target; so does a file beside the program, with its name and ".json". Unless those name an
 * nginx, it takes the one that packaging/bundle.sh has put beside it. */
#include "fuzz/cli/parse.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/terminal.h"
#include "fuzz/search/guided/dictionary.h"
#include "fuzz/search/guided/guide.h"
#include "fuzz/search/guided/job.h"
#include "fuzz/search/triage.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Options *options;
static PreparedTarget *prepared;
static Runner *runner;

G_NORETURN static void refuse(const GError *error)
{
    terminal_complain(error->message);
    exit(EXIT_USAGE);
}

/* Confirms the failure as `replay` would. Nothing is shrunk, since libFuzzer's crash file holds the
 * input as it is. */
static bool is_confirmed(const Failure *failure, const char *text)
{
    g_autoptr(Finding) finding = finding_new(failure);
    finding->original = sequence_parse_lenient(text, strlen(text));
    finding->shrunk = sequence_copy(finding->original);
    g_autoptr(Triage) triage =
        triage_new(finding, &(TriageSettings){PURPOSE_REPLAY, NO_DEADLINE,
                                              .real_timing = prepared->real_timing});
    for (const TriageBatch *batch; (batch = triage_propose(triage, 1, g_get_monotonic_time()));)
        triage_report(triage, 0, trial_run(runner, &batch->trial, batch->sequences->pdata[0]));
    return !triage_doubt(triage);
}

static void judge(const char *text, const RunResult *result, Gain gain G_GNUC_UNUSED)
{
    const guint count = result->failure_count;
    g_autofree Failure *failures = g_memdup2(result->failures, count * sizeof(Failure));
    for (const Failure *failure = failures; count && failure < failures + count; failure++) {
        const KnownEntry *known = known_list_match(prepared->known, failure);
        if ((known && (known->provoked || !options->target->strict)) ||
            !is_confirmed(failure, text))
            continue;
        progress_say("FAIL %s: %s", failure->signature, failure->message);
        progress_say("DEDUP_TOKEN: %s", failure->signature);
        abort();
    }
}

static Options *read_options(char *const *arguments, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *beside = g_strconcat("--target=", self ? self : arguments[0], ".json", NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, arguments[0]);
    g_ptr_array_add(words, (gpointer) "run");
    /* A --target among the arguments comes later, and so wins. */
    if (g_file_test(strchr(beside, '=') + 1, G_FILE_TEST_EXISTS))
        g_ptr_array_add(words, beside);
    for (char *const *argument = arguments + 1; *argument; argument++) {
        if (g_str_has_prefix(*argument, "--"))
            g_ptr_array_add(words, *argument);
    }
    g_ptr_array_add(words, NULL);
    const Command *command = NULL;
    Options *parsed =
        options_parse((int)words->len - 1, (const char *const *)words->pdata, &command, error);
    g_autofree char *bundled = g_strconcat(self ? self : arguments[0], "_files/nginx", NULL);
    if (parsed && !parsed->target->nginx && g_file_test(bundled, G_FILE_TEST_EXISTS))
        parsed->target->nginx = g_canonicalize_filename(bundled, NULL);
    return parsed;
}

static void start(guint64 seed)
{
    g_autoptr(GError) error = NULL;
    prepared = prepared_target_new(options->target, options->kinds, &error);
    runner = prepared && prepared_target_calibrate(prepared, &error) ? runner_new(prepared, &error)
                                                                     : NULL;
    if (!runner)
        refuse(error);
    dictionary_add_modules(prepared->target);
    guide_start(&(GuideSettings){runner, shared_new(sizeof(Feedback)), shared_corpus_new(),
                                 .seed = seed, .after_run = judge});
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv)
{
    g_autoptr(GError) error = NULL;
    options = read_options(*argv, &error);
    if (!options)
        refuse(error);
    if (!g_strv_contains((const char *const *)*argv, "-help=1"))
        start(job_seed_flag(*argv, options->seed));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return guide_test(data, size);
}
