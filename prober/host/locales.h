/* Locales, built on demand with localedef into a cache and checked by their effect. */
#pragma once

#include "prober/sandbox/sandbox.h"

/* Makes the folders that hold locales visible inside the sandbox, those built later included.
 * Call it for a plan that is on_host too, and before the other functions here. */
void locales_add_to_plan(SandboxPlan *plan);
/* The value of LOCPATH for nginx. It belongs to this module. */
const char *locales_search_path(bool isolated);

/* Call outside the sandbox, from any number of processes at once. Fast once the locale is cached.
 * Call it before a sandbox first looks for the locale: a sandbox remembers what it did not find.
 * The error says what to install. */
bool locales_provide(const char *name, GError **error);
/* Whether `name` is cached or could be built, without building it. */
bool locales_can_provide(const char *name, GError **error);
