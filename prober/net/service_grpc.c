/* The gRPC upstream: an HTTP/2 server by nghttp2, for one stream at a time, as nginx uses it. */
#include "prober/net/service.h"

#include <nghttp2/nghttp2.h>

typedef struct {
    nghttp2_session *session;
    gint32 stream; /* whose request is whole, or 0 */
    Body body;
    guint64 body_sent;
} Grpc;

#define FIELD(name, value)                                                                         \
    {                                                                                              \
        (uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE   \
    }

static int on_header(nghttp2_session *session G_GNUC_UNUSED,
                     const nghttp2_frame *frame G_GNUC_UNUSED, const uint8_t *name_data,
                     size_t name_length, const uint8_t *value, size_t value_length,
                     uint8_t flags G_GNUC_UNUSED, void *owner)
{
    Conversation *conversation = owner;
    Span name = {(const char *)name_data, name_length};
    GString *kept = span_is(name, ":method") ? conversation->method
                    : span_is(name, ":path") ? conversation->path
                                             : NULL;
    if (kept)
        buffer_add(g_string_truncate(kept, 0), (Span){(const char *)value, value_length});
    return 0;
}

static int on_data(nghttp2_session *session G_GNUC_UNUSED, uint8_t flags G_GNUC_UNUSED,
                   int32_t stream G_GNUC_UNUSED, const uint8_t *data, size_t length, void *owner)
{
    Conversation *conversation = owner;
    digest_add(&conversation->upload, (Span){(const char *)data, length});
    return 0;
}

static int on_frame(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame, void *owner)
{
    const Conversation *conversation = owner;
    Grpc *grpc = conversation->state;
    bool content = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (content && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        grpc->stream = frame->hd.stream_id;
    return 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *owner G_GNUC_UNUSED)
{
    Grpc *grpc = source->ptr;
    Span slice =
        body_slice(&grpc->body, grpc->body_sent, MIN(grpc->body.length, grpc->body_sent + room));
    memcpy(buffer, slice.data, slice.length);
    grpc->body_sent += slice.length;
    if (grpc->body_sent == grpc->body.length) {
        const nghttp2_nv trailer = FIELD("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, stream, &trailer, 1);
    }
    return (ssize_t)slice.length;
}

static void start_session(Conversation *conversation)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
            g_error("nghttp2 is out of memory");
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        /* nginx passes on whatever headers its client sent. */
        nghttp2_option_set_no_http_messaging(options, 1);
    }
    Grpc *grpc = conversation->state = g_new0(Grpc, 1);
    if (nghttp2_session_server_new2(&grpc->session, callbacks, conversation, options))
        g_error("nghttp2 is out of memory");
    nghttp2_submit_settings(grpc->session, 0, NULL, 0);
}

static Span next_frame(Grpc *grpc)
{
    const uint8_t *data = NULL;
    ssize_t length = nghttp2_session_mem_send(grpc->session, &data);
    return (Span){(const char *)data, (gsize)MAX(length, 0)};
}

static Take take(Conversation *conversation, Span *input)
{
    if (!conversation->state)
        start_session(conversation);
    Grpc *grpc = conversation->state;
    Span all = span_take(input, input->length);
    if (nghttp2_session_mem_recv(grpc->session, (const uint8_t *)all.data, all.length) < 0)
        return TAKE_INVALID;
    for (Span frame; (frame = next_frame(grpc)).length;)
        buffer_add(conversation->chatter, frame);
    if (grpc->stream)
        return TAKE_REQUEST;
    return nghttp2_session_want_read(grpc->session) ? TAKE_MORE : TAKE_INVALID;
}

/* nginx opens its windows to the maximum, so the whole reply can be framed at once. */
static void answer_request(Conversation *conversation, Answer *answer)
{
    enum { TYPE_OFFSET = 3, FRAME_HEADER_SIZE = 9 };
    Grpc *grpc = conversation->state;
    grpc->body = conversation_body(conversation);
    grpc->body_sent = 0;
    if (conversation_is_head(conversation))
        grpc->body.length = 0;
    const nghttp2_nv head[] = {FIELD(":status", "200"), FIELD("content-type", "application/grpc")};
    const nghttp2_data_provider body = {.source.ptr = grpc, .read_callback = read_body};
    nghttp2_submit_response(grpc->session, grpc->stream, head, G_N_ELEMENTS(head), &body);
    grpc->stream = 0;
    for (Span frame; (frame = next_frame(grpc)).length;) {
        buffer_add(answer->bytes, frame);
        if (!answer->body_start)
            answer->body_start = answer->body_end = answer->bytes->len;
        if (frame.data[TYPE_OFFSET] == NGHTTP2_DATA && frame.length > FRAME_HEADER_SIZE)
            answer->body_end = answer->bytes->len;
    }
    answer->body = body_digest(&grpc->body);
    answer->keep = true;
}

static void release(Conversation *conversation)
{
    Grpc *grpc = conversation->state;
    nghttp2_session_del(grpc->session);
    g_free(grpc);
}

const Service grpc_service = {"grpc", .take = take, .answer = answer_request, .release = release};
