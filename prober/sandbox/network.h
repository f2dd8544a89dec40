/* The sandbox's network: a loopback interface and nothing else. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call in a new network namespace. `addresses` (of char *) become local. */
bool network_set_up(const GPtrArray *addresses, GError **error);
