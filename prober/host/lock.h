/* A wait for a file's lock that has a time limit. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Takes the exclusive flock(), which closing the descriptor gives up. Returns false if the file
 * system has no locks, or, with EINTR in errno, if a signal comes or another holds this one for all
 * of `patience`. The caller's own alarm, such as libFuzzer's, stands still meanwhile. */
bool lock_within(int descriptor, GTimeSpan patience);
