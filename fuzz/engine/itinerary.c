/* Takes turns between the sources of sequences. */
#include "fuzz/engine/itinerary.h"

#include "fuzz/engine/survey.h"
#include "model/generate.h"
#include "model/thrift.h"

enum {
    /* After so many, every third is random, so that a long tour holds nothing back. */
    HEAD_START = 8,
    /* Where the config is slow to read, a short search has time for little but the tour. */
    THRIFTY_HEAD_START = 24,
};

struct Itinerary {
    const Surface *surface;
    guint64 seed;
    guint64 given;
    guint toured;
    bool tour_over;
    GQueue *thrifty; /* of Sequence: the tour, where the config is slow to read; else NULL */
    GQueue *walk;    /* of Sequence: the survey's, which take every other turn */
};

Itinerary *itinerary_new(const Rig *rig, guint64 seed)
{
    const Surface *surface = rig->target->surface;
    Itinerary *itinerary = g_new(Itinerary, 1);
    *itinerary = (Itinerary){surface, seed, .thrifty = surface->slow ? thrifty_tour(surface) : NULL,
                             .walk = survey_walk(rig)};
    return itinerary;
}

void itinerary_free(Itinerary *itinerary)
{
    if (itinerary->thrifty)
        g_queue_free_full(itinerary->thrifty, (GDestroyNotify)sequence_free);
    g_queue_free_full(itinerary->walk, (GDestroyNotify)sequence_free);
    g_free(itinerary);
}

Sequence *itinerary_next(Itinerary *itinerary, const GPtrArray *avoid)
{
    const guint64 number = itinerary->given++;
    const guint head_start = itinerary->thrifty ? THRIFTY_HEAD_START : HEAD_START;
    if (number % 2 == 0 && !g_queue_is_empty(itinerary->walk))
        return g_queue_pop_head(itinerary->walk);
    if (!itinerary->tour_over && (number < head_start || number % 3 != 2)) {
        Sequence *sequence = itinerary->thrifty
                                 ? g_queue_pop_head(itinerary->thrifty)
                                 : generate_tour(itinerary->surface, itinerary->toured++);
        if (sequence)
            return sequence;
        itinerary->tour_over = true;
    }
    const Recipe recipe = {.seed = hash_mix(itinerary->seed, number), .avoid = avoid};
    return generate_sequence(itinerary->surface, &recipe);
}
