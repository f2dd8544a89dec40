/* "Did you mean" for mistyped names. */
#pragma once

#include <glib.h>

/* Edits (insert, delete, replace, swap) between two words, ignoring ASCII case. */
guint edit_distance(const char *first, const char *second);

/* Returns `; did you mean "NAME"?` for the nearest of the NULL-terminated `names`, or an empty
 * string when none is near. The caller frees it. */
char *suggestion(const char *word, const char *const *names);
