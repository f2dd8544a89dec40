/* The order of a search's sequences: the survey's strikes, the tour, and random ones. */
#pragma once

#include "fuzz/engine/rig.h"

typedef struct Itinerary Itinerary;

/* With `failalloc` or `crashpoints` this runs the survey. */
Itinerary *itinerary_new(const Rig *rig, guint64 seed);
void itinerary_free(Itinerary *itinerary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Itinerary, itinerary_free)

/* `avoid` is as in a Recipe. The caller frees the sequence. */
Sequence *itinerary_next(Itinerary *itinerary, const GPtrArray *avoid);
