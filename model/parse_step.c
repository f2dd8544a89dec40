/* Reads one step from one line, as the tables of kinds and arguments direct. */
#include "model/error.h"
#include "model/kinds.h"
#include "model/suggest.h"
#include "model/text.h"

#include <string.h>

/* Printing spells a byte in at most this many characters. */
enum { LONGEST_ESCAPE = 4 };

/* A suggestion if one is near, else the whole list. */
static char *alternatives(const char *word, const char *const *names)
{
    g_autofree char *hint = suggestion(word, names);
    g_autofree char *all = g_strjoinv(", ", (char **)names);

    return *hint || !*all ? g_steal_pointer(&hint) : g_strdup_printf("; expected one of: %s", all);
}

static bool read_choice(const Argument *argument, const char *text, gint64 *number, GError **error)
{
    for (*number = argument->least; *number <= argument->most; (*number)++)
        if (g_ascii_strcasecmp(text, argument->words[*number]) == 0)
            return true;
    g_autofree char *shown = text_excerpt(text);
    g_autofree char *hint = alternatives(text, argument->words + argument->least);
    return fail(error, ERROR_INPUT, "unknown value %s for %s%s", shown, argument->name, hint);
}

/* What is finer than a millisecond rounds up, so that no wait becomes none. */
static bool read_milliseconds(const char *text, gint64 *number)
{
    bool digits = false;
    bool finer = false;

    for (*number = 0; g_ascii_isdigit(*text) && *number < G_MAXINT64 / 100; text++, digits = true)
        *number = *number * 10 + (gint64)(*text - '0') * 1000;
    if (*text == '.') {
        for (gint64 scale = 100; g_ascii_isdigit(*++text); scale /= 10, digits = true) {
            *number += (*text - '0') * scale;
            finer |= scale == 0 && *text != '0';
        }
    }
    *number += finer;
    return digits && !*text;
}

static bool read_number(const Argument *argument, const char *text, gint64 *number, GError **error)
{
    const bool fraction = argument->type == VALUE_MILLISECONDS;
    const bool read =
        fraction ? read_milliseconds(text, number)
                 : g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, number, NULL);

    if (read && *number >= argument->least && *number <= argument->most)
        return true;
    g_autofree char *shown = text_excerpt(text);
    return fail(error, ERROR_INPUT,
                "%s must be a %snumber from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ", not %s",
                argument->name, fraction ? "" : "whole ", argument->least,
                argument->most / (fraction ? 1000 : 1), shown);
}

static bool read_value(const Argument *argument, const char **cursor, Step *step, GError **error)
{
    g_autoptr(GString) value = g_string_new(NULL);
    gint64 number = 0;

    if (!text_read_value(cursor, value, error))
        return false;
    if (argument->type != VALUE_BYTES && strlen(value->str) != value->len)
        return fail(error, ERROR_INPUT, "%s cannot hold \\x00", argument->name);
    if (argument->accepts && !argument->accepts(value->str)) {
        g_autofree char *shown = text_excerpt(value->str);
        return fail(error, ERROR_INPUT, "%s must be %s, not %s", argument->name, argument->rule,
                    shown);
    }
    if (!argument_is_numeric(argument)) {
        argument_store(argument, step, value->str, value->len);
        return true;
    }
    if (!(argument->words ? read_choice : read_number)(argument, value->str, &number, error))
        return false;
    argument_set_number(argument, step, number);
    return true;
}

static ArgumentId find_key(const KindRow *row, const char *name, GError **error)
{
    const char *names[KEY_LIMIT + 1] = {NULL};

    for (guint index = 0; row->keys[index]; index++) {
        names[index] = argument_of(row->keys[index])->name;
        if (g_ascii_strcasecmp(name, names[index]) == 0)
            return row->keys[index];
    }
    g_autofree char *shown = text_excerpt(name);
    g_autofree char *hint = alternatives(name, names);
    fail(error, ERROR_INPUT, "%s takes no %s%s", row->name, shown, hint);
    return ARG_END;
}

static bool read_key(const char **cursor, Step *step, bool *seen, GError **error)
{
    const gsize length = 1 + strcspn(*cursor + 1, "= \t\r\n\f");
    g_autofree char *name = g_strndup(*cursor, length);
    const ArgumentId id = find_key(kind_row(step->kind), name, error);
    const Argument *key = argument_of(id);

    if (id == ARG_END)
        return false;
    if (seen[id] && key->type != VALUE_LIST)
        return fail(error, ERROR_INPUT, "%s is given twice", key->name);
    seen[id] = true;
    *cursor += length;
    if (**cursor == '=') {
        if (key->type == VALUE_FLAG)
            return fail(error, ERROR_INPUT, "%s takes no value", key->name);
        (*cursor)++;
        return read_value(key, cursor, step, error);
    }
    if (!key->bare)
        return fail(error, ERROR_INPUT, "%s needs a value: write %s=%s, with no spaces", key->name,
                    key->name, key->placeholder);
    argument_set_number(key, step, key->least);
    return true;
}

static bool read_arguments(const char *cursor, Step *step, GError **error)
{
    const KindRow *row = kind_row(step->kind);
    bool seen[ARG_COUNT] = {false};

    for (const ArgumentId *id = row->positional; *id; id++) {
        if (argument_of(*id)->optional &&
            (!text_has_more(&cursor) || kind_starts_key(step->kind, cursor)))
            break;
        if (!text_has_more(&cursor)) {
            g_autofree char *syntax = kind_syntax(step->kind);
            return fail(error, ERROR_INPUT, "%s lacks its %s; write: %s", row->name,
                        argument_of(*id)->name, syntax);
        }
        if (!read_value(argument_of(*id), &cursor, step, error))
            return false;
    }
    while (text_has_more(&cursor))
        if (!read_key(&cursor, step, seen, error))
            return false;
    if (seen[ARG_BODY] && seen[ARG_DATA])
        return fail(error, ERROR_INPUT, "give either body (a length) or data (the body itself)");
    return !row->check || row->check(step, error);
}

static bool read_kind(const char **cursor, StepKind *kind, GError **error)
{
    if (!text_has_more(cursor))
        return fail(error, ERROR_INPUT, "expected a step, such as \"request GET /\"");
    const gsize length = strcspn(*cursor, " \t\r\n\f");
    g_autofree char *name = g_strndup(*cursor, length);

    *cursor += length;
    if (kind_find(name, kind))
        return true;
    if (!error) /* a fuzzer's lines mostly end here, and suggesting is slow */
        return false;
    g_autofree char *shown = text_excerpt(name);
    g_autofree char *hint = kind_suggestion(name, "target");
    return fail(error, ERROR_INPUT, "unknown step %s%s", shown, hint);
}

/* Whatever is accepted must be accepted again once it has been printed. */
static bool check_printed_length(const Step *step, const char *line, GError **error)
{
    if (strlen(line) <= SEQUENCE_LINE_LIMIT / LONGEST_ESCAPE)
        return true;
    g_autofree char *printed = step_print(step);
    return strlen(printed) <= SEQUENCE_LINE_LIMIT ||
           fail(error, ERROR_INPUT, "with its escapes, the line is over the limit of %d kB",
                SEQUENCE_LINE_LIMIT >> 10);
}

Step *step_parse(const char *line, GError **error)
{
    const char *cursor = line;
    StepKind kind = STEP_REQUEST;

    if (!read_kind(&cursor, &kind, error))
        return NULL;
    g_autoptr(Step) step = step_new(kind);
    if (kind_takes(kind, ARG_METHOD))
        step->request = request_new(NULL, NULL);
    if (!read_arguments(cursor, step, error) || !check_printed_length(step, line, error))
        return NULL;
    return g_steal_pointer(&step);
}

bool step_is_valid(const Step *step)
{
    g_autofree char *line = step_print(step);
    g_autoptr(Step) read = step_parse(line, NULL);
    return read != NULL;
}
