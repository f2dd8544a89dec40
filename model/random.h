/* Seeded random numbers that are the same on every machine and with every version of GLib.
 * Compilers order a call's arguments as they like, so never draw twice in one argument list. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    guint64 state;
} Random;

Random random_new(guint64 seed);
guint64 random_next(Random *random);
/* From 0 to `bound` - 1; 0 if `bound` is 0. */
guint random_below(Random *random, guint bound);
/* Both ends included. */
guint random_between(Random *random, guint low, guint high);
/* From 1 to 2 to the power of `bits`, with each order of magnitude about as likely as the next. */
guint random_magnitude(Random *random, guint bits);
bool random_chance(Random *random, guint percent);
/* An index, in proportion to its weight; `count` if every weight is 0. */
guint random_weighted(Random *random, const guint *weights, guint count);
/* One of the strings, or NULL if there are none. */
const char *random_string(Random *random, const GPtrArray *strings);
const char *random_of_strv(Random *random, char *const *strings);

#define RANDOM_ITEM(random, array) ((array)[random_below(random, G_N_ELEMENTS(array))])
