/* Chooses the flags that keep curl from adding to a request or changing it. */
#include "fuzz/report/repro/request.h"

#include "fuzz/report/escape.h"
#include "fuzz/report/repro/config_copy.h"
#include "fuzz/report/repro/stand_ins.h"
#include "prober/net/http_request.h"

#include <string.h>

static void append_word(GString *line, const char *flag, const char *value)
{
    g_autofree char *word = escape_shell(value);
    g_string_append_printf(line, "%s %s", flag, word);
}

static void append_body_source(GString *line, const Request *request)
{
    if (request->data) {
        gsize size = 0;
        const guchar *bytes = g_bytes_get_data(request->data, &size);
        g_string_append(line, "printf '");
        for (gsize i = 0; i < size; i++)
            g_string_append_printf(line, g_ascii_isalnum(bytes[i]) ? "%c" : "\\%03o", bytes[i]);
        g_string_append(line, "' | ");
    } else if (request->body >= 0 || http_is_chunked(request)) {
        g_string_append_printf(line, "filler %" G_GINT64_FORMAT " | ", MAX(request->body, 0));
    }
}

/* curl connects to the listener itself, whatever host the request names. */
static bool append_address(GString *line, const Listener *listener)
{
    g_autofree char *place = config_copy_address(&listener->address, listener->name);
    if (!place)
        return false;
    if (listener->address.storage.ss_family == AF_UNIX) {
        append_word(line, " --unix-socket", place);
    } else {
        g_autofree char *from_anywhere = g_strconcat("::", place, NULL);
        append_word(line, " --connect-to", from_anywhere);
    }
    return true;
}

/* NULL if curl cannot speak to the listener. */
static const char *protocol_flag(const Listener *listener, Proto wish)
{
    const Protocol *protocol = protocol_of(protocol_choose(listener->protocols, wish));
    return !listener->protocols ? NULL : listener->tls ? protocol->curl_tls : protocol->curl;
}

static void append_url(GString *line, const Listener *listener, const Request *request)
{
    const char *host = request->host ? request->host : listener->default_host;
    const bool plain_host = host && g_regex_match_simple("^[\\w.-]+\\z", host, G_REGEX_RAW, 0);
    const bool plain_path = g_regex_match_simple("^/[!$-~]*\\z", request->path, G_REGEX_RAW, 0);
    g_autofree char *header = g_strconcat("Host: ", host, NULL);
    g_autofree char *url =
        g_strconcat(listener->tls ? "https://" : "http://", plain_host ? host : "localhost",
                    plain_path ? request->path : "/", NULL);
    if (host && !plain_host && !request_header(request, "Host"))
        append_word(line, " -H", header);
    if (!plain_path)
        append_word(line, " --request-target", request->path);
    append_word(line, "", url);
}

/* Returns false if curl cannot send one of them. */
static bool append_headers(GString *line, const Request *request, bool has_body)
{
    const bool chunked = http_is_chunked(request);
    if (chunked)
        append_word(line, " -H", "Transfer-Encoding: chunked");
    for (guint i = 0; i < request->headers->len; i++) {
        const char *header = request->headers->pdata[i];
        g_autofree char *name = g_strndup(header, strcspn(header, ":"));
        const char *rest = header + strlen(name) + (header[strlen(name)] == ':');
        const char *value = rest + strspn(rest, " \t");
        /* curl would send the file of that name. */
        if (*name == '@' || !*name)
            return false;
        /* To curl, "Name:" removes a header, and "Name;" is an empty one. */
        g_autofree char *field = g_strconcat(name, *value ? ": " : ";", value, NULL);
        if (!chunked || g_ascii_strcasecmp(field, "Transfer-Encoding: chunked") != 0)
            append_word(line, " -H", field);
    }
    /* The last two come only with a body. */
    static const char *const added_by_curl[] = {"User-Agent", "Accept", "Content-Type", "Expect"};
    for (gsize i = 0; i < G_N_ELEMENTS(added_by_curl) - (has_body ? 0 : 2); i++)
        if (!request_header(request, added_by_curl[i]))
            g_string_append_printf(line, " -H %s:", added_by_curl[i]);
    return true;
}

const char *repro_request_obstacle(const Config *config, const Request *request)
{
    const Listener *listener = config_listener(config, request);
    if (listener && protocols_with(listener->protocols, PROTOCOL_QUIC))
        return "speak HTTP/3, which curl is often built without";
    if (request->from && strchr(request->from, ':'))
        return "send from an IPv6 address of its choice";
    return request_tunnels(request) ? "send this CONNECT"
           : request->streams       ? "open several streams at once"
                                    : NULL;
}

char *repro_request(const Target *target, const Config *config, const Request *request)
{
    const Listener *listener = config_listener(config, request);
    if (!listener || !protocol_flag(listener, request->proto) ||
        request->malformed != MALFORMED_NONE || http_says(request, "Upgrade", "websocket") ||
        stand_ins_lack_upstream(target, config, request))
        return NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    append_body_source(line, request);
    const bool has_body = line->len > 0;
    g_string_append_printf(line, "request%s%s%s", protocol_flag(listener, request->proto),
                           listener->proxy_protocol ? " --haproxy-protocol" : "",
                           has_body ? " --data-binary @-" : "");
    if (g_str_equal(request->method, "HEAD") && !has_body)
        g_string_append(line, " --head");
    else if (!g_str_equal(request->method, has_body ? "POST" : "GET"))
        append_word(line, " -X", request->method);
    if (request->from)
        append_word(line, " --interface", request->from);
    if (!append_headers(line, request, has_body) || !append_address(line, listener))
        return NULL;
    append_url(line, listener, request);
    return g_string_free(g_steal_pointer(&line), FALSE);
}
