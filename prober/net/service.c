/* What the services have in common. */
#include "prober/net/service.h"

void conversation_init(Conversation *conversation, UpstreamProtocol protocol, bool datagram)
{
    static const Service *const services[] = {
        [UPSTREAM_HTTP] = &http_service,           [UPSTREAM_FASTCGI] = &fastcgi_service,
        [UPSTREAM_UWSGI] = &uwsgi_service,         [UPSTREAM_SCGI] = &scgi_service,
        [UPSTREAM_MEMCACHED] = &memcached_service, [UPSTREAM_GRPC] = &grpc_service,
        [UPSTREAM_STREAM] = &stream_service,       [UPSTREAM_DNS] = &dns_service};
    *conversation = (Conversation){.service = services[protocol],
                                   .datagram = datagram,
                                   .pending = g_string_new(NULL),
                                   .chatter = g_string_new(NULL),
                                   .method = g_string_new(NULL),
                                   .path = g_string_new(NULL)};
}

void conversation_clear(Conversation *conversation)
{
    if (conversation->state && conversation->service->release)
        conversation->service->release(conversation);
    else
        g_free(conversation->state);
    g_string_free(conversation->pending, TRUE);
    g_string_free(conversation->chatter, TRUE);
    g_string_free(conversation->method, TRUE);
    g_string_free(conversation->path, TRUE);
}

void conversation_answer(Conversation *conversation, Answer *answer)
{
    *answer = (Answer){.bytes = g_string_sized_new(BODY_DEFAULT_LENGTH + 500)};
    conversation->service->answer(conversation, answer);
    /* A reply with no body is whole only with all of its head. */
    if (!answer->body_end)
        answer->body_start = answer->body_end = answer->bytes->len;
    g_string_truncate(conversation->pending, 0);
    g_string_truncate(conversation->method, 0);
    g_string_truncate(conversation->path, 0);
    conversation->upload = (Digest){0};
}

bool conversation_gather(Conversation *conversation, Span *input, gsize length)
{
    GString *pending = conversation->pending;
    if (pending->len < length)
        buffer_add(pending, span_take(input, length - pending->len));
    return pending->len >= length;
}

bool conversation_gather_line(Conversation *conversation, Span *input)
{
    const char *end = input->length ? memchr(input->data, '\n', input->length) : NULL;
    buffer_add(conversation->pending,
               span_take(input, end ? (gsize)(end - input->data) + 1 : input->length));
    return end != NULL;
}

Body conversation_body(const Conversation *conversation)
{
    Span path = span_of_buffer(conversation->path);
    return body_for_path(conversation->ignores_query ? span_take_until(&path, '?') : path);
}

bool conversation_is_head(const Conversation *conversation)
{
    return strcmp(conversation->method->str, "HEAD") == 0;
}

void answer_add_body(Answer *answer, const Body *body)
{
    answer->body_start = answer->bytes->len;
    body_append(body, 0, body->length, answer->bytes);
    answer->body_end = answer->bytes->len;
    answer->body = body_digest(body);
}

/* Version 1 is a line that starts with "P". Version 2 starts with a carriage return, and its
 * fixed part ends in the length of the rest. */
void proxy_skip(ProxySkipper *skipper, Span *input)
{
    enum { FIXED_PART = 16 };
    while (input->length && !skipper->done) {
        if (skipper->seen == 0 && input->data[0] == '\r')
            skipper->binary_length = FIXED_PART;
        if (skipper->seen == 0 && input->data[0] != '\r' && input->data[0] != 'P') {
            skipper->done = true;
            return;
        }
        guint8 byte = (guint8)*span_take(input, 1).data;
        skipper->seen++;
        if (skipper->binary_length && skipper->seen == FIXED_PART - 1)
            skipper->binary_length += (gsize)byte << 8;
        if (skipper->binary_length && skipper->seen == FIXED_PART)
            skipper->binary_length += byte;
        skipper->done =
            skipper->binary_length ? skipper->seen == skipper->binary_length : byte == '\n';
    }
}
