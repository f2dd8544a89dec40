/* The order of a search's sequences: injected faults, scripted sequences, and random ones. Pure. */
#pragma once

#include "model/sequence.h"
#include "model/surface.h"

typedef struct Scheduler Scheduler;

/* It takes over `faults`, a queue of the Sequences that inject one. */
Scheduler *scheduler_new(const Surface *surface, guint64 seed, GQueue *faults);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* `avoid` is as in a Recipe. The caller frees the sequence. */
Sequence *scheduler_next(Scheduler *scheduler, const GPtrArray *avoid);
/* Names the sequence that it gave last. */
guint scheduler_ticket(const Scheduler *scheduler);

/* The sequence took so long. Until then, and without this, its likely cost counts, which is the
 * same in every search. */
void scheduler_report_time(Scheduler *scheduler, guint ticket, double seconds);
/* A fault ended the sequence at this step. If it was scripted, it gets a turn without that step. */
void scheduler_report_end(Scheduler *scheduler, guint ticket, const Sequence *sequence, guint step);
