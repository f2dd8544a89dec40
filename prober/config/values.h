/* The values that directives take: numbers, sizes, times, addresses and text with variables. */
#pragma once

#include "prober/config/tree.h"

/* Each returns -1 for text that nginx would refuse. */
gint64 parse_number(const char *text);
gint64 parse_size(const char *text);
gint64 parse_milliseconds(const char *text);

/* An address as a config spells it. */
typedef struct {
    char *socket; /* the path of a unix socket; or else */
    char *host;   /* a lower-case name, or an IP address in its usual form without brackets */
    guint port;   /* 0 if none was given */
} Place;

/* Reads "unix:PATH", "HOST", "HOST:PORT" or "[IPV6]:PORT" from the start of `text`, and returns
 * the rest, such as a URL's path, or NULL if there is no such address. */
const char *place_parse(const char *text, Place *place);
/* The same for `listen`, which also takes "PORT", "*:PORT" and a range, of which the first counts.
 */
bool place_parse_listen(const char *text, Place *place);
void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)
/* The caller frees it. */
char *place_print(const Place *place);
bool place_is_ipv6(const Place *place);
bool place_is_wildcard(const Place *place);

/* Finds the next `$name` or `${name}` at or after `text`. Returns its name, which the caller frees,
 * or NULL. */
char *next_variable(const char *text, const char **start, const char **end);

/* What `set` and `map` may put into each variable. */
typedef struct Variables Variables;
Variables *variables_new(const ConfigTree *tree);
void variables_free(Variables *variables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variables, variables_free)
/* The texts that an argument of `user` may become, up to a limit. Variables whose values the
 * config does not tell are left in. The caller drops the array. */
GPtrArray *variables_expand(const Variables *variables, const Directive *user, const char *text);

/* Adds a copy of `text` to a short list, unless it is there or the list has `limit` items. */
void add_distinct(GPtrArray *list, const char *text, guint limit);
