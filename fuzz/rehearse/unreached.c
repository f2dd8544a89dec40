/* Names the edits that no listed change was traced to, so that a short list of changes is not taken
 * for the whole. An edit is traced if an aspect that its directive decides changed in its block. */
#include "fuzz/rehearse/parts.h"

#include "prober/config/samples.h"

#include <string.h>

#define ROUTING                                                                                    \
    "^(status|redirect|body|upstream|upstream request|auth_request|listener .*|"                   \
    "upstream header SCRIPT_FILENAME)$"

/* A directive with no row is never traced. Both fields are regexes; in the second, %s stands for
 * the header that the first argument names. */
static const struct {
    const char *directives;
    const char *aspects;
} rows[] = {
    {"^(http|stream|server|location|if)$", ""},
    {"^(return|rewrite|try_files|root|alias|index|autoindex|error_page|server_name|\\w+_pass)$",
     ROUTING},
    {"^(allow|deny|satisfy|internal|limit_except|auth_basic|auth_basic_user_file|auth_request|"
     "client_max_body_size|ssl_verify_client)$",
     "^(status|auth_request|client certificate)$"},
    {"^listen$", "^(listener .*|protocol|status)$"},
    {"^upstream$", "^upstream$"},
    {"^(add_header|more_set_headers|more_clear_headers|\\w+_hide_header)$", "^header %s$"},
    {"^(\\w+_set_header|\\w+_param)$", "^upstream header %s$"},
    {"^proxy_http_version$", "^upstream request$"},
    {"^expires$", "^header (Cache-Control|Expires)$"},
    {"^(gzip|gzip_types|gzip_min_length|gzip_proxied|gzip_static)$", "^header Content-Encoding$"},
    {"^gzip_vary$", "^header Vary$"},
    {"^(types|default_type|charset|charset_types)$", "^header Content-Type$"},
    {"^server_tokens$", "^header Server$"},
    {"^(absolute_redirect|port_in_redirect|server_name_in_redirect)$", "^redirect$"},
    {"^ssl_protocols$", "^TLS "},
    {"^ssl_certificate(_key)?$", "^certificate$"},
    {"^http2$", "^protocol$"},
};

static void note_block(GHashTable *changed, const Directive *block, const char *what)
{
    for (; block; block = block->parent) {
        if (!g_hash_table_contains(changed, block))
            g_hash_table_insert(changed, (gpointer)block,
                                g_hash_table_new(g_str_hash, g_str_equal));
        g_hash_table_add(g_hash_table_lookup(changed, block), (gpointer)g_intern_string(what));
    }
}

void unreached_note_change(const Rehearser *rehearser, const Probe *probe, const char *what)
{
    for (MoveSide side = 0; side < SIDE_COUNT; side++) {
        const Location *location = probe->locations[side];
        if (!location)
            continue;
        note_block(rehearser->changed, location->block, what);
        note_block(rehearser->changed, location_fallback(location)->block, what);
    }
}

/* A row of a table, or a server of an upstream, counts as its block. */
static const Directive *subject_of(const Directive *directive)
{
    const bool member = directive_is(directive, "server") && !directive->children;
    return directive->entry || member ? directive->parent : directive;
}

/* The block whose requests a directive bears on. */
static const Directive *scope_of(const Directive *directive)
{
    static const char *const scopes[] = {"location", "server", "http", "stream", NULL};
    while (directive->parent && !(directive->children && g_strv_contains(scopes, directive->name)))
        directive = directive->parent;
    return directive;
}

static bool is_traced(const Rehearser *rehearser, const Directive *directive)
{
    const Directive *subject = directive ? subject_of(directive) : NULL;
    GHashTable *changed =
        subject ? g_hash_table_lookup(rehearser->changed, scope_of(subject)) : NULL;
    for (gsize row = 0; changed && row < G_N_ELEMENTS(rows); row++) {
        if (!g_regex_match(regex_compiled(rows[row].directives, false), subject->name, 0, NULL))
            continue;
        const char *first = directive_argument(subject, 0);
        g_autofree char *name = g_regex_escape_string(first, (int)strcspn(first, ": "));
        g_autoptr(GString) pattern = g_string_new(rows[row].aspects);
        g_string_replace(pattern, "%s", name, 1);
        const GRegex *aspects = regex_compiled(pattern->str, true);
        g_autoptr(GList) seen = g_hash_table_get_keys(changed);
        for (const GList *what = seen; aspects && what; what = what->next)
            if (g_regex_match(aspects, what->data, 0, NULL))
                return true;
    }
    return false;
}

/* Similar edits in a row share a line. */
static void add_line(GPtrArray *lines, const char *start, guint number)
{
    g_autofree char *last = lines->len && g_str_has_prefix(lines->pdata[lines->len - 1], start)
                                ? g_ptr_array_steal_index(lines, lines->len - 1)
                                : NULL;
    g_ptr_array_add(lines,
                    g_strdup_printf("%s%s%u", last ? last : start, last ? ", " : "", number));
}

void unreached_list(const Rehearser *rehearser)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rehearser->differences->len; i++) {
        const ConfigDifference *edit = &g_array_index(rehearser->differences, ConfigDifference, i);
        const Directive *directive = edit->after ? edit->after : edit->before;
        const Directive *subject = subject_of(directive);
        if (is_traced(rehearser, edit->before) || is_traced(rehearser, edit->after) ||
            !g_hash_table_add(named, (gpointer)subject))
            continue;
        const bool changed = subject != directive || (edit->before && edit->after);
        g_autofree char *start = g_strdup_printf("%s is %s %s:", subject->name,
                                                 changed       ? "changed in"
                                                 : edit->after ? "added in"
                                                               : "removed from",
                                                 directive->file->path);
        add_line(rehearser->result->lines[LINES_UNREACHED], start, directive->line);
    }
}
