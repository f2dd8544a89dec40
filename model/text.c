/* Splitting text into lines, and quoting and unquoting values. */
#include "model/text.h"

#include "model/error.h"

#include <string.h>

enum { EXCERPT_LIMIT = 60 };

/* Each letter may follow a backslash, and stands for the byte at the same index. */
static const char escape_letters[] = "\"\\rnt";
static const char escape_bytes[] = "\"\\\r\n\t";

static bool starts_with(const char *text, gsize length, const char *mark)
{
    return length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

TextLines text_lines(const char *text, gsize length)
{
    return length ? (TextLines){.next = text, .end = text + length} : (TextLines){0};
}

/* Joined files have a byte-order mark on more than the first. */
bool text_next_line(TextLines *lines)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *at = lines->next;

    if (at == lines->end)
        return false;
    if (starts_with(at, (gsize)(lines->end - at), mark))
        at += strlen(mark);
    lines->line = at;
    while (at < lines->end && *at != '\n' && *at != '\r')
        at++;
    lines->length = (gsize)(at - lines->line);
    lines->number++;
    if (starts_with(at, (gsize)(lines->end - at), "\r\n"))
        at++;
    lines->next = at < lines->end ? at + 1 : at;
    return true;
}

void text_replace(char **field, char *text)
{
    g_free(*field);
    *field = text;
}

void text_append_quoted(GString *text, const char *value, gsize length)
{
    g_string_append_c(text, '"');
    for (gsize index = 0; index < length; index++) {
        const char *escape = memchr(escape_bytes, value[index], sizeof escape_bytes - 1);
        if (escape)
            g_string_append_printf(text, "\\%c", escape_letters[escape - escape_bytes]);
        else if (g_ascii_isprint(value[index]))
            g_string_append_c(text, value[index]);
        else
            g_string_append_printf(text, "\\x%02x", (guchar)value[index]);
    }
    g_string_append_c(text, '"');
}

void text_append_value(GString *text, const char *value)
{
    bool bare = *value && *value != '#';

    for (const char *at = value; bare && *at; at++)
        bare = g_ascii_isgraph(*at) && *at != '"' && *at != '\\';
    if (bare)
        g_string_append(text, value);
    else
        text_append_quoted(text, value, strlen(value));
}

char *text_excerpt(const char *value)
{
    GString *text = g_string_new(NULL);
    const gsize length = strnlen(value, EXCERPT_LIMIT);

    text_append_quoted(text, value, length);
    if (value[length])
        g_string_append(text, "...");
    return g_string_free(text, FALSE);
}

/* Text pasted from a web page has no-break spaces between its words: C2 A0, or A0 alone in an
 * eight-bit file. Other characters of UTF-8 may hold that byte too, so they are passed over whole.
 */
void text_blank_no_break_spaces(char *line)
{
    bool quoted = false;

    for (char *at = line; *at; at++) {
        if (quoted && at[0] == '\\' && at[1])
            at++;
        else if (at[0] == '"')
            quoted = !quoted;
        else if (!quoted && at[0] == '\xc2' && at[1] == '\xa0')
            at[0] = at[1] = ' ';
        else if (!quoted && at[0] == '\xa0')
            at[0] = ' ';
        else if (g_unichar_validate(g_utf8_get_char_validated(at, -1)))
            at = g_utf8_next_char(at) - 1;
    }
}

bool text_has_more(const char **cursor)
{
    while (g_ascii_isspace(**cursor))
        (*cursor)++;
    return **cursor && **cursor != '#';
}

/* `cursor` is just past the backslash. */
static bool read_escape(const char **cursor, GString *value, GError **error)
{
    const char *at = *cursor;
    const char *letter = memchr(escape_letters, *at, sizeof escape_letters - 1);

    if (letter) {
        g_string_append_c(value, escape_bytes[letter - escape_letters]);
        *cursor += 1;
        return true;
    }
    if (*at == 'x' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
        const int byte = g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]);
        g_string_append_c(value, (char)byte);
        *cursor += 3;
        return true;
    }
    g_autofree char *shown = text_excerpt(at);
    return fail(error, ERROR_INPUT,
                "unknown escape before %s; the escapes are \\\", \\\\, \\r, \\n, \\t and \\xHH",
                shown);
}

static bool read_quoted(const char **cursor, GString *value, GError **error)
{
    const char *at = *cursor + 1;

    while (*at != '"') {
        const char byte = *at++;
        if (!byte)
            return fail(error, ERROR_INPUT, "a quoted value has no closing quote");
        if (byte != '\\')
            g_string_append_c(value, byte);
        else if (!read_escape(&at, value, error))
            return false;
    }
    *cursor = ++at;
    if (*at && *at != '#' && !g_ascii_isspace(*at))
        return fail(error, ERROR_INPUT,
                    "text follows a closing quote; write a quote inside a value as \\\"");
    return true;
}

bool text_read_value(const char **cursor, GString *value, GError **error)
{
    g_string_truncate(value, 0);
    if (**cursor == '"')
        return read_quoted(cursor, value, error);
    for (; **cursor && !g_ascii_isspace(**cursor); (*cursor)++)
        g_string_append_c(value, **cursor);
    return true;
}
