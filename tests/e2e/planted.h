/* Tests that replay a short sequence against the planted-bug module, with a bug and without. */
#pragma once

#include "tests/e2e/outcome.h"

/* The options for the target that plant() lays out. */
#define PLANTED_TARGET "-c nginx.conf --module planted.so"

#define FOUR(steps) steps steps steps steps

typedef struct {
    const char *bug;
    const char *oracle; /* that must turn red */
    const char *steps;
    const char *mentions[2]; /* what the finding must say; may be NULL */
    const char *also;        /* oracles that the same harm is seen to turn red too */
    const char *options;     /* more for ngxfuzz, or NULL */
} PlantedCase;

/* Copies in the module, as planted.so. Returns false, having skipped the test, if it is not built.
 */
bool provide_module(const Scratch *scratch);
/* The same, and nginx.conf with these bugs, or with "none". */
bool plant(const Scratch *scratch, const char *bugs);

/* Adds a test for each case: with its bug the steps turn its oracle red and no unrelated one, and
 * without it they pass that oracle. */
void add_planted_cases(const char *group, const PlantedCase *cases, gsize count);
