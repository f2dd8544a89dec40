/* A sequence's steps as lines of shell. They call the functions of functions.c, and find
 * the Nth of the target's configs in "N.conf". */
#pragma once

#include "model/sequence.h"
#include "prober/target/target.h"

/* What libfaketime moves, at a `clock` step and at a long wait. It has only one offset. */
typedef enum { FAKED_NONE, FAKED_WALL, FAKED_BOTH } FakedClocks;

FakedClocks repro_clocks(const Target *target, const Sequence *sequence);
/* How long the sequence's waits then take. */
gint64 repro_sleep_ms(const Sequence *sequence, FakedClocks clocks);
/* Whether a wait then moves the wall clock alone. */
bool repro_waits_miss_timers(const Sequence *sequence, FakedClocks clocks);

/* The N of "N.conf" for a config's name. */
guint repro_config_number(const Target *target, const char *name);
/* Returns NULL if a step needs more than kill and curl. The caller frees it. */
char *repro_commands(const Target *target, const Sequence *sequence, FakedClocks clocks);
