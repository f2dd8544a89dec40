/* What a job means to try next, worked out from its runs: the substitutions that their comparisons
 * give, and each event after a sequence that has got further into a module. */
#pragma once

#include "fuzz/search/guided/shared_corpus.h"

typedef struct WorkQueue WorkQueue;

/* The queue adds the words of comparisons to the surface, and lasts as long as the process. */
WorkQueue *work_queue_new(Surface *surface, guint64 seed);

/* Call after every run. */
void work_queue_learn(WorkQueue *work_queue, const Sequence *sequence, const Feedback *feedback,
                      Gain gain);
/* The best plan for a module, or NULL to leave this run to random mutation. The caller frees it. */
Sequence *work_queue_next_sequence(WorkQueue *work_queue);
/* A request that nginx's own code suggests, or NULL. There are too many for each to get a run of
 * its own. The caller frees it. */
Step *work_queue_next_request(WorkQueue *work_queue);
