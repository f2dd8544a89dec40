/* The order of steps, and the simpler steps that one step may shrink to. */
#pragma once

#include "model/kinds.h"

/* Negative if `first` is simpler; 0 only if both print the same. */
int step_compare(const Step *first, const Step *second);
/* Whether `part` is `whole` with some keys, or none, left out. */
bool step_is_part_of(const Step *part, const Step *whole);

/* An aspect is one side of a step that can be made simpler: the kind, all keys at once, or one
 * argument. */
enum { ASPECT_COUNT = 2 + ARG_COUNT };

/* Steps that are simpler than `step` in one aspect, the boldest first. */
GPtrArray *simpler_steps(const Step *step, guint aspect);
