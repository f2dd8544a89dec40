/* WebSocket frames and the handshake's hash. */
#include "prober/net/websocket.h"

enum { FINAL = 0x80, MASKED = 0x80, LENGTH_16 = 126, LENGTH_64 = 127, MASK_SIZE = 4 };

void websocket_add_header(GString *buffer, WebsocketOpcode opcode, guint64 length, bool masked)
{
    guint width = length < LENGTH_16 ? 0 : length <= G_MAXUINT16 ? 2 : 8;
    guint64 code = width == 0 ? length : width == 2 ? LENGTH_16 : LENGTH_64;
    buffer_add_big_endian(buffer, FINAL | opcode, 1);
    buffer_add_big_endian(buffer, (masked ? MASKED : 0) | code, 1);
    buffer_add_big_endian(buffer, length, width);
    buffer_add_big_endian(buffer, 0, masked ? MASK_SIZE : 0);
}

static bool read_header(WebsocketReader *reader, Span *input)
{
    while (input->length) {
        reader->header[reader->header_length++] = *span_take(input, 1).data;
        if (reader->header_length < 2)
            continue;
        guint code = (guint8)reader->header[1] & LENGTH_64;
        gsize width = code == LENGTH_64 ? 8 : code == LENGTH_16 ? 2 : 0;
        if (reader->header_length < 2 + width + (reader->header[1] & MASKED ? MASK_SIZE : 0))
            continue;
        reader->opcode = (guint8)reader->header[0] & 0x0f;
        reader->left = width ? span_big_endian((Span){reader->header + 2, width}) : code;
        reader->header_length = 0;
        return true;
    }
    return false;
}

bool websocket_read(WebsocketReader *reader, Span *input, Span *payload)
{
    *payload = (Span){0};
    if (!reader->in_payload && !read_header(reader, input))
        return false;
    *payload = span_take(input, reader->left);
    reader->left -= payload->length;
    reader->in_payload = reader->left > 0;
    return !reader->in_payload;
}

char *websocket_accept(Span key)
{
    static const guchar protocol_constant[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(checksum, (const guchar *)key.data, (gssize)key.length);
    g_checksum_update(checksum, protocol_constant, -1);
    guint8 hash[20];
    gsize length = sizeof hash;
    g_checksum_get_digest(checksum, hash, &length);
    return g_base64_encode(hash, length);
}
