/* What a job means to try next, worked out from its runs: the leads that their comparisons give,
 * and each event after a sequence that has got further into a module. */
#pragma once

#include "fuzz/guided/shelf.h"

typedef struct Agenda Agenda;

/* The words of comparisons are added to the surface's dictionary. It lasts as long as the process.
 */
Agenda *agenda_new(Surface *surface, guint64 seed);

/* Call after every run. */
void agenda_learn(Agenda *agenda, const Sequence *sequence, const Feedback *feedback, Gain gain);
/* The best plan for a module; NULL if chance had better have this run. The caller frees it. */
Sequence *agenda_next_sequence(Agenda *agenda);
/* A request that nginx's own code suggests, or NULL. These are too many to get a run each. */
Step *agenda_next_request(Agenda *agenda);
