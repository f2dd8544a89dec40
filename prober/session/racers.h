/* Starts several steps from one barrier, each after its own offset, and observes what they did. */
#pragma once

#include "prober/session/session.h"

enum { RACER_LIMIT = 8 };

/* Times are nanoseconds on the real monotonic clock, as the agent's are. */
typedef struct {
    const Step *step;
    gint64 offset;     /* from the barrier */
    guint cues;        /* it starts sooner if a process passes a trap with an index below this */
    gint64 started_at; /* as it really came out */
    gint64 sent_at;    /* when its bytes or its signal had gone */
    gint64 ended_at;   /* only when they go one by one */
    int victim;        /* of a kill, or 0 */
    Who victim_kind;
} Racer;

/* Whether steps of this kind can be started without waiting for what comes of them. */
bool kind_can_race(StepKind kind);

/* `before` and `after` are the model's states. With `one_by_one` the offsets give only the order,
 * and each racer is left to finish before the next starts. */
bool session_race(Session *session, const State *before, const State *after, Racer *racers,
                  guint count, bool one_by_one, GError **error);
