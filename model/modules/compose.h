/* Chooses setups. nginx may refuse part of any of them, so each is to be repaired before it runs.
 */
#pragma once

#include "model/modules/setup.h"
#include "model/random.h"

/* Adds to `first` Setups that use every directive and variable, alone and together, and to `later`
 * those that use each of their other usages. */
void setups_queue_all(const UsageTable *table, GQueue *first, GQueue *later);
/* The placements of `whole` that `part` lacks, each alone in its slot; or NULL if there are none.
 */
Setup *setup_rest(const Setup *whole, const Setup *part, const UsageTable *table);
/* Every other one of the module's placements, from the first or the second. NULL if there are fewer
 * than two. */
Setup *setup_half(const Setup *setup, const UsageTable *table, guint which);
/* Changes something in each slot. */
void setup_mutate(Setup *setup, const UsageTable *table, Random *random);
