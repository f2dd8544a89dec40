/* The HTTP/2 client, by nghttp2: one stream at a time. */
#include "prober/net/dialect.h"

#include "prober/net/http2.h"
#include "prober/net/outline.h"

/* No window is ever replenished, so the wide one is more than any reply may take. */
enum { NARROW_WINDOW = 1, WIDE_WINDOW = 1 << 29, PIECE_SIZE = 65536 };
enum { STATUS_OK = 200, STATUS_NO_CONTENT = 204, STATUS_UNCHANGED = 304 };

typedef struct {
    nghttp2_session *session;
    gint32 stream;      /* 0 until the request is submitted */
    gint32 last_stream; /* that nginx will serve */
    bool narrow;
    GString *rest_of_head;
    guint64 body_sent;
    bool spoil; /* a broken frame is due */
    bool heard;
    guint status; /* of the header block being read */
    gint64 declared;
    gint64 data_bytes;
} Http2;

static int on_header(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                     const uint8_t *name_data, size_t name_length, const uint8_t *value_data,
                     size_t value_length, uint8_t flags G_GNUC_UNUSED, void *owner)
{
    Client *client = owner;
    Http2 *http = client->state;
    Span name = {(const char *)name_data, name_length};
    Span value = {(const char *)value_data, value_length};
    bool trailer = client->collector.reply.status != 0;
    if (frame->hd.stream_id != http->stream || frame->hd.type != NGHTTP2_HEADERS || trailer)
        return 0;
    http->heard = true;
    if (span_is(name, ":status"))
        http->status = (guint)CLAMP(span_number(value), 0, 999);
    else if (http->status >= STATUS_OK)
        collector_header(&client->collector, name, value);
    if (span_is(name, "content-length"))
        http->declared = span_number(value);
    return 0;
}

static int on_data(nghttp2_session *session G_GNUC_UNUSED, uint8_t flags G_GNUC_UNUSED,
                   int32_t stream, const uint8_t *data, size_t length, void *owner)
{
    Client *client = owner;
    Http2 *http = client->state;
    if (stream == http->stream) {
        http->data_bytes += (gint64)length;
        collector_body(&client->collector, (Span){(const char *)data, length});
    }
    return 0;
}

static Ending ending_of_stream(const Client *client, const Http2 *http)
{
    guint status = client->collector.reply.status;
    bool bodiless = status == STATUS_NO_CONTENT || status == STATUS_UNCHANGED ||
                    strcmp(client->request->method, "HEAD") == 0;
    if (!status)
        return ENDING_MALFORMED;
    if (bodiless || http->declared < 0 || http->data_bytes == http->declared)
        return ENDING_COMPLETE;
    return http->data_bytes < http->declared ? ENDING_CUT : ENDING_MALFORMED;
}

static int on_frame(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame, void *owner)
{
    Client *client = owner;
    Http2 *http = client->state;
    Collector *collector = &client->collector;
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        collector->reply.goaway = true;
        http->last_stream = frame->goaway.last_stream_id;
    }
    if (!http2_is_content(frame) || frame->hd.stream_id != http->stream)
        return 0;
    if (!collector->reply.status && http->status >= STATUS_OK) {
        collector->reply.status = http->status;
        collector->reply.framed = true;
        collector_head_done(collector);
    }
    if (http2_ends_message(frame))
        collector_end(collector, ending_of_stream(client, http));
    if (client->phase == PHASE_DOWNLOAD && collector->ending == ENDING_OPEN)
        client->arrived = collector->reply.status != 0;
    if (client->phase == PHASE_IDLE && collector->ending == ENDING_COMPLETE)
        client->arrived = !client->request->malformed;
    return 0;
}

static int on_stream_close(nghttp2_session *session G_GNUC_UNUSED, int32_t stream, uint32_t code,
                           void *owner)
{
    Client *client = owner;
    const Http2 *http = client->state;
    if (stream == http->stream)
        collector_end(&client->collector, http->heard                      ? ENDING_CUT
                                          : code == NGHTTP2_REFUSED_STREAM ? ENDING_TURNED
                                                                           : ENDING_EMPTY);
    return 0;
}

/* nghttp2 itself sends GOAWAY or RST_STREAM only when the peer has broken the protocol. */
static int on_frame_sent(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                         void *owner)
{
    Client *client = owner;
    Http2 *http = client->state;
    if (frame->hd.type == NGHTTP2_GOAWAY ||
        (frame->hd.type == NGHTTP2_RST_STREAM && frame->hd.stream_id == http->stream))
        collector_end(&client->collector, ENDING_MALFORMED);
    if (http2_ends_message(frame) && client->phase == PHASE_UPSTREAM)
        client->arrived = true;
    return 0;
}

static ssize_t read_body(nghttp2_session *session G_GNUC_UNUSED, int32_t stream, uint8_t *buffer,
                         size_t room, uint32_t *flags, nghttp2_data_source *source G_GNUC_UNUSED,
                         void *owner)
{
    Client *client = owner;
    Http2 *http = client->state;
    if (stream != http->stream || (http->spoil && client->phase != PHASE_UPLOAD))
        return NGHTTP2_ERR_DEFERRED;
    guint64 allowance = client_body_allowance(client);
    Span slice = body_slice(&client->body, http->body_sent, MIN(allowance, http->body_sent + room));
    if (!slice.length && client->phase == PHASE_UPLOAD) {
        client->arrived = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    memcpy(buffer, slice.data, slice.length);
    http->body_sent += slice.length;
    if (http->body_sent == client->body.length)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)slice.length;
}

static void begin(Client *client)
{
    static const Http2Events events = {on_header, on_data, on_frame, on_stream_close,
                                       on_frame_sent};
    Http2 *http = client->state;
    if (!http) {
        http = client->state = g_new0(Http2, 1);
        http->session = http2_session_new(HTTP2_CLIENT, &events, client);
        http->last_stream = G_MAXINT32;
        http->narrow = client->phase == PHASE_DOWNLOAD;
        nghttp2_settings_entry settings[] = {
            {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
            {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, http->narrow ? NARROW_WINDOW : WIDE_WINDOW}};
        nghttp2_submit_settings(http->session, 0, settings, G_N_ELEMENTS(settings));
        nghttp2_submit_window_update(http->session, 0, 0, WIDE_WINDOW);
    }
    *http = (Http2){http->session, .last_stream = http->last_stream, .narrow = http->narrow,
                    .declared = -1};
}

typedef struct {
    GArray *list; /* of nghttp2_nv */
    GStringChunk *text;
} Fields;

static uint8_t *keep_text(Fields *fields, Span text)
{
    return (uint8_t *)g_string_chunk_insert_len(fields->text, text.data, (gssize)text.length);
}

static void add_field(gpointer owner, Span name, Span value)
{
    Fields *fields = owner;
    /* These belong to an HTTP/1 connection. */
    if (span_is(name, "Connection") || span_is(name, "Upgrade") || span_is(name, "Keep-Alive"))
        return;
    nghttp2_nv field = {keep_text(fields, name), keep_text(fields, value), name.length,
                        value.length, NGHTTP2_NV_FLAG_NONE};
    g_array_append_val(fields->list, field);
}

static void submit(Client *client, Http2 *http)
{
    const Request *request = client->request;
    BodyFlaw flaw = outline_flaw(request);
    g_autoptr(GArray) list = g_array_sized_new(FALSE, FALSE, sizeof(nghttp2_nv), 8);
    g_autoptr(GStringChunk) text = g_string_chunk_new(256);
    g_autoptr(GString) target = g_string_new(NULL);
    Fields fields = {list, text};
    outline_add_target(request, target);
    add_field(&fields, SPAN(":method"), span_of(outline_method(request)));
    add_field(&fields, SPAN(":scheme"), client->listener->tls ? SPAN("https") : SPAN("http"));
    add_field(&fields, SPAN(":path"), span_of_buffer(target));
    if (outline_host(client))
        add_field(&fields, SPAN(":authority"), span_of(outline_host(client)));
    bool unmeasured = flaw == FLAW_FRAMING ||
                      (flaw == FLAW_NONE && outline_says(request, "Transfer-Encoding", "chunked"));
    outline_fields(client, !unmeasured, add_field, &fields);

    const nghttp2_data_provider body = {.read_callback = read_body};
    bool has_data = client->body.length || unmeasured || flaw == FLAW_SHORT;
    http->spoil = flaw == FLAW_FRAMING;
    http->stream = nghttp2_submit_request(http->session, NULL, (const nghttp2_nv *)list->data,
                                          list->len, has_data ? &body : NULL, NULL);
}

/* Padding longer than the frame that holds it. */
static void add_broken_frame(Client *client, Http2 *http)
{
    GString *output = client->wire.output;
    buffer_add_big_endian(output, 1, 3);
    buffer_add_big_endian(output, NGHTTP2_DATA, 1);
    buffer_add_big_endian(output, NGHTTP2_FLAG_PADDED, 1);
    buffer_add_big_endian(output, (guint64)http->stream, 4);
    buffer_add_big_endian(output, G_MAXUINT8, 1);
    client->mute = true;
    client->arrived = client->phase == PHASE_UPSTREAM;
}

static void catch_up_with_phase(Client *client, Http2 *http)
{
    if (!http->stream && client->collector.reply.goaway)
        collector_end(&client->collector, ENDING_TURNED);
    else if (!http->stream)
        submit(client, http);
    if (client->phase != PHASE_NONE)
        return;
    if (http->rest_of_head) {
        buffer_add(client->wire.output, span_of_buffer(http->rest_of_head));
        g_string_free(g_steal_pointer(&http->rest_of_head), TRUE);
    }
    if (http->narrow)
        nghttp2_submit_window_update(http->session, 0, http->stream, WIDE_WINDOW);
    http->narrow = false;
    if (http->stream && !http->spoil)
        nghttp2_session_resume_data(http->session, http->stream);
}

static bool produce(Client *client)
{
    Http2 *http = client->state;
    GString *output = client->wire.output;
    catch_up_with_phase(client, http);
    /* Nothing may come between the halves of a frame, not even an acknowledgement. */
    while (!http->rest_of_head) {
        Span frame = http2_next_frame(http->session);
        if (!frame.length)
            break;
        if (client->phase == PHASE_HEAD && http2_frame_is(frame, NGHTTP2_HEADERS)) {
            buffer_add(output, span_take(&frame, HTTP2_FRAME_HEADER_SIZE + 2));
            http->rest_of_head = g_string_new_len(frame.data, (gssize)frame.length);
            client->arrived = true;
            return false;
        }
        buffer_add(output, frame);
        if (output->len >= PIECE_SIZE)
            return true;
    }
    if (http->spoil && !http->rest_of_head && client->phase != PHASE_UPLOAD)
        add_broken_frame(client, http);
    return false;
}

static void consume(Client *client, Span bytes)
{
    Http2 *http = client->state;
    if (!http2_receive(http->session, bytes)) {
        collector_end(&client->collector, ENDING_MALFORMED);
        client->mute = client->deaf = true;
    }
}

static Ending conclude(Client *client)
{
    const Http2 *http = client->state;
    if (http->heard)
        return ENDING_CUT;
    bool unserved = !http->stream || http->stream > http->last_stream;
    return client->collector.reply.goaway && unserved ? ENDING_TURNED : ENDING_EMPTY;
}

static void release(Client *client)
{
    Http2 *http = client->state;
    nghttp2_session_del(http->session);
    if (http->rest_of_head)
        g_string_free(http->rest_of_head, TRUE);
    g_free(http);
}

const Dialect http2_dialect = {"h2", begin, produce, consume, conclude, release};
