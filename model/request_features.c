/* The features of a request: each is one way to change it at random. */
#include "model/request_features.h"

#include "model/text.h"

#include <string.h>

enum { WORD_LIMIT = 200, DATAGRAM_LIMIT = 16385 };

/* A word from the dictionary, made safe for a URL and for a header. */
static char *draw_word(Swarm *swarm)
{
    const char *word = random_string(&swarm->random, swarm->surface->words);
    g_autofree char *cut = g_strndup(word && *word ? word : "a", WORD_LIMIT);

    return g_uri_escape_string(cut, NULL, FALSE);
}

static char *draw_value(Swarm *swarm)
{
    static const char *const values[] = {
        "",      "0",          "1",           "2",          "-1",
        "10",    "1.5",        "1,5",         "1e3",        "0x10",
        "65536", "2147483648", "-2147483649", "4294967296", "18446744073709551616",
        "a",     "b",          "on",          "true",       "null",
        "ID",    "id",         "%00",         "%",          "%C4%B0",
        "%s%n",  "a+b",        "..%2F..%2F",  "a=b;c=d",    "%0D%0A",
    };
    static const guint lengths[] = {16, 32, 64, 128, 256, 1024, 4096};

    if (random_chance(&swarm->random, 20))
        return draw_word(swarm);
    if (!random_chance(&swarm->random, 12))
        return g_strdup(RANDOM_ITEM(&swarm->random, values));
    const guint length = RANDOM_ITEM(&swarm->random, lengths);
    return g_strnfill(random_between(&swarm->random, length - 1, length + 1), 'a');
}

/* The name that `pair` has before `joint`, with a new value. */
static char *with_new_value(Swarm *swarm, const char *pair, const char *joint)
{
    const char stop[] = {*joint, '\0'};
    g_autofree char *value = draw_value(swarm);

    return g_strdup_printf("%.*s%s%s", (int)strcspn(pair, stop), pair, joint, value);
}

void draw_method(Swarm *swarm, const Route *route, Request *request)
{
    static const char *const methods[] = {"HEAD", "HEAD",   "POST",    "POST",
                                          "PUT",  "DELETE", "OPTIONS", "PATCH"};
    const char *method = random_of_strv(&swarm->random, route->methods);

    if (!method || random_chance(&swarm->random, 25))
        method = RANDOM_ITEM(&swarm->random, methods);
    request_set_method(request, method);
    if (!request_has_body(request) && (g_str_equal(method, "POST") || g_str_equal(method, "PUT")))
        request->body = random_magnitude(&swarm->random, 7);
}

static void use_path(Swarm *swarm, const Route *route, Request *request)
{
    const char *path = random_of_strv(&swarm->random, route->paths);

    if (path)
        request_set_path(request, path);
}

static void add_piece(Request *request, const char *piece)
{
    const gsize length = strcspn(request->path, "?");
    const char *joint = length > 0 && request->path[length - 1] == '/' ? "" : "/";
    g_autofree char *path = g_strdup_printf("%.*s%s%s", (int)length, request->path, joint, piece);

    if (*path == '/')
        request_set_path(request, path);
}

static void use_odd_path(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    static const char *const pieces[] = {"", "a", "b", "1", "a/b.txt", "./", "a/..", "%20", "I"};

    add_piece(request, RANDOM_ITEM(&swarm->random, pieces));
}

static void use_word_path(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    g_autofree char *word = draw_word(swarm);

    add_piece(request, word);
}

static void use_arguments(Swarm *swarm, const Route *route, Request *request)
{
    for (guint left = random_magnitude(&swarm->random, 1); left > 0; left--) {
        const char *pair = random_of_strv(&swarm->random, route->arguments);
        if (!pair)
            return;
        g_autofree char *changed = with_new_value(swarm, pair, "=");
        request_add_argument(request, random_chance(&swarm->random, 60) ? pair : changed);
    }
}

static void use_reply_size(Swarm *swarm, const Route *route, Request *request)
{
    if (route->proxied)
        request_ask_for_size(request, draw_size(&swarm->random));
}

static void use_reply_shape(Swarm *swarm, const Route *route, Request *request)
{
    request_add_argument(request, random_of_strv(&swarm->random, route->shapes));
}

static void use_word_argument(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    g_autofree char *name = draw_word(swarm);
    g_autofree char *pair = with_new_value(swarm, name, "=");

    request_add_argument(request, pair);
}

/* These frame the exchange, so a stray value would make the client itself the one at fault. */
static bool is_framing(const char *header)
{
    static const char *const names[] = {
        "Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Expect", "TE"};
    const gsize length = strcspn(header, ":");

    for (guint index = 0; index < G_N_ELEMENTS(names); index++)
        if (strlen(names[index]) == length && !g_ascii_strncasecmp(header, names[index], length))
            return true;
    return false;
}

static void use_headers(Swarm *swarm, const Route *route, Request *request)
{
    for (guint left = random_magnitude(&swarm->random, 1); left > 0; left--) {
        const char *header = random_of_strv(&swarm->random, route->headers);
        if (!header)
            return;
        g_autofree char *changed = with_new_value(swarm, header, ": ");
        const bool keep = is_framing(header) || random_chance(&swarm->random, 70);
        request_add_header(request, keep ? header : changed);
    }
}

static void use_word_header(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    g_autofree char *word = draw_word(swarm);
    /* nginx ignores a name with an underscore, and $http_a_b reads the header A-B. */
    g_autofree char *header = with_new_value(swarm, g_strdelimit(word, "_%.~", '-'), ": ");

    if (!is_framing(header))
        request_add_header(request, header);
}

static void use_common_header(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    static const char *const headers[] = {
        "Accept: application/json",
        "Accept: text/event-stream",
        "Accept-Language: tr, de;q=0.5",
        "Authorization: Basic dXNlcjpwYXNz",
        "Authorization: Bearer a.b.c",
        "Cache-Control: no-cache",
        "Content-Type: application/json",
        "Content-Type: application/x-www-form-urlencoded",
        "Content-Type: multipart/form-data; boundary=a",
        "Cookie: id=1; session=a",
        "If-Match: \"a\"",
        "If-Modified-Since: Thu, 01 Jan 1970 00:00:01 GMT",
        "If-None-Match: *",
        "Origin: http://a.test",
        "Referer: http://a.test/",
        "X-Forwarded-For: 192.0.2.1, 2001:db8::1",
        "X-Request-ID: 1",
    };

    request_add_header(request, RANDOM_ITEM(&swarm->random, headers));
}

static void use_body(Swarm *swarm, const Route *route, Request *request)
{
    const guint size = draw_size(&swarm->random);

    request_set_length(request, !route_has_status(route) ? CLAMP(size, 1, DATAGRAM_LIMIT) : size);
    if (route_has_status(route) && g_str_equal(request->method, "GET"))
        request_set_method(request, "POST");
}

static void use_data(Swarm *swarm, const Route *route, Request *request)
{
    g_autofree char *name = draw_word(swarm);
    g_autofree char *value = draw_value(swarm);
    const bool json = random_chance(&swarm->random, 50);
    char *data = json ? g_strdup_printf("{\"%s\":\"%s\",\"n\":1.5}", name, value)
                      : g_strdup_printf("%s=%s", name, value);

    use_body(swarm, route, request);
    request->body = -1;
    request->data = g_bytes_new_take(data, strlen(data));
    if (route_has_status(route))
        request_add_header(request, json ? "Content-Type: application/json"
                                         : "Content-Type: application/x-www-form-urlencoded");
}

static void add_body_header(Swarm *swarm, const Route *route, Request *request, const char *header)
{
    if (protocol_has(request->proto, PROTOCOL_LEGACY))
        return;
    if (!request_has_body(request))
        use_body(swarm, route, request);
    request_add_header(request, header);
}

static void use_chunks(Swarm *swarm, const Route *route, Request *request)
{
    if (protocols_with(route->protocols, PROTOCOL_CHUNKS) &&
        protocol_has(request->proto, PROTOCOL_CHUNKS))
        add_body_header(swarm, route, request, "Transfer-Encoding: chunked");
}

static void use_expect(Swarm *swarm, const Route *route, Request *request)
{
    add_body_header(swarm, route, request, "Expect: 100-continue");
}

static void use_range(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    static const char *const ranges[] = {
        "Range: bytes=0-0",     "Range: bytes=1-",           "Range: bytes=-1",
        "Range: bytes=0-1,3-4", "Range: bytes=4095-8192",    "Range: bytes=5-2",
        "Range: bytes=0-,0-",   "Range: bytes=99999999999-",
    };

    request_add_header(request, RANDOM_ITEM(&swarm->random, ranges));
}

static void use_gzip(Swarm *swarm G_GNUC_UNUSED, const Route *route G_GNUC_UNUSED, Request *request)
{
    request_add_header(request, "Accept-Encoding: gzip");
}

static void use_websocket(Swarm *swarm G_GNUC_UNUSED, const Route *route, Request *request)
{
    if (protocols_with(route->protocols, PROTOCOL_UPGRADES) && !request->proto &&
        !request_has_body(request))
        request_add_header(request, "Upgrade: websocket");
}

/* One of the route's protocols that a request must ask for: a legacy one, or an optional one. */
static void use_protocol(Swarm *swarm, const Route *route, Request *request, bool legacy)
{
    Proto choices[PROTO_COUNT];
    guint count = 0;

    for (Proto proto = PROTO_DEFAULT; proto < PROTO_COUNT; proto++)
        if ((route->protocols & PROTO_BIT(proto)) &&
            (legacy ? protocol_has(proto, PROTOCOL_LEGACY) : protocol_of(proto)->option != NULL))
            choices[count++] = proto;
    if (count && !request_header(request, "Transfer-Encoding"))
        request->proto = choices[count > 1 ? random_between(&swarm->random, 0, count - 1) : 0];
}

static void use_legacy_protocol(Swarm *swarm, const Route *route, Request *request)
{
    use_protocol(swarm, route, request, true);
}

static void use_optional_protocol(Swarm *swarm, const Route *route, Request *request)
{
    use_protocol(swarm, route, request, false);
}

static void use_malformed(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    request->malformed = random_between(&swarm->random, MALFORMED_NONE + 1, MALFORMED_COUNT - 1);
}

/* Code that folds case by the locale goes wrong only where the two sides differ in an I. */
static void use_other_case(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    for (guint index = 0; index < request->headers->len; index++) {
        char *header = request->headers->pdata[index];
        const bool upper = random_chance(&swarm->random, 60);
        const bool whole = !is_framing(header) && random_chance(&swarm->random, 20);
        for (char *at = header; *at && (whole || *at != ':'); at++)
            *at = (upper ? g_ascii_toupper : g_ascii_tolower)(*at);
    }
}

static bool speaks_quic(const Route *route)
{
    return protocols_with(route->protocols, PROTOCOL_QUIC);
}

static void use_streams(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    request->streams = random_between(&swarm->random, 2, 4);
}

static void use_quic_act(Swarm *swarm, const Route *route G_GNUC_UNUSED, Request *request)
{
    request->quic = random_between(&swarm->random, QUIC_MIGRATE, QUIC_RESUME);
}

static bool has_shapes(const Route *route)
{
    return route->shapes[0];
}

static bool has_clients(const Route *route)
{
    return route->clients && *route->clients;
}

static void use_client(Swarm *swarm, const Route *route, Request *request)
{
    text_replace(&request->from, g_strdup(random_of_strv(&swarm->random, route->clients)));
}

/* In the order in which they are applied: the protocol rules out some of what follows. */
static const RequestFeature features[] = {
    {use_legacy_protocol, .percent = 12},
    {use_optional_protocol, .percent = 50},
    {draw_method, .percent = 35},
    {use_path, .percent = 50, .mail = true},
    {use_odd_path, .percent = 10},
    {use_word_path, .percent = 6, .word = true},
    {use_reply_size, .percent = 40},
    {use_arguments, .percent = 65},
    {use_word_argument, .percent = 20, .word = true},
    {use_headers, .percent = 65},
    {use_word_header, .percent = 15, .word = true},
    {use_common_header, .percent = 20},
    {use_body, .percent = 20, .streams = true},
    {use_data, .percent = 8, .streams = true, .word = true},
    {use_chunks, .percent = 10},
    {use_expect, .percent = 6},
    {use_range, .percent = 12},
    {use_gzip, .percent = 30},
    {use_websocket, .percent = 8},
    {use_malformed, .percent = 12},
    {use_other_case, .percent = 50},
    {use_streams, .percent = 25, .needs = speaks_quic},
    {use_quic_act, .percent = 30, .needs = speaks_quic},
    {use_client, .percent = 50, .needs = has_clients},
    {use_reply_shape, .percent = 70, .needs = has_shapes},
};
G_STATIC_ASSERT(G_N_ELEMENTS(features) <= FEATURE_LIMIT);

const RequestFeature *request_feature(guint index)
{
    return index < G_N_ELEMENTS(features) ? &features[index] : NULL;
}

bool feature_fits(const RequestFeature *feature, const Route *route)
{
    if (feature->needs)
        return feature->needs(route);
    return route_has_status(route) || feature->streams ||
           (feature->mail && protocols_with(route->protocols, PROTOCOL_MAIL));
}
