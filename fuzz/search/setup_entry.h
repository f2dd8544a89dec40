/* Surfaces that have a few routes of their own: a setup's, or the requests of seeds. */
#pragma once

#include "fuzz/search/job_pool.h"
#include "model/modules/setup.h"
#include "model/modules/vocabulary.h"

/* A setup, which is a choice of directives, and what the search has learnt about it. It is a
 * GRcBox: g_rc_box_acquire() takes a reference. */
typedef struct {
    Setup setup;
    Surface *surface;  /* routes that were learnt come first */
    guint scripts;     /* that it has had */
    guint allocations; /* sequences that have failed some */
    bool kept;
    bool scripted; /* its routes stay as they are, for the scripts */
    bool opening;  /* each of its directives must get its turn */
    guint retries;
} SetupEntry;

/* With no `setup`, it stands for the config as it is, whose surface is `whole`. */
SetupEntry *setup_entry_new(const Surface *whole, const Vocabulary *vocabulary, const Setup *setup,
                            const UsageTable *table);
void setup_entry_unref(SetupEntry *entry);

/* A request that has reached new code, or was answered late, becomes a route of its own. Events can
 * then land on that very request. A late one is held as if it waited for an upstream. Returns how
 * many routes were added. */
guint setup_entry_learn(SetupEntry *entry, const Target *target, const Finished *finished);

/* A surface whose routes are the first `most` different requests in the Sequences that reach a
 * route of the target. The caller frees it. */
Surface *surface_of_requests(const Target *target, const GPtrArray *sequences, guint most);
