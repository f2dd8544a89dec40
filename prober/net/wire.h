/* One non-blocking connection, with an output queue and optional TLS. It never raises SIGPIPE:
 * OpenSSL works on memory, and only this file touches the socket. */
#pragma once

#include "prober/net/endpoint.h"
#include "prober/net/span.h"
#include "prober/net/watch.h"

#include <openssl/types.h>

enum { WIRE_READ_SIZE = 65536 };

typedef struct {
    Watch watch;
    GString *output; /* append here, then wire_flush() */
    gsize output_sent;
    SSL *tls;
    GString *sealed; /* with TLS: bytes ready for the socket */
    gsize sealed_sent;
    bool tcp;
    bool datagram;
    bool has_sent;
    bool no_delay;
    bool last_words; /* the queue is the end: let the FIN travel with it */
    bool shut;       /* nothing more can be sent; output is dropped */
    bool ended;      /* nothing more will be received */
    bool garbled;    /* the peer broke TLS */
    int failure;     /* the first errno, such as ECONNREFUSED or ECONNRESET */
} Wire;

void wire_init(Wire *wire, NetLoop *loop, int fd, const Address *address, bool datagram,
               WatchReady ready);
/* Takes over `session`. What is already queued, such as a PROXY header, goes out in the clear. */
void wire_start_tls(Wire *wire, SSL *session);

/* Sends what the socket takes, and says whether nothing is left. */
bool wire_flush(Wire *wire);
/* Reads once, at most `limit` bytes. The result, which may be empty, lasts until the next read on
 * any wire. */
Span wire_receive(Wire *wire, gsize limit);
/* The halves of wire_receive(), for a caller that must strip something that precedes TLS. */
Span wire_receive_raw(Wire *wire, gsize limit);
Span wire_unseal(Wire *wire, Span raw);

/* Watches for `events`, and for room while bytes wait for the socket. */
void wire_watch(Wire *wire, guint32 events);

void wire_shut(Wire *wire);
/* Both release everything, and may be called again. */
void wire_close(Wire *wire);
void wire_reset(Wire *wire);
/* For a connection that the peer has closed: resets it if that loses nothing, which spares the
 * peer's port its TIME_WAIT. */
void wire_dismiss(Wire *wire);
