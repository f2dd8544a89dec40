/* The inside of the built-in upstreams: what the listeners in upstreams.c share with the
 * connections in peer.c. */
#pragma once

#include "prober/net/fault.h"
#include "prober/net/upstreams.h"
#include "prober/net/wire.h"

typedef struct {
    Watch watch;
    Upstreams *upstreams;
    const Upstream *upstream;
    guint reached;
} Endpoint;

struct Upstreams {
    NetLoop *loop;
    const Credentials *credentials;
    Endpoint *endpoints;
    guint endpoint_count;
    GQueue peers;
    UpstreamTrace *attended;
    bool hold;
    UpstreamFault armed;
    gint64 armed_after;
    gint64 now;
};

typedef enum {
    PEER_READING,
    PEER_HELD,
    PEER_SENDING,
    PEER_WAITING, /* for `due` */
    PEER_STALLED,
} PeerStage;

/* One connection from nginx, or one datagram that awaits its answer. */
typedef struct {
    Wire wire;
    GList link;
    Endpoint *endpoint;
    Address sender; /* of a datagram */
    ProxySkipper proxy;
    Conversation conversation;
    GString *backlog; /* input that came while an answer was under way, or NULL */
    guint answered;
    PeerStage stage;
    UpstreamTrace *trace;
    Answer answer;
    Delivery delivery;
    gsize sent;    /* of the answer */
    gsize allowed; /* how far it may go now */
    gint64 due;
} Peer;

/* Any of these may free the peer, and no other. */
void peer_accept(Endpoint *endpoint, int fd);
void peer_take_datagram(Endpoint *endpoint, const Address *sender, Span bytes);
/* Lets a held answer start, or a waiting one send its next piece. */
void peer_proceed(Peer *peer);
void peer_free(Peer *peer);
