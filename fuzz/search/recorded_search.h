/* The extra search that a recorded test gets, beyond that of other seeds. The test's requests are
 * the ones that make its config do something, so the scripted sequences use them. The config exists
 * to test a module, so the search varies that module's directives. */
#pragma once

#include "fuzz/search/campaign.h"

typedef struct RecordedSearch RecordedSearch;

/* `seeds` is an array of Sequence. NULL if they have no request that the target serves. */
RecordedSearch *recorded_search_new(Campaign *campaign, const GPtrArray *seeds);
void recorded_search_free(RecordedSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordedSearch, recorded_search_free)

/* Gives the job an order if it is this search's turn, and returns whether it did. */
bool recorded_search_submit(RecordedSearch *search, guint job);
