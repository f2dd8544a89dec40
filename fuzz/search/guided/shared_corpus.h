/* What the jobs of a campaign share: which features any has reached, and the sequences that did.
 * Running a sequence costs a boot of nginx, so no job runs another's entries again. */
#pragma once

#include "fuzz/search/guided/feedback.h"

typedef struct SharedCorpus SharedCorpus;

/* What a run was the first to reach. */
typedef struct {
    guint edges;           /* in nginx and its modules */
    guint module_features; /* edges and matched bytes in modules */
    guint features;        /* of every kind */
    guint phases;          /* edges of modules, each in a phase where it had not run */
} Gain;

typedef struct {
    guint author;  /* a job's number */
    bool favoured; /* it reached new code, and no failure ended it early */
    guint feature_count;
    guint text_length;
    guint32 features[]; /* those that it was the first to reach; its text follows */
} Entry;

/* The kinds of work that jobs divide among themselves. */
typedef enum { TICKET_CORPUS, TICKET_STARTER, TICKET_COUNT } Ticket;

/* Processes that are forked after this see the same one. */
SharedCorpus *shared_corpus_new(void);
void shared_corpus_free(SharedCorpus *shared_corpus);

/* Marks the run's features, and keeps the text if any of them is new. */
Gain shared_corpus_offer(SharedCorpus *shared_corpus, guint author, const Feedback *feedback,
                         const char *text);
/* NULL if there is no such entry yet. */
const Entry *shared_corpus_entry(const SharedCorpus *shared_corpus, guint index);
const char *entry_text(const Entry *entry);
/* Counts from 0, across all jobs. */
guint shared_corpus_take_ticket(SharedCorpus *shared_corpus, Ticket ticket);

/* The bugs to steer away from, as Recipe has them. They only grow. */
void shared_corpus_set_bugs(SharedCorpus *shared_corpus, const GPtrArray *bugs);
/* Appends those that `bugs` does not have yet. */
void shared_corpus_get_bugs(const SharedCorpus *shared_corpus, GPtrArray *bugs);
