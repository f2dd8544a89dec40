/* Assembles the embedded config for a binary, with the lines that --directive adds. */
#include "prober/embed.h"
#include "prober/target/default-stamp.h"
#include "prober/target/preparation.h"

#include <string.h>

EMBED_FILE(default_config, "corpus/default/nginx.conf")

static bool holds(Preparation *preparation, const char *condition)
{
    if (*condition == '!')
        return !holds(preparation, condition + 1);
    if (strcmp(condition, "stream") == 0 && installed_module(preparation, condition))
        return true;
    return program_has(preparation->nginx, condition);
}

static bool all_hold(Preparation *preparation, const char *conditions)
{
    g_auto(GStrv) words = g_strsplit(conditions, " ", -1);
    for (char **word = words; *word; word++)
        if (!holds(preparation, *word))
            return false;
    return true;
}

static void add_directives(GString *config, char *const *directives, const char *context)
{
    guint number = 0;
    for (; directives && *directives; directives++) {
        if (!g_str_has_prefix(*directives, context) || (*directives)[strlen(context)] != ':')
            continue;
        g_autofree char *text = g_strstrip(g_strdup(*directives + strlen(context) + 1));
        const char *ending = g_str_has_suffix(text, ";") || g_str_has_suffix(text, "}") ? "" : ";";
        if (strcmp(context, "location") == 0)
            g_string_append_printf(config, "location /directive/%u { %s%s\n} ", ++number, text,
                                   ending);
        else
            g_string_append_printf(config, "%s%s ", text, ending);
    }
}

/* A line of the config's own gives way to a --directive that sets the same thing. */
static bool is_overridden(char *const *directives, const char *line)
{
    static const char *const contexts[] = {"main", "http", "server"};
    const gsize indent = strspn(line, " ");
    const gsize length = strcspn(line + indent, " ");
    if (indent / 4 >= G_N_ELEMENTS(contexts) || strpbrk(line, "{}") || !strchr(line, ';') ||
        strstr(line, "listen ") || strstr(line, "server ") || strstr(line, "_zone "))
        return false;
    for (; directives && *directives; directives++) {
        const char *text = strchr(*directives, ':') + 1;
        if (g_str_has_prefix(*directives, contexts[indent / 4]) &&
            strncmp(text + strspn(text, " "), line + indent, length + 1) == 0)
            return true;
    }
    return false;
}

GBytes *embedded_config(Preparation *preparation, GError **error)
{
    char *const *directives = preparation->target->options->directives;
    for (char *const *given = directives; given && *given; given++) {
        if (!g_regex_match_simple("^(main|http|server|location):", *given, G_REGEX_RAW, 0)) {
            fail(error, ERROR_INPUT,
                 "--directive '%s' must start with main:, http:, server: or location:", *given);
            return NULL;
        }
    }
    g_autoptr(GBytes) source = default_config();
    g_auto(GStrv) lines = g_strsplit(g_bytes_get_data(source, NULL), "\n", -1);
    GString *config = g_string_new(NULL);
    bool included = true;
    for (char **line = lines; *line; line++) {
        const char *text = *line + strspn(*line, " ");
        const char *condition = strstr(*line, "; #if ");
        if (g_str_has_prefix(text, "#if "))
            included = all_hold(preparation, text + strlen("#if "));
        else if (g_str_has_prefix(text, "#end"))
            included = true;
        else if (g_str_has_prefix(text, "#add "))
            add_directives(config, directives, text + strlen("#add "));
        else if (included && !is_overridden(directives, *line) &&
                 (!condition || all_hold(preparation, condition + strlen("; #if "))))
            g_string_append(config, *line);
        g_string_append_c(config, '\n');
    }
    return g_string_free_to_bytes(config);
}
