/* Changes to a config's files that leave every line where it was. A change is made to a place in a
 * file, so making it twice, as happens when the file is included twice, is making it once. */
#pragma once

#include "prober/config/tree.h"

typedef struct Edits Edits;

Edits *edits_new(void);
void edits_free(Edits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Edits, edits_free)

/* Gives one argument another value, or drops it if that is NULL. `index` may be one past the last.
 */
void edits_set_argument(Edits *edits, const Directive *directive, guint index, const char *value);
/* For directives that are not blocks. */
void edits_remove(Edits *edits, const Directive *directive);

/* These add config text, which must be on one line. */
void edits_add_after(Edits *edits, const Directive *directive, const char *text);
void edits_add_first(Edits *edits, const Directive *block, const char *text);
void edits_add_last(Edits *edits, const Directive *block, const char *text);

/* The edited file, or NULL if it has no edit. The caller drops the reference. */
GBytes *edits_render(const Edits *edits, const ConfigFile *file);

/* `name "value";`, quoted so that nginx reads just that value. The caller frees it. */
char *directive_text(const char *name, const char *value);
