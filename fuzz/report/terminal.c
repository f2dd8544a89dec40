/* Colour, wrapping, and writes whose failure is noticed. */
#include "fuzz/report/terminal.h"

#include "fuzz/report/escape.h"
#include "model/error.h"

#include <unistd.h>

enum { WRAP_COLUMN = 100 };

bool terminal_is_live(FILE *stream)
{
    return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const Palette no_colours = {"", "", "", "", "", ""};

const Palette *terminal_palette(FILE *stream)
{
    static const Palette colours = {"\033[1m",    "\033[2m",    "\033[1;31m",
                                    "\033[1;33m", "\033[1;32m", "\033[0m"};
    const char *no_color = g_getenv("NO_COLOR");
    return terminal_is_live(stream) && !(no_color && *no_color) ? &colours : &no_colours;
}

void terminal_wrap(GString *text, const char *words, guint indent)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    glong column = indent;
    for (GStrv word = list; *word; word++) {
        const glong width = g_utf8_strlen(*word, -1);
        if (word > list && column + 1 + width > WRAP_COLUMN) {
            g_string_append_printf(text, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word > list) {
            g_string_append_c(text, ' ');
            column++;
        }
        g_string_append(text, *word);
        column += width;
    }
    g_string_append_c(text, '\n');
}

bool terminal_print(const char *text, GError **error)
{
    if (fputs(text, stdout) == EOF)
        return fail_errno(error, "cannot write to standard output");
    return terminal_flush(error);
}

bool terminal_flush(GError **error)
{
    if (fflush(stdout) != 0)
        return fail_errno(error, "cannot write to standard output");
    return !ferror(stdout) || fail(error, ERROR_SYSTEM, "cannot write to standard output");
}

void terminal_complain(const char *message)
{
    const Palette *palette = terminal_palette(stderr);
    g_autofree char *shown = escape_lines(message);
    fprintf(stderr, "%sngxfuzz:%s %s\n", palette->red, palette->plain, g_strchomp(shown));
}
