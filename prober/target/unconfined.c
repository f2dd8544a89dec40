/* Refuses, for a run without the sandbox, a config that could reach a real server. */
#include "prober/target/preparation.h"

#include <string.h>

/* Asks the kernel's tables, so that the real server is neither connected to nor bound against. */
static bool port_is_served(guint port, bool udp)
{
    static const char *const tables[] = {"/proc/net/tcp", "/proc/net/tcp6", "/proc/net/udp",
                                         "/proc/net/udp6"};
    g_autofree char *pattern = g_strdup_printf(":%04X 0+:0000 0[A7] ", port);
    for (gsize i = 0; i < 2; i++) {
        g_autofree char *table = NULL;
        if (g_file_get_contents(tables[i + (udp ? 2 : 0)], &table, NULL, NULL) &&
            g_regex_match_simple(pattern, table, G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

static const char *obstacle_to(const Pass *pass, bool own)
{
    const Place *place = &pass->place;
    if (pass->computed || pass->guessed)
        return "is chosen by variables or by a module";
    if (own || pass->protocol == UPSTREAM_DNS)
        return NULL;
    if (place->host && !place_is_loopback(place))
        return "is not a loopback address";
    if (place->socket ? path_exists(place->socket) : port_is_served(place->port, pass->udp))
        return "is in use by a real server";
    return NULL;
}

bool unconfined_check_pass(const Pass *pass, bool own, GError **error)
{
    const char *obstacle = obstacle_to(pass, own);
    return !obstacle ||
           refuse(pass->directive, error,
                  "the upstream %s %s, so the fuzzer cannot stand in for it without the sandbox",
                  pass->directive->arguments[pass->argument], obstacle);
}

static bool may_connect(const Directive *directive)
{
    if (directive->script)
        return strstr(directive->script, "connect") || strstr(directive->script, "resty.");
    return strstr(directive->name, "_by_lua") || g_str_has_prefix(directive->name, "js_") ||
           g_str_has_prefix(directive->name, "perl");
}

bool unconfined_check_scripts(const ConfigTree *tree, GError **error)
{
    for (guint i = 0; i < tree->directives->len; i++)
        if (may_connect(tree->directives->pdata[i]))
            return refuse(tree->directives->pdata[i], error,
                          "a script may connect anywhere, so it needs the sandbox");
    return true;
}
