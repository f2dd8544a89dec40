/* One job of `ngxfuzz fuzz`: its share of the saved corpus, and then libFuzzer. */
#pragma once

#include "fuzz/search/guided/corpus.h"
#include "fuzz/search/guided/shared_corpus.h"
#include "fuzz/search/job_pool.h"

/* Which sequence a job chose to run. Plain data in shared memory. */
typedef struct {
    bool ended;        /* its libFuzzer has exited */
    bool skips_inputs; /* it is to leave the rest of the inputs, and start libFuzzer */
    Gain gain;
    guint input; /* its place among the inputs; past the last for one of the job's own */
    char text[4 * INPUT_BYTE_LIMIT];
} JobChoice;

typedef struct {
    GStrv flags; /* the user's, for libFuzzer */
    guint64 seed;
    SharedCorpus *shared_corpus;
    const GPtrArray *inputs; /* of Sequence */
    Feedback *feedbacks;     /* these two have an entry for each job */
    JobChoice *choices;
    int messages; /* takes the jobs' standard error */
} GuidedJobs;

/* Refuses the libFuzzer flags that cannot work here, and a build without libFuzzer. */
bool job_can_run(GStrv flags, GError **error);
/* The value of libFuzzer's -seed, or `otherwise` if that is missing or 0. */
guint64 job_seed_flag(char *const *flags, guint64 otherwise);
/* For a JobTask. It runs one sequence for each order, and ends the job when libFuzzer ends. */
G_NORETURN void job_fuzz(Job *job, Runner *runner, const GuidedJobs *jobs);
/* Whether a line of libFuzzer's is one that the user should see. */
bool job_message_matters(GStrv flags, bool verbose, const char *line);
