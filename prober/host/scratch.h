/* A temporary folder that goes away with this process, however it ends. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Makes a folder that others may read. The path belongs to this module. */
const char *scratch_folder(GError **error);
/* Removes a folder and all in it, following no link. */
void remove_tree(const char *path);
/* Copies a small folder so that any user may read it. The copy appears whole, and of several
 * processes that make it at once, one wins. */
bool copy_tree(const char *from, const char *to, GError **error);
