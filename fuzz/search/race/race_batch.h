/* A batch is a run of trials on one fresh server. */
#pragma once

#include "fuzz/exec/runner.h"
#include "fuzz/search/race/aim.h"

enum { RACE_TRIAL_LIMIT = 1 << 22 };

typedef struct {
    guint64 most_trials;
    gint64 deadline; /* at least one trial is made all the same */
    bool impatient;  /* there is a finding already, so a hang is not waited out */
} BatchLimits;

/* All that the trials so far have shown. It lies in shared memory. */
typedef struct {
    BatchLimits next;
    Aim aim;
    guint64 trials;
    guint64 windows;
    guint64 hits;
    guint64 first_hit;             /* which trial, from 1 */
    guint64 triggered[PART_LIMIT]; /* trials in which each part happened at all */
    gint64 nearest_miss;           /* signed, or 0 */
    guint64 unlocked;              /* times that the master freed a dead worker's zone lock */
    RaceSample samples[RACE_TRIAL_LIMIT];
} RaceStats;

/* Runs the next batch. The result lasts until the runner is used again. */
const RunResult *race_batch_run(Runner *runner, const Race *race, RaceStats *stats);
