/* As much of WebSocket (RFC 6455) as an echo needs, for both ends. */
#pragma once

#include "prober/net/span.h"

/* Those below WEBSOCKET_CLOSE carry data. A frame may have any of sixteen. */
typedef enum { WEBSOCKET_BINARY = 2, WEBSOCKET_CLOSE = 8 } WebsocketOpcode;

/* All zeroes stands before a frame. */
typedef struct {
    char header[14];
    gsize header_length;
    bool in_payload;
    WebsocketOpcode opcode;
    guint64 left; /* of the payload */
} WebsocketReader;

/* Starts a final frame. A client's mask is all zeroes, so the payload follows as it is. */
void websocket_add_header(GString *buffer, WebsocketOpcode opcode, guint64 length, bool masked);

/* Takes bytes of one frame from `input` and sets `payload` to those that are payload, still
 * masked. Returns true at the frame's end; `opcode` stays valid until the next call. */
bool websocket_read(WebsocketReader *reader, Span *input, Span *payload);

/* The Sec-WebSocket-Accept value for a key. The caller frees it. */
char *websocket_accept(Span key);
