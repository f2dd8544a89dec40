/* Expands the patterns of --deny-read. */
#pragma once

#include "prober/sandbox/view.h"

bool pattern_has_wildcards(const char *text);
/* The paths (of char *) that an absolute shell pattern matches, dot files included. A name `**`
 * stands for any number of folders. A folder that cannot be listed counts as a match, since it may
 * hold one. */
GPtrArray *pattern_expand(const View *view, const char *pattern, GError **error);
