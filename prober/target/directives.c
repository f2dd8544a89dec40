/* Adds the lines of --directive to a config of the user's own. */
#include "prober/target/preparation.h"

#include <string.h>

bool directives_check(char *const *directives, GError **error)
{
    for (; directives && *directives; directives++)
        if (!g_regex_match_simple("^(main|http|server|location):", *directives, G_REGEX_RAW, 0))
            return fail(
                error, ERROR_INPUT,
                "--directive '%s' must start with main:, http:, server: or location:", *directives);
    return true;
}

char *directives_for(char *const *directives, const char *context)
{
    GString *lines = g_string_new(NULL);
    guint number = 0;
    for (; directives && *directives; directives++) {
        if (!g_str_has_prefix(*directives, context) || (*directives)[strlen(context)] != ':')
            continue;
        g_autofree char *text = g_strstrip(g_strdup(*directives + strlen(context) + 1));
        const char *ending = g_str_has_suffix(text, ";") || g_str_has_suffix(text, "}") ? "" : ";";
        const char *gap = strchr(text, '#') ? "\n" : " ";
        if (strcmp(context, "location") == 0)
            g_string_append_printf(lines, "location /directive/%u { %s%s%s} ", ++number, text,
                                   ending, gap);
        else
            g_string_append_printf(lines, "%s%s%s", text, ending, gap);
    }
    return g_string_free(lines, false);
}

/* nginx refuses a second setting of most directives that take one value. */
static void drop_overridden(Edits *edits, const Directive *block, char *const *directives,
                            const char *context)
{
    static const char *const repeatable[] = {
        "listen",     "include",     "load_module",      "env",
        "allow",      "deny",        "mirror",           "limit_req",
        "access_log", "server_name", "set_real_ip_from", NULL};
    for (; *directives; directives++) {
        const char *text = strchr(*directives, ':') + 1;
        text += strspn(text, " \t");
        g_autofree char *name = g_strndup(text, strcspn(text, " \t;"));
        const Directive *own = block_find(block, name);
        if (g_str_has_prefix(*directives, context) && own && own->count == 1 && !own->children &&
            !g_strv_contains(repeatable, name))
            edits_remove(edits, own);
    }
}

/* At the end of the block, so that a line may use what the block declares. */
static void extend(Edits *edits, const Directive *block, char *const *directives,
                   const char *context)
{
    g_autofree char *lines = directives_for(directives, context);
    if (strcmp(context, "location") != 0)
        drop_overridden(edits, block, directives, context);
    if (!block->parent)
        edits_add_first(edits, block, lines);
    else
        edits_add_last(edits, block, lines);
}

static bool wants(char *const *directives, const char *context)
{
    g_autofree char *lines = directives_for(directives, context);
    return *lines != '\0';
}

bool directives_amend(char *const *directives, const ConfigTree *tree, GHashTable *files,
                      GError **error)
{
    g_autoptr(Edits) edits = edits_new();
    const Directive *http = block_find(tree->root, "http");
    guint servers = 0;
    extend(edits, tree->root, directives, "main");
    if (http && http->children)
        extend(edits, http, directives, "http");
    for (guint i = 0; http && http->children && i < http->children->len; i++) {
        const Directive *server = http->children->pdata[i];
        if (!directive_is(server, "server") || !server->children)
            continue;
        servers++;
        extend(edits, server, directives, "server");
        extend(edits, server, directives, "location");
    }
    const bool wants_server = wants(directives, "server") || wants(directives, "location");
    if (!tree->problem && (wants_server ? servers == 0 : wants(directives, "http") && !http))
        return fail(error, ERROR_INPUT, "%s has no http %s for --directive to add to",
                    tree->root->file->path, wants_server ? "server" : "block");
    for (guint i = 0; i < tree->files->len; i++) {
        const ConfigFile *file = tree->files->pdata[i];
        GBytes *content = edits_render(edits, file);
        if (content)
            g_hash_table_insert(files, g_strdup(file->path), content);
    }
    return true;
}
