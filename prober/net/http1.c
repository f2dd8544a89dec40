/* HTTP/1 parsing by http-parser. */
#include "prober/net/http1.h"

#include <http_parser.h>
#include <limits.h>

enum { NAME_SIZE = 128, VALUE_SIZE = 2048, HEAD_LIMIT = 1 << 20 };

struct Http1Parser {
    http_parser library;
    Http1Kind kind;
    const Http1Events *events;
    gpointer owner;
    bool in_value;
    bool in_body;
    bool whole;
    gsize name_length;
    gsize value_length;
    char name[NAME_SIZE];
    char value[VALUE_SIZE];
};

static void gather(char *buffer, gsize size, gsize *length, const char *data, gsize count)
{
    count = MIN(count, size - *length);
    memcpy(buffer + *length, data, count);
    *length += count;
}

static void emit_header(Http1Parser *parser)
{
    if (parser->in_value && !parser->in_body)
        parser->events->header(parser->owner, (Span){parser->name, parser->name_length},
                               (Span){parser->value, parser->value_length});
    parser->name_length = parser->value_length = 0;
    parser->in_value = false;
}

static int on_name(http_parser *library, const char *data, size_t length)
{
    Http1Parser *parser = library->data;
    if (parser->in_value)
        emit_header(parser);
    gather(parser->name, NAME_SIZE, &parser->name_length, data, length);
    return 0;
}

static int on_value(http_parser *library, const char *data, size_t length)
{
    Http1Parser *parser = library->data;
    parser->in_value = true;
    gather(parser->value, VALUE_SIZE, &parser->value_length, data, length);
    return 0;
}

static int on_head(http_parser *library)
{
    enum { READ_BODY, SKIP_BODY };
    Http1Parser *parser = library->data;
    emit_header(parser);
    parser->in_body = true;
    bool persistent = library->http_minor > 0 ? !(library->flags & F_CONNECTION_CLOSE)
                                              : library->flags & F_CONNECTION_KEEP_ALIVE;
    Http1Head head = {
        .status = library->status_code,
        .keepalive = persistent,
        .framed = (library->flags & F_CHUNKED) || library->content_length != ULLONG_MAX,
    };
    /* The owner decides what is a tunnel. */
    library->upgrade = 0;
    return parser->events->head(parser->owner, &head) ? READ_BODY : SKIP_BODY;
}

static int on_body(http_parser *library, const char *data, size_t length)
{
    Http1Parser *parser = library->data;
    parser->events->body(parser->owner, (Span){data, length});
    return 0;
}

static int on_end(http_parser *library)
{
    Http1Parser *parser = library->data;
    parser->whole = true;
    http_parser_pause(library, 1);
    return 0;
}

static void restart(Http1Parser *parser)
{
    http_parser_init(&parser->library,
                     parser->kind == HTTP1_REQUESTS ? HTTP_REQUEST : HTTP_RESPONSE);
    parser->library.data = parser;
    /* nginx passes control characters in a header's value on, in both directions. */
    parser->library.lenient_http_headers = 1;
    parser->in_value = parser->in_body = parser->whole = false;
    parser->name_length = parser->value_length = 0;
}

Http1Parser *http1_parser_new(Http1Kind kind, const Http1Events *events, gpointer owner)
{
    Http1Parser *parser = g_new(Http1Parser, 1);
    parser->kind = kind;
    parser->events = events;
    parser->owner = owner;
    http_parser_set_max_header_size(HEAD_LIMIT);
    restart(parser);
    return parser;
}

Http1Progress http1_parse(Http1Parser *parser, Span *input)
{
    static const http_parser_settings settings = {.on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head,
                                                  .on_body = on_body,
                                                  .on_message_complete = on_end};
    if (!input->length)
        return HTTP1_MORE;
    span_take(input, http_parser_execute(&parser->library, &settings, input->data, input->length));
    if (parser->whole) {
        restart(parser);
        return HTTP1_WHOLE;
    }
    return HTTP_PARSER_ERRNO(&parser->library) == HPE_OK ? HTTP1_MORE : HTTP1_INVALID;
}
