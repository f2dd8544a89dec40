/* Attribution: who holds the memory and the descriptors that were gained while watching. */
#pragma once

#include "prober/server/server.h"

/* From now on the agent records a stack for each descriptor and mapping, and for each allocation
 * in a bucket that is true in `buckets`. NULL ends it. */
void holdings_watch(Server *server, const bool *buckets);

/* What the processes in `role` of one master hold at a moment. */
typedef struct Holdings Holdings;

Holdings *holdings_read(const Server *server, guint lineage, Role role);
void holdings_free(Holdings *holdings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Holdings, holdings_free)

/* An array of Holding, one for each site that gained or lost; the caller frees it. Descriptors that
 * were made past the agent have no stack. */
GArray *holdings_gained(const Server *server, const Holdings *before, const Holdings *after);
