/* A timeline laid out in lanes. Moments are spaced by their order and their labels, not by time:
 * a boot takes a thousand times as long as a signal, and would squeeze the rest into a dot. */
#pragma once

#include "model/verdict.h"

typedef struct {
    bool exchanges; /* else one process */
    Role role;
    int pid;
    guint number;   /* among the lanes of its role, from 1 */
    bool occupied;  /* its process lives, or an exchange is open in it */
    double since;   /* where that began */
    double free_at; /* where its last label ends */
    guint row;
} Lane;

typedef struct {
    Moment moment;
    const Lane *lane;   /* NULL for a step */
    const Lane *parent; /* of a fork, or NULL */
    double x;
    double since; /* of an exit or a close: where its bar starts */
    char *label;
} Mark;

typedef struct {
    GPtrArray *lanes; /* of Lane, by row */
    GArray *marks;    /* of Mark, from left to right */
    double width;
    guint left_out; /* moments that did not fit */
} Lanes;

/* `moments` is an array of Moment. A long one is cut to the part around the failure. */
Lanes *lanes_lay_out(const GArray *moments);
void lanes_free(Lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lanes, lanes_free)
