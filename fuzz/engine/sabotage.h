/* The driver's side of `at=` and `failalloc`: steps that take effect during later ones. */
#pragma once

#include "fuzz/engine/runner.h"

typedef struct {
    bool waiting;  /* a `failalloc` is for the next step */
    guint fatal;   /* what is left of its count; 0 to list the allocations instead */
    bool counting; /* in the step under way */
} Starvation;

/* Whether the step's point, if it has one, is in this target. */
bool sabotage_allows(const Driver *driver, const Step *step);
/* Returns false, having done nothing, for a step that acts at once. */
bool sabotage_arm(Driver *driver, const Step *step);
/* These go around each other step, after the model has taken it and before it is judged. */
void sabotage_begin(Driver *driver, const Step *step);
void sabotage_end(Driver *driver, const Step *step, const State *before);
/* Takes back what has not struck. */
void sabotage_disarm(Driver *driver);
