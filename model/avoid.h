/* Steers sequences away from bugs that are already found. */
#pragma once

#include "model/random.h"
#include "model/sequence.h"

/* Picks one step of each bug to leave out, or now and then none at all. Each bug is its shrunk
 * steps as text, a line each; `bugs` may be NULL. */
Sequence *avoid_choose(const GPtrArray *bugs, Random *random);
/* Whether `step` would do what one of the `avoided` steps does. */
bool avoid_matches(const Sequence *avoided, const Step *step);
