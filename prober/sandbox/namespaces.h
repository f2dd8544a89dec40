/* The namespaces that the runs of one sandbox share: user, network, UTS, and the mounts that each
 * run starts from. Only descriptors keep them, so they end with the process that made them. */
#pragma once

#include "prober/sandbox/plan.h"

typedef struct Namespaces Namespaces;

Namespaces *namespaces_new(const SandboxPlan *plan, GError **error);
void namespaces_free(Namespaces *namespaces);

/* In a run's keeper: joins them. Its next child is pid 1 of a new pid namespace. */
bool namespaces_join(const Namespaces *namespaces, GError **error);
/* In that child: makes the run's own mounts, goes inside and drops its privileges. */
bool namespaces_confine(const Namespaces *namespaces, const char *directory, GError **error);
