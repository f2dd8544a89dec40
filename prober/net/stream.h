/* What the stream client and the stream upstream agree on, so that an exchange over a protocol
 * with no framing can still end by itself and tell whole from cut. */
#pragma once

/* A reply is this, its body's length in decimal, a newline, and the body. */
#define STREAM_BANNER "ngxfuzz-stream "

enum {
    /* Given bytes have no end mark, so one read is one request. Beyond this many, nginx may split
     * them, and the upstream answers only the first read of the connection. */
    STREAM_SURE_LENGTH = 1024,
    /* Both fit any proxy_buffer_size in use. */
    DATAGRAM_REQUEST_LIMIT = 4000,
    DATAGRAM_REPLY_LIMIT = 1000,
};
