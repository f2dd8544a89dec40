/* Making text that a regex matches. */
#pragma once

#include <glib.h>

/* Distinct guesses, plainest first and always the same for one pattern. Assertions and back
 * references are passed over, so the caller checks each guess, and drops the array. */
GPtrArray *regex_samples(const char *pattern);
