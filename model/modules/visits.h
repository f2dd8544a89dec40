/* Fixed sequences for routes of which nothing is known yet. */
#pragma once

#include "model/modules/vocabulary.h"
#include "model/sequence.h"

/* Asks each route in several ways, with the vocabulary's requests from `*next` on, which it moves
 * past them; then reloads. */
Sequence *visit_routes(const Surface *surface, const Vocabulary *vocabulary, guint *next);
/* Gives the likeliest names each of the vocabulary's values, at the first few routes; then reloads.
 */
Sequence *try_values(const Surface *surface, const Vocabulary *vocabulary);
/* Aborts, reloads and kills across the requests of the first `count` routes. */
Sequence *disturb_routes(const Surface *surface, guint count);
/* Fails a few allocations in turn: of each route's request if `number` is even, and else of a
 * reload. Higher numbers fail later ones. NULL if the surface has no `failalloc`. */
Sequence *fail_allocations(const Surface *surface, guint number);
