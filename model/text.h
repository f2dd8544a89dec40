/* The lines of files that people write, and values as sequence files spell them: bare, or in double
 * quotes with escapes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *next;
    const char *end;
    const char *line; /* not terminated */
    gsize length;
    guint number; /* from 1 */
} TextLines;

/* Stands before the first line. It borrows `text`. */
TextLines text_lines(const char *text, gsize length);
/* Moves to the next line, which ends in LF, CRLF or CR, and skips its byte-order mark. False after
 * the last. */
bool text_next_line(TextLines *lines);

/* Frees the string in `field`, and puts `text` there, which it takes. */
void text_replace(char **field, char *text);

/* Appends the value in quotes, as printable ASCII. */
void text_append_quoted(GString *text, const char *value, gsize length);
/* Appends the value, in quotes only if it would not read back without them. */
void text_append_value(GString *text, const char *value);
/* The start of a user's word, quoted and safe to show in a message. The caller frees it. */
char *text_excerpt(const char *value);

/* Puts blanks for the no-break spaces that are outside quotes. */
void text_blank_no_break_spaces(char *line);
/* Moves `cursor` past blanks. False at the end of the line or at a comment. */
bool text_has_more(const char **cursor);
/* Reads the value at `cursor` into `value`, and moves past it. */
bool text_read_value(const char **cursor, GString *value, GError **error);
