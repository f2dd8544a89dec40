/* Shared zones and timeouts. */
#include "prober/config/budgets.h"

#include "prober/config/stock.h"
#include "prober/config/values.h"

#include <string.h>

enum { DEFAULT_TIMEOUT_MS = 60000, SHORT_DEFAULT_TIMEOUT_MS = 30000 };

/* "NAME:SIZE", or NULL. The caller frees it. */
static char *declared_zone(const Directive *directive)
{
    static const char *const options[] = {"zone=", "keys_zone=", "shared:", NULL};
    if (directive->count == 2 &&
        (directive_is(directive, "zone") || directive_is(directive, "lua_shared_dict")))
        return g_strjoin(":", directive->arguments[0], directive->arguments[1], NULL);
    for (const char *const *option = options; *option; option++) {
        const char *value = directive_option(directive, *option);
        if (value && strchr(value, ':'))
            return g_strdup(value);
    }
    return NULL;
}

GPtrArray *config_zones(const ConfigTree *tree, guint64 *bytes)
{
    GPtrArray *zones = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    *bytes = 0;
    for (guint i = 0; i < tree->directives->len; i++) {
        const Directive *directive = tree->directives->pdata[i];
        g_autofree char *zone = declared_zone(directive);
        if (!zone)
            continue;
        const gint64 size = parse_size(strrchr(zone, ':') + 1);
        *strrchr(zone, ':') = '\0';
        if (size < 0 || !g_hash_table_add(seen, g_strdup(zone)))
            continue;
        *bytes += (guint64)size;
        /* Another module is free to give its zone some other name than the one written. */
        if (is_stock_directive(directive->name) || directive_is(directive, "lua_shared_dict"))
            g_ptr_array_add(zones, g_steal_pointer(&zone));
    }
    return zones;
}

static bool limits_an_exchange(const char *name)
{
    static const char *const others[] = {"keepalive",  "lingering", "session", "shutdown",
                                         "cache_lock", "idle",      NULL};
    for (const char *const *other = others; *other; other++)
        if (strstr(name, *other))
            return false;
    return g_str_has_suffix(name, "_timeout");
}

gint64 config_shortest_timeout(const ConfigTree *tree)
{
    /* preread_timeout, proxy_protocol_timeout and resolver_timeout have the shorter default. */
    const bool brisk = block_find(tree->root, "stream") || config_named(tree, "resolver")->len > 0;
    gint64 shortest = brisk ? SHORT_DEFAULT_TIMEOUT_MS : DEFAULT_TIMEOUT_MS;
    for (guint i = 0; i < tree->directives->len; i++) {
        const Directive *directive = tree->directives->pdata[i];
        if (!limits_an_exchange(directive->name))
            continue;
        const gint64 timeout = parse_milliseconds(directive_argument(directive, 0));
        if (timeout > 0)
            shortest = MIN(shortest, timeout);
    }
    return shortest;
}
