/* Findings that are expected: the shipped list of nginx's own defects, and the user's lists. */
#pragma once

#include <glib.h>

typedef struct KnownList KnownList;

typedef struct {
    char *pattern; /* a signature, with * as a wildcard */
    char *reason;
    char *link; /* or NULL */
} KnownEntry;

/* The shipped entries that hold for this version of nginx, and all in `paths`, which may be NULL.
 */
KnownList *known_list_load(const char *version, const char *const *paths, GError **error);
/* Those in `paths` alone, whatever versions they name. */
KnownList *known_list_load_own(const char *const *paths, GError **error);
void known_list_free(KnownList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownList, known_list_free)

/* The entry that matches, or NULL. It belongs to the list. */
const KnownEntry *known_list_match(const KnownList *list, const char *signature);
