/* Chooses each trial's offsets from what the trials before it showed. Pure, and plain data. */
#pragma once

#include "fuzz/search/race/windows.h"
#include "model/random.h"
#include "prober/session/racers.h"

enum { ESTIMATE_LIMIT = 21 };

/* The latest guesses at the offset that would have hit, counted from the racer that opens the
 * window. */
typedef struct {
    guint count;
    gint64 latest[ESTIMATE_LIMIT];
} Estimates;

typedef struct {
    Random random;
    guint racers;
    guint parts;
    bool uniform;
    gint64 span; /* of random offsets; 0 until the dry run, unless the file gives it */
    guint64 trials;
    bool dry_run_done;
    bool has_hit;
    bool sweeping;                    /* the trial under way misses on purpose */
    guint anchor;                     /* the racer that opens the window */
    guint movers[PART_LIMIT];         /* the racer that brings each part of the trigger */
    guint echoes;                     /* see measure_window() */
    Estimates estimates[RACER_LIMIT]; /* by racer */
    guint openers;                    /* how many traps open the window; they are the first */
    guint uninformative;              /* trials in a row that told nothing */
    gint64 width;                     /* of the window, when it was last seen whole */
} Aim;

void aim_init(Aim *aim, const Race *race, guint64 seed);
/* Sets each racer's offset. Returns true for the first trial, a dry run in which the racers are
 * to go one by one: that shows which of them causes what, and how soon. */
bool aim_choose(Aim *aim, Racer *racers);
void aim_learn(Aim *aim, const Racer *racers, const WindowMeasurement *window);
/* How long after the window's racer the trigger's racer really started. */
gint64 aim_offset(const Aim *aim, const Racer *racers);
