/* The part of `run` that is guided by the modules under test: it uses their directives if the user
 * has given none, puts their strings into requests, and searches on from whatever reaches more of
 * their code. */
#pragma once

#include "fuzz/search/campaign.h"

typedef struct ModuleSearch ModuleSearch;

/* NULL if there is no such module. It may have nginx test thousands of small configs, so call it
 * before the first order. */
ModuleSearch *module_search_new(Campaign *campaign);
void module_search_free(ModuleSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleSearch, module_search_free)

/* Gives the job an order if it is this search's turn, and returns whether it did. */
bool module_search_submit(ModuleSearch *search, guint job);
/* Learns from a sequence that came from elsewhere. */
void module_search_observe(ModuleSearch *search, const Finished *finished);
