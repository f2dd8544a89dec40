/* Plain structs for the tests of oracles. */
#pragma once

#include "model/observation.h"

/* Adds a test for each row of `rows`, whose first member is its name. */
#define ADD_ROWS(group, rows, test)                                                                \
    for (gsize row = 0; row < G_N_ELEMENTS(rows); row++) {                                         \
        g_autofree char *path = g_strconcat(group "/", (rows)[row].name, NULL);                    \
        g_test_add_data_func(path, &(rows)[row], test);                                            \
    }

/* A complete 200. Either text may be NULL. A long body keeps only its sample. */
Reply reply_of(const char *head, const char *body);

/* With empty lists of processes, zones and log lines, and no other. */
Observation *observation_new(void);
void observation_free(Observation *seen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Observation, observation_free)

/* These last until the next is added. */
Process *add_process(Observation *seen, int pid, Role role, const gint64 *buckets);
Zone *add_zone(Observation *seen, const char *name, gint64 used);
