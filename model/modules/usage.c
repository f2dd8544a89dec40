/* The tables of contexts and of stock usages. */
#include "model/modules/usage.h"

#include <string.h>

enum {
    IN_MAIN = 0x01000000,
    FIRST_LEVEL = 0x02000000,
    SECOND_LEVEL = 0x04000000,
    THIRD_LEVEL = 0x08000000,
    IN_HTTP_UPSTREAM = 0x10000000,
    IN_LOCATION_IF = 0x40000000,
};

// clang-format off
static const ContextRow contexts[CONTEXT_COUNT] = {
    [CONTEXT_MAIN] = {.family = FAMILY_CORE, .bit = IN_MAIN},
    [CONTEXT_EVENTS] = {FAMILY_EVENT, FIRST_LEVEL, CONTEXT_MAIN, true, "events", "", "",
                        .selector = "events"},
    [CONTEXT_HTTP] = {FAMILY_HTTP, FIRST_LEVEL, CONTEXT_MAIN, true, "http", "", "", "http",
                      {.context = CONTEXT_LOCATION}},
    [CONTEXT_STREAM] = {FAMILY_STREAM, FIRST_LEVEL, CONTEXT_MAIN, true, "stream", "", "", "stream",
                        {.context = CONTEXT_STREAM_SERVER}},
    [CONTEXT_MAIL] = {FAMILY_MAIL, FIRST_LEVEL, CONTEXT_MAIN, false, "mail", "", "", "mail",
                      {.context = CONTEXT_MAIL_SERVER}},
    [CONTEXT_UPSTREAM] = {FAMILY_HTTP, IN_HTTP_UPSTREAM, CONTEXT_HTTP, false, "upstream", "group#",
                          "server 127.0.0.1:9000 max_fails=0; server 127.0.0.1:9001 max_fails=0;",
                          "upstream group#", {CONTEXT_LOCATION, "proxy_pass", "http://group#"}},
    [CONTEXT_STREAM_UPSTREAM] = {FAMILY_STREAM, THIRD_LEVEL, CONTEXT_STREAM, false, "upstream",
                                 "group#", "server 127.0.0.1:9700 max_fails=0;", "upstream group#",
                                 {CONTEXT_STREAM_SERVER, "proxy_pass", "group#"}},
    [CONTEXT_SERVER] = {FAMILY_HTTP, SECOND_LEVEL, CONTEXT_HTTP, false, "server", "",
                        "listen 80; server_name " SAMPLE_HOST ";", "server " SAMPLE_HOST,
                        {.context = CONTEXT_LOCATION}},
    [CONTEXT_STREAM_SERVER] = {FAMILY_STREAM, SECOND_LEVEL, CONTEXT_STREAM, false, "server", "",
                               "listen 71#;", "server 71#",
                               {CONTEXT_STREAM_SERVER, "proxy_pass", "127.0.0.1:9700"}},
    [CONTEXT_MAIL_SERVER] = {FAMILY_MAIL, SECOND_LEVEL, CONTEXT_MAIL, false, "server", "",
                             "listen 73#; protocol smtp;", "server 73#",
                             {CONTEXT_MAIL_SERVER, "auth_http", "127.0.0.1:19003/auth"}},
    [CONTEXT_IF] = {FAMILY_HTTP, IN_LOCATION_IF, CONTEXT_LOCATION, false, "if", "($arg_a)", "",
                    .selector = "if"},
    [CONTEXT_LOCATION] = {FAMILY_HTTP, THIRD_LEVEL, CONTEXT_SERVER, false, "location", "/#/", "",
                          .selector = "location /#/"},
};

#define SERVERS (IN(SERVER) | IN(STREAM_SERVER) | IN(MAIL_SERVER))
#define ZONE(name) name "_cache_path", SAMPLE_FOLDER name "\tkeys_zone=" name ":1m", IN(HTTP), NO_USAGE

static const struct {
    const char *name;
    const char *arguments;
    ContextSet contexts;
    int need;
} stock[STOCK_COUNT] = {
    [STOCK_FILES] = {"alias", "html/", IN(LOCATION), NO_USAGE},
    [STOCK_PROXY] = {"proxy_pass", "http://app", IN(LOCATION), NO_USAGE},
    [STOCK_PROXY_ZONE] = {ZONE("proxy")},
    [STOCK_CACHED_PASS] = {"proxy_pass", "http://app", IN(LOCATION), STOCK_PROXY_ZONE},
    [STOCK_PROXY_KEY] = {"proxy_cache_key", "$request_uri", IN(LOCATION), STOCK_CACHED_PASS},
    [STOCK_CACHE] = {"proxy_cache", "proxy", IN(LOCATION), STOCK_PROXY_KEY},
    [STOCK_CACHED_PROXY] = {"proxy_cache_valid", "10m", IN(LOCATION), STOCK_CACHE},
    [STOCK_FASTCGI_ZONE] = {ZONE("fastcgi")},
    [STOCK_FASTCGI_PASS] = {"fastcgi_pass", "127.0.0.1:9002", IN(LOCATION), STOCK_FASTCGI_ZONE},
    [STOCK_FASTCGI_KEY] = {"fastcgi_cache_key", "$request_uri", IN(LOCATION), STOCK_FASTCGI_PASS},
    [STOCK_CACHED_FASTCGI] = {"fastcgi_cache", "fastcgi", IN(LOCATION), STOCK_FASTCGI_KEY},
    [STOCK_SCGI_ZONE] = {ZONE("scgi")},
    [STOCK_SCGI_PASS] = {"scgi_pass", "127.0.0.1:9004", IN(LOCATION), STOCK_SCGI_ZONE},
    [STOCK_SCGI_KEY] = {"scgi_cache_key", "$request_uri", IN(LOCATION), STOCK_SCGI_PASS},
    [STOCK_CACHED_SCGI] = {"scgi_cache", "scgi", IN(LOCATION), STOCK_SCGI_KEY},
    [STOCK_UWSGI_ZONE] = {ZONE("uwsgi")},
    [STOCK_UWSGI_PASS] = {"uwsgi_pass", "127.0.0.1:9003", IN(LOCATION), STOCK_UWSGI_ZONE},
    [STOCK_UWSGI_KEY] = {"uwsgi_cache_key", "$request_uri", IN(LOCATION), STOCK_UWSGI_PASS},
    [STOCK_CACHED_UWSGI] = {"uwsgi_cache", "uwsgi", IN(LOCATION), STOCK_UWSGI_KEY},
    [STOCK_KEY] = {"ssl_certificate_key", "site.key", SERVERS, NO_USAGE},
    [STOCK_CERTIFICATE] = {"ssl_certificate", "site.crt", SERVERS, STOCK_KEY},
    [STOCK_TLS] = {"listen", "443\tssl", IN(SERVER), STOCK_CERTIFICATE},
    [STOCK_RESOLVER] = {"resolver", "127.0.0.1:19053", SERVERS, NO_USAGE},
    [STOCK_THREADS] = {"thread_pool", "sample\tthreads=2", IN(MAIN), NO_USAGE},
    [STOCK_DAV] = {"dav_methods", "PUT\tDELETE\tMKCOL\tCOPY\tMOVE", IN(LOCATION), STOCK_FILES},
};
// clang-format on

const ContextRow *context_row(Context context)
{
    return &contexts[context];
}

ContextSet command_contexts(const ModuleCommand *command)
{
    ContextSet found = 0;
    for (Context context = 0; context < CONTEXT_OWN; context++)
        if (contexts[context].family == command->family && (command->type & contexts[context].bit))
            found |= CONTEXT_BIT(context);
    return found ? found : IN(OWN);
}

Context innermost_context(ContextSet set)
{
    return (Context)MAX(g_bit_nth_msf(set, -1), 0);
}

void usage_table_init(UsageTable *table)
{
    for (table->count = 0; table->count < STOCK_COUNT; table->count++) {
        Usage *usage = &table->list[table->count];
        *usage = (Usage){.contexts = stock[table->count].contexts,
                         .need = stock[table->count].need,
                         .also = NO_USAGE,
                         .inside = NO_USAGE};
        g_strlcpy(usage->name, stock[table->count].name, sizeof usage->name);
        g_strlcpy(usage->arguments, stock[table->count].arguments, sizeof usage->arguments);
    }
}

int usage_content(const Usage *usage)
{
    static const StockUsage contents[] = {STOCK_CACHED_PROXY, STOCK_CACHED_FASTCGI,
                                          STOCK_CACHED_SCGI, STOCK_CACHED_UWSGI, STOCK_DAV};
    for (gsize index = 0; index < G_N_ELEMENTS(contents) && usage->need == NO_USAGE; index++) {
        const char *name = stock[contents[index]].name;
        if (strncmp(usage->name, name, strcspn(name, "_") + 1) == 0)
            return (int)contents[index];
    }
    return NO_USAGE;
}

bool usage_is_handler(const Usage *usage)
{
    return usage->command && !usage->command->setter && !usage->crashes &&
           (usage->contexts & IN(LOCATION)) && !(usage->contexts & IN(HTTP));
}
