/* A wait for a file's lock that has a time limit. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Takes the exclusive flock(), which closing the descriptor gives up. Returns false if the file
 * system has no locks, or another holds this one for all of `patience`. For a process with one
 * thread and no alarm of its own. */
bool lock_within(int descriptor, GTimeSpan patience);
