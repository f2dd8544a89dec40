/* Standard output and standard error. Use these in place of g_print(), which would turn every
 * character beyond ASCII into a question mark. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Escape sequences, or empty strings where colour is not wanted. */
typedef struct {
    const char *bold;
    const char *dim;
    const char *red;
    const char *yellow;
    const char *green;
    const char *plain;
} Palette;

extern const Palette no_colours;

/* Whether the stream is a terminal that understands escape sequences. */
bool terminal_is_live(FILE *stream);
/* Colour only on such a terminal, and never with NO_COLOR. */
const Palette *terminal_palette(FILE *stream);

/* Appends words and a newline. The text is taken to start at column `indent`, as later lines do. */
void terminal_wrap(GString *text, const char *words, guint indent);

/* Writes to standard output, as it is. */
bool terminal_print(const char *text, GError **error);
/* Fails if anything written to standard output so far was lost. */
bool terminal_flush(GError **error);
/* Writes the program's one error message to standard error. */
void terminal_complain(const char *message);
