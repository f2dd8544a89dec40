/* The inside of a client: what client.c shares with the files that each speak one protocol. A
 * dialect only fills the output queue and reads spans, so it runs without a socket too. */
#pragma once

#include "prober/net/client.h"
#include "prober/net/collector.h"
#include "prober/net/wire.h"

enum { DEFAULT_UPLOAD_LENGTH = 4096 };

typedef struct {
    const char *alpn;
    /* Prepares an exchange: the first, or the second after `idle`. Sends nothing. */
    void (*begin)(Client *client);
    /* Queues the next piece that the phase allows, and says whether another is ready. */
    bool (*produce)(Client *client);
    void (*consume)(Client *client, Span bytes);
    /* The ending, now that nothing more will come. */
    Ending (*conclude)(Client *client);
    void (*release)(Client *client);
} Dialect;

extern const Dialect http1_dialect, http2_dialect, stream_dialect;

struct Client {
    Wire wire;
    const Dialect *dialect;
    gpointer state; /* the dialect's */
    const Listener *listener;
    const Request *request;
    const Credentials *credentials;
    Proto proto;
    Body body;
    bool has_body;
    HoldPhase phase; /* where to stop; PHASE_NONE once resumed */
    bool arrived;    /* set by the dialect: the phase is reached once the queue is sent */
    bool deaf;       /* set by the dialect: leave the socket unread until resumed */
    bool last;       /* half-close once the queue is sent */
    bool narrow;     /* the receive window is small */
    bool parked;
    bool mute; /* the caller has taken over the sending side */
    guint64 received;
    Collector collector;
};

/* A client with no socket yet, ready for its dialect's calls. */
Client *client_new(const Listener *listener, const Request *request, HoldPhase phase);
/* The value for Host and SNI. */
const char *client_host(const Client *client);
/* How much of the body the phase lets it send. */
guint64 client_body_allowance(const Client *client);
/* Bytes came after a whole reply. That is nginx's fault only if we asked exactly once. */
void client_note_surplus(Client *client);
