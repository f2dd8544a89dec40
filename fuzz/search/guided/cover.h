/* Chooses few and simple sequences that reach all that a corpus reliably reaches. Pure. Timing
 * alone takes a run to some edges, so a feature counts only if every run of a sequence shows it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* How often a kept sequence is run. An edge that only one run in ten reaches then counts as
 * reliable once in 100,000 times. */
enum { COVER_RUNS = 5 };

/* One sequence. It starts as zeroes, but for `pinned`. */
typedef struct {
    bool pinned; /* it stays, whatever it reaches */
    bool kept;
    guint runs;
    guint feature_count;
    guint *features; /* those of all its runs so far, in rising order */
} CoverEntry;

/* Takes in one more run. `reached` has a byte for each of `size` features. */
void cover_entry_note_run(CoverEntry *entry, const guint8 *reached, guint size);
/* For a sequence that failed or could not be judged. It is kept, replaces no other, and is not run
 * again. */
void cover_entry_set_aside(CoverEntry *entry);
/* Whether it has to run before the choice can be trusted. One that adds nothing runs only once. */
bool cover_entry_needs_run(const CoverEntry *entry);
void cover_entry_clear(CoverEntry *entry);

/* Sets `kept` in each CoverEntry. They come simplest first, and their features are below `size`. */
void cover_choose(GArray *entries, guint size);
