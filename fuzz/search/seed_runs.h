/* Gives a campaign's jobs the variants of its seeds, and records the results for each seed. */
#pragma once

#include "fuzz/search/campaign.h"

typedef struct SeedRuns SeedRuns;

/* `seeds` has a Sequence, and `files` the summary's ReplayedFile, for each seed. They may be empty,
 * and must outlast it. */
SeedRuns *seed_runs_new(Campaign *campaign, const GPtrArray *seeds, const GPtrArray *files);
void seed_runs_free(SeedRuns *runs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeedRuns, seed_runs_free)

/* Gives the idle job an order if it is the seeds' turn, and returns whether it did. After their
 * fixed variants, they take one turn in `turns`. */
bool seed_runs_submit(SeedRuns *runs, guint job, guint turns);
