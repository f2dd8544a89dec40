/* A race as its file describes it. */
#pragma once

#include "model/sequence.h"
#include "prober/host/files.h"
#include "prober/points/catalog.h"

enum { PART_LIMIT = 8 };

/* What a point does. A trigger has one part, or one for each entry of its `all_of`; their duties
 * count on from the first. */
typedef enum { DUTY_OPEN, DUTY_CLOSE, DUTY_FIRST_PART } Duty;

typedef struct {
    char *text;
    char *origin; /* "FILE:LINE" */
    Duty duty;
    AgentTrap trap; /* all but its place */
} RacePoint;

typedef struct {
    char *path;
    GPtrArray *points; /* of RacePoint */
    guint parts;
    Sequence *setup;
    Sequence *racers;
    Sequence *after;
    bool uniform;      /* draw the offsets at random, and learn nothing */
    gint64 max_offset; /* nanoseconds, or 0 for as long as the slowest racer takes */
    GArray *traps;     /* of AgentTrap, once resolved */
    GPtrArray *owners; /* the RacePoint of each trap */
} Race;

Race *race_read(const char *path, GError **error);
void race_free(Race *race);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Race, race_free)

/* The setup, the racers in the file's order, and the steps after them. With `at`, the racer with
 * index `signal` goes first, armed for that point. The caller frees it. */
Sequence *race_sequence(const Race *race, guint signal, const char *at);

/* race_points.c */

/* Reads `opened_by`, `triggered_by` and `closed_by`. */
bool race_read_points(Race *race, json_object *root, GError **error);
/* Finds the points in a target. */
bool race_resolve(Race *race, const Catalog *catalog, GError **error);
void race_point_free(gpointer point);
