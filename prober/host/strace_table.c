/* Reads the table that `strace -c` prints. */
#include "prober/host/strace.h"

#include <string.h>

/* A row is "% time, seconds, usecs/call, calls, errors, syscall". No errors is a blank, and older
 * releases leave the total's usecs/call blank too, so numbers are told apart by the ruler. */
typedef struct {
    gsize calls_start;
    gsize calls_end;
    guint64 calls; /* in the rows so far */
    bool open;     /* no total yet */
} Table;

static bool read_number(const char *text, gsize length, guint *number)
{
    g_autofree char *word = g_strstrip(g_strndup(text, length));
    guint64 value = 0;
    const bool valid = !*word || g_ascii_string_to_unsigned(word, 10, 0, G_MAXINT, &value, NULL);
    *number = (guint)value;
    return valid;
}

static bool read_row(const Table *table, const char *line, SyscallCount *row)
{
    const char *name = strrchr(line, ' ');
    if (!name || table->calls_end == 0 || (gsize)(name - line) < table->calls_end)
        return false;
    const char *errors = line + table->calls_end;
    const gsize length = strspn(name + 1, G_CSET_a_2_z G_CSET_DIGITS "_");
    if (name[1 + length] || length >= sizeof row->name || g_ascii_isdigit(name[1]))
        return false;
    g_strlcpy(row->name, name + 1, sizeof row->name);
    return read_number(line + table->calls_start, table->calls_end - table->calls_start,
                       &row->calls) &&
           read_number(errors, (gsize)(name - errors), &row->errors) && row->errors <= row->calls;
}

static void read_ruler(Table *table, const char *line)
{
    gsize end = 0;
    for (guint column = 0; column < 4; column++) {
        table->calls_start = end;
        end += strspn(line + end, " ");
        end += strspn(line + end, "-");
    }
    table->calls_end = end;
}

/* A process that also makes 32-bit calls gets a second table, with the same names. */
static bool add_row(SyscallCapture *capture, const SyscallCount *row)
{
    for (SyscallCount *count = capture->counts; count < capture->counts + capture->length;
         count++) {
        if (g_str_equal(count->name, row->name))
            return g_uint_checked_add(&count->calls, count->calls, row->calls) &&
                   g_uint_checked_add(&count->errors, count->errors, row->errors);
    }
    if (capture->length == SYSCALL_LIMIT)
        return false;
    capture->counts[capture->length++] = *row;
    return true;
}

static bool read_line(Table *table, const char *line, SyscallCapture *capture)
{
    SyscallCount row = {0};
    if (g_str_has_prefix(line, "% time")) {
        const bool was_open = table->open;
        *table = (Table){.open = true};
        return !was_open;
    }
    if (!table->open || strstr(line, "strace: "))
        return true;
    if (*line == '-') {
        read_ruler(table, line);
        return true;
    }
    if (!read_row(table, line, &row))
        return false;
    table->open = !g_str_equal(row.name, "total");
    if (!table->open)
        return row.calls == table->calls;
    table->calls += row.calls;
    return add_row(capture, &row);
}

void strace_parse(const char *output, SyscallCapture *capture)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    Table table = {0};
    bool valid = true;
    capture->length = 0;
    for (char **line = lines; valid && *line; line++)
        valid = read_line(&table, g_strchomp(*line), capture);
    capture->captured = valid && !table.open && capture->length > 0;
    if (!capture->captured)
        capture->length = 0;
}
