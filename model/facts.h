/* What a saved sequence's comments say about the finding that it was kept for, and how often it has
 * to pass before that finding can be called gone. */
#pragma once

#include "model/verdict.h"

enum { REPEAT_LIMIT = 1000 };
/* How often a replay may pass while the bug is there. */
#define REPLAY_MISS_CHANCE 0.01

typedef struct {
    char *signature; /* NULL for a file that records no finding */
    guint reproduced;
    guint attempts; /* 0 if it has no rate */
    char *options;  /* its target, as the JSON of a target file; or NULL */
    GPtrArray
        *needs; /* of char *: "module NAME" and the like, without which a pass means nothing */
} Facts;

/* Reads the lines "# KEY: VALUE". Any text has facts, if only none. */
Facts *facts_parse(const char *text);
/* The lines for all but the signature, which may need words hidden. The caller frees them. */
char *facts_print(const Facts *facts);
void facts_free(Facts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Facts, facts_free)

/* The chance that a failure which showed so often shows in none of `runs` more, whatever its true
 * rate: that of all its showings falling among the earlier runs, as in Fisher's exact test. One
 * that never showed again counts by its first sight. With no attempts, the rate is taken as 1
 * in 10. */
double miss_chance(guint reproduced, guint attempts, guint runs);
/* The fewest runs that bring it below REPLAY_MISS_CHANCE, or REPEAT_LIMIT. */
guint runs_to_see(guint reproduced, guint attempts);
