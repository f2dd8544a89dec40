/* Seeded swarm generation, and the mutations that a coverage-guided fuzzer applies. */
#pragma once

#include "model/sequence.h"
#include "model/surface.h"

typedef struct {
    guint64 seed;
    guint steps; /* exactly this many, or 0 to let the seed choose */
    /* Of char *: for each bug already found, its shrunk steps as text, a line each. Most sequences
     * leave out one step of each, so that one bug does not hide the next. NULL for none. */
    const GPtrArray *avoid;
} Recipe;

/* The same surface and recipe give the same sequence. Every step in it applies. */
Sequence *generate_sequence(const Surface *surface, const Recipe *recipe);

/* The scripted sequences: short fixed sequences that a search runs first. Together they reach every
 * step kind, and try the orders that most often go wrong. Returns NULL past the last. */
Sequence *generate_scripted(const Surface *surface, guint index);

typedef struct {
    Sequence *sequence;
    KindSet subject; /* the kinds of step that it is about */
} Scripted;

/* Of Scripted, in the same order. The caller frees the array, which owns the sequences. */
GArray *generate_all_scripted(const Surface *surface);

/* The scripts dwell on a sample of the routes. Where there are more, the sweeps together ask once
 * for each. Returns NULL past the last. */
Sequence *generate_sweep(const Surface *surface, guint index);

Sequence *mutate_sequence(const Surface *surface, const Sequence *sequence, guint64 seed);
Sequence *cross_sequences(const Sequence *first, const Sequence *second, guint64 seed);
