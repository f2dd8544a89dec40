/* Starts libFuzzer in a job, with the flags that let it live beside the engine. */
#include "fuzz/search/guided/job.h"

#include "fuzz/search/guided/guide.h"
#include "model/error.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *pattern;
    const char *instead;
} refused_flags[] = {
    {"^-(jobs|workers|fork)=(?!0$)", "use --jobs"},
    {"^-(merge|set_cover_merge)=(?!0$)", "use `ngxfuzz corpus minimize`"},
    {"^-(minimize|cleanse)_crash=(?!0$)", "use `ngxfuzz shrink`"},
};

static const char *const default_flags[] = {"ngxfuzz", "-max_len=65536", "-mutate_depth=2",
                                            "-entropic_scale_per_exec_time=1", NULL};

/* These come last, so they override the user's. libFuzzer's timer, thread and handlers would be
 * forked into each sandbox, where they would watch nothing. The oracles judge hangs, memory and
 * crashes. */
static const char *const fixed_flags[] = {
    "-timeout=0",
    "-rss_limit_mb=0",
    "-detect_leaks=0",
    "-report_slow_units=1000000000",
    "-handle_segv=0",
    "-handle_bus=0",
    "-handle_abrt=0",
    "-handle_ill=0",
    "-handle_fpe=0",
    "-handle_int=0",
    "-handle_term=0",
    "-handle_xfsz=0",
    "-handle_usr1=0",
    "-handle_usr2=0",
    NULL,
};

static Job *own_job;
static JobChoice *own_choice;

bool job_can_run(GStrv flags, GError **error)
{
    if (!LLVMFuzzerRunDriver)
        return fail(error, ERROR_UNAVAILABLE,
                    "this ngxfuzz was built without libFuzzer; install it (Debian: libclang-rt-dev "
                    "and g++), remove the folder build/, and run ./build.sh again");
    for (GStrv flag = flags; *flag; flag++) {
        for (gsize index = 0; index < G_N_ELEMENTS(refused_flags); index++) {
            if (g_regex_match_simple(refused_flags[index].pattern, *flag, 0, 0))
                return fail(error, ERROR_INPUT, "libFuzzer's %s does not work here; %s", *flag,
                            refused_flags[index].instead);
        }
    }
    return true;
}

guint64 job_seed_flag(char *const *flags, guint64 otherwise)
{
    guint64 seed = 0;
    for (; *flags; flags++) {
        if (g_str_has_prefix(*flags, "-seed="))
            seed = g_ascii_strtoull(*flags + strlen("-seed="), NULL, 10);
    }
    return seed ? seed : otherwise;
}

bool job_message_matters(GStrv flags, bool verbose, const char *line)
{
    bool asked = verbose;
    for (GStrv flag = flags; *flag; flag++)
        asked |= g_regex_match_simple("^-(help|verbosity|print_\\w+)=[1-9]", *flag, 0, 0);
    if (strstr(line, "Failed to find function \"__sanitizer_"))
        return false;
    return asked || strstr(line, "WARNING") || strstr(line, "ERROR") ||
           g_str_has_prefix(line, "ParseDictionaryFile");
}

static void answer(const char *text, const RunResult *result, Gain gain)
{
    own_choice->gain = gain;
    g_strlcpy(own_choice->text, text, sizeof own_choice->text);
    job_yield(own_job, result);
}

/* Each job needs a seed of its own, even where -seed gives one. To libFuzzer, 0 means any. */
static char **fuzzer_arguments(GStrv flags, guint64 seed)
{
    GPtrArray *arguments = g_ptr_array_new();
    const char *const *const lists[] = {default_flags, (const char *const *)flags, fixed_flags};
    for (gsize list = 0; list < G_N_ELEMENTS(lists); list++)
        for (const char *const *flag = lists[list]; *flag; flag++)
            g_ptr_array_add(arguments, g_strdup(*flag));
    g_ptr_array_add(arguments, g_strdup_printf("-seed=%u", (guint)(seed % G_MAXINT) + 1));
    g_ptr_array_add(arguments, NULL);
    return (char **)g_ptr_array_free(arguments, false);
}

void job_fuzz(Job *job, Runner *runner, const GuidedJobs *jobs)
{
    const guint number = job_number(job);
    const guint64 seed = hash_mix(hash_mix(0, jobs->seed), number);
    own_job = job;
    own_choice = &jobs->choices[number];
    dup2(jobs->messages, STDERR_FILENO);
    guide_start(&(GuideSettings){runner, &jobs->feedbacks[number], jobs->shared_corpus, number,
                                 seed, answer});
    while (!own_choice->skips_inputs &&
           (own_choice->input = shared_corpus_take_ticket(jobs->shared_corpus, TICKET_CORPUS)) <
               jobs->inputs->len)
        guide_preload(g_ptr_array_index(jobs->inputs, own_choice->input));
    own_choice->input = jobs->inputs->len;
    char **arguments = fuzzer_arguments(jobs->flags, seed);
    int count = (int)g_strv_length(arguments);
    exit(LLVMFuzzerRunDriver(&count, &arguments, guide_test));
}
