/* Describes the step kinds to people, from their tables. */
#include "model/kinds.h"

#include <string.h>

enum { HELP_COLUMNS = 80 };

static void append_key(GString *text, const Argument *key)
{
    if (key->type == VALUE_FLAG)
        g_string_append_printf(text, " [%s]", key->name);
    else if (key->bare)
        g_string_append_printf(text, " [%s[=%s]]", key->name, key->placeholder);
    else
        g_string_append_printf(text, " [%s=%s]", key->name, key->placeholder);
}

char *kind_syntax(StepKind kind)
{
    const KindRow *row = kind_row(kind);
    GString *text = g_string_new(row->name);

    for (const ArgumentId *id = row->positional; *id; id++)
        g_string_append_printf(text, " %s", argument_of(*id)->placeholder);
    if (kind_takes(kind, ARG_METHOD))
        g_string_append(text, " [KEY=VALUE...]");
    else
        for (const ArgumentId *id = row->keys; *id; id++)
            append_key(text, argument_of(*id));
    return g_string_free(text, FALSE);
}

static void append_wrapped(GString *text, const char *word)
{
    const gsize column = strlen(strrchr(text->str, '\n') + 1);

    if (column + 1 + strlen(word) > HELP_COLUMNS)
        g_string_append(text, "\n     ");
    g_string_append_printf(text, " %s", word);
}

static void append_legend(GString *text)
{
    g_string_append(text, "\n  KEY:");
    for (const ArgumentId *id = kind_row(STEP_REQUEST)->keys; *id; id++) {
        const Argument *key = argument_of(*id);
        g_autofree char *pair = g_strdup_printf("%s=%s", key->name, key->placeholder);
        append_wrapped(text, pair);
    }
    for (ArgumentId id = ARG_END + 1; id < ARG_COUNT; id++) {
        const Argument *argument = argument_of(id);
        if (!argument->words || strchr(argument->placeholder, '|'))
            continue;
        g_string_append_printf(text, "\n  %s:", argument->placeholder);
        for (const char *const *word = argument->words + argument->least; *word; word++)
            append_wrapped(text, *word);
    }
    g_string_append_c(text, '\n');
}

char *step_kinds_help(void)
{
    GString *text = g_string_new(NULL);

    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        g_autofree char *syntax = kind_syntax(kind);
        g_string_append_printf(text, "  %s\n      %s\n", syntax, kind_row(kind)->meaning);
    }
    append_legend(text);
    return g_string_free(text, FALSE);
}
