/* A client's connection and its life: connect, park, resume, end. Dialects do the talking. */
#include "prober/net/dialect.h"

#include "prober/net/tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    PIECES_PER_TURN = 16,
    /* The kernel sizes nginx's send buffer by the segment, so a small one keeps a download in
     * nginx's hands. It also lets a small window reopen without waiting for a probe. */
    NARROW_SEGMENT = 1024,
    NARROW_BUFFER = 8192,
    NARROW_READ = 512,
    WIDE_BUFFER = 1 << 20,
    /* Framing counts too, so that endless headers, padding or empty chunks come to an end. */
    WIRE_BYTE_LIMIT = 2 * REPLY_BYTE_LIMIT,
};

static void set_option(const Client *client, int level, int name, int value)
{
    setsockopt(client->wire.watch.fd, level, name, &value, sizeof value);
}

const char *client_host(const Client *client)
{
    const char *host = client->request->host;
    if (!host)
        host = client->listener->default_host;
    return host ? host : "localhost";
}

guint64 client_body_allowance(const Client *client)
{
    return client->phase == PHASE_UPLOAD ? client->body.length / 2 : client->body.length;
}

void client_note_surplus(Client *client)
{
    bool asked_once = !client->mute && client->request->malformed == MALFORMED_NONE &&
                      !request_header(client->request, "Content-Length");
    if (asked_once && client->collector.ending == ENDING_COMPLETE) {
        client->collector.ending = ENDING_MALFORMED;
        client->collector.reply.surplus = true;
    }
}

static void send_what_is_due(Client *client)
{
    Wire *wire = &client->wire;
    bool more = !client->mute && client->phase != PHASE_SILENT;
    bool drained = wire_flush(wire);
    for (guint piece = 0; more && drained && !wire->shut && piece < PIECES_PER_TURN; piece++) {
        more = client->dialect->produce(client);
        drained = wire_flush(wire);
    }
    if (drained && client->last)
        wire_shut(wire);
    if (drained && !more && client->arrived)
        client->parked = true;

    guint32 events = more && drained ? EPOLLOUT : 0;
    if (client->deaf)
        events |= client->collector.reply.closed ? 0 : EPOLLRDHUP;
    else if (client->collector.ending != ENDING_ENDLESS)
        events |= EPOLLIN;
    wire_watch(wire, events);
}

static Ending ending_at_close(Client *client)
{
    if (client->wire.failure == ECONNREFUSED && !client->received)
        return ENDING_REFUSED;
    return client->wire.garbled ? ENDING_MALFORMED : client->dialect->conclude(client);
}

/* A parked client keeps its ending to itself until it is resumed, unless all that it waited for
 * was the reply. */
static void publish(Client *client)
{
    Collector *collector = &client->collector;
    Wire *wire = &client->wire;

    if (wire->failure == ECONNREFUSED && !wire->has_sent && !client->received) {
        wire->ended = true;
        client->parked = client->arrived = false;
    }
    if (wire->ended) {
        collector->reply.closed = collector->ending != ENDING_ABORTED;
        if (collector->ending == ENDING_OPEN)
            collector_end(collector, ending_at_close(client));
        watch_set(&wire->watch, 0);
    }
    if (client->phase == PHASE_UPSTREAM && collector->ending == ENDING_COMPLETE)
        client->parked = client->arrived = false;
    bool parking = client->arrived && !wire->ended;
    collector->reply.ending = client->parked || parking ? ENDING_OPEN : collector->ending;
}

static void advance(Client *client)
{
    if (!client->wire.ended)
        send_what_is_due(client);
    else if (client->arrived && client->phase == PHASE_IDLE)
        client->parked = true;
    publish(client);
}

static void receive(Client *client)
{
    Collector *collector = &client->collector;
    Span bytes = wire_receive(&client->wire, client->narrow ? NARROW_READ : WIRE_READ_SIZE);
    if (!bytes.length)
        return;
    client->received += bytes.length;
    if (client->received > WIRE_BYTE_LIMIT) {
        collector_end(collector, ENDING_ENDLESS);
        client->deaf = true;
    } else {
        client->dialect->consume(client, bytes);
    }
}

static void on_ready(Watch *watch, guint32 events)
{
    Client *client = WATCH_OWNER(watch, Client, wire.watch);
    if (client->deaf && (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)))
        client->collector.reply.closed = true;
    else if (!client->deaf && (events & ~(guint32)EPOLLOUT))
        receive(client);
    advance(client);
}

static void greet(Client *client)
{
    const Listener *listener = client->listener;
    /* Addresses that RFC 5737 reserves for examples. */
    if (listener->proxy_protocol && !listener->udp)
        g_string_append(client->wire.output, "PROXY TCP4 192.0.2.1 192.0.2.2 40000 443\r\n");
    if (listener->tls && !listener->udp)
        wire_start_tls(&client->wire, tls_client_new(client_host(client), client->dialect->alpn,
                                                     client->credentials));
}

static Proto choose_proto(const Listener *listener, const Request *request)
{
    if (listener->speaks != SPEAKS_HTTP)
        return PROTO_DEFAULT;
    if (listener->h2 && (request->proto == PROTO_H2 || !listener->http1))
        return PROTO_H2;
    return request->proto == PROTO_HTTP10 ? PROTO_HTTP10 : PROTO_HTTP11;
}

static void choose_body(Client *client)
{
    const Request *request = client->request;
    client->has_body = request->data || request->body >= 0;
    if (request->data) {
        gsize length = 0;
        client->body.data = g_bytes_get_data(request->data, &length);
        client->body.length = length;
    } else if (request->body >= 0) {
        client->body.length = (guint64)request->body;
    }
    if (client->phase == PHASE_UPLOAD && !client->body.length) {
        client->body = (Body){.length = DEFAULT_UPLOAD_LENGTH};
        client->has_body = true;
    }
}

Client *client_new(const Listener *listener, const Request *request, HoldPhase phase)
{
    static const Dialect *const dialects[] = {[PROTO_DEFAULT] = &stream_dialect,
                                              [PROTO_HTTP10] = &http1_dialect,
                                              [PROTO_HTTP11] = &http1_dialect,
                                              [PROTO_H2] = &http2_dialect};
    Client *client = g_new0(Client, 1);
    client->listener = listener;
    client->request = request;
    client->phase = phase;
    client->proto = choose_proto(listener, request);
    client->dialect = dialects[client->proto];
    wire_init(&client->wire, NULL, -1, &listener->address, listener->udp, on_ready);
    choose_body(client);
    client->dialect->begin(client);
    return client;
}

static bool dial(Client *client, NetLoop *loop)
{
    const Address *address = &client->listener->address;
    Wire *wire = &client->wire;
    int type = (wire->datagram ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC;
    int fd = socket(address->storage.ss_family, type, 0);
    if (fd < 0)
        return false;
    watch_init(&wire->watch, loop, fd, on_ready);
    /* HTTP/2 has a window of its own, and must go on reading to see a GOAWAY. */
    client->narrow =
        client->phase == PHASE_DOWNLOAD && client->proto != PROTO_H2 && !wire->datagram;
    if (client->narrow && wire->tcp) {
        set_option(client, SOL_SOCKET, SO_RCVBUF, NARROW_BUFFER);
        set_option(client, IPPROTO_TCP, TCP_MAXSEG, NARROW_SEGMENT);
    }
    /* Without a name of its own, a unix datagram socket could not be answered. */
    struct sockaddr unnamed = {.sa_family = AF_UNIX};
    if (wire->datagram && address->storage.ss_family == AF_UNIX &&
        bind(fd, &unnamed, sizeof unnamed.sa_family) < 0)
        return false;
    return connect(fd, (const struct sockaddr *)&address->storage, address->length) == 0 ||
           errno == EINPROGRESS;
}

/* On loopback the handshake is over when connect() returns, so a refusal is known by now. */
static bool was_refused(const Client *client)
{
    int failure = 0;
    socklen_t length = sizeof failure;
    getsockopt(client->wire.watch.fd, SOL_SOCKET, SO_ERROR, &failure, &length);
    return failure == ECONNREFUSED;
}

/* Running out of something here says nothing about nginx. */
static bool is_own_shortage(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM ||
           cause == EADDRNOTAVAIL || cause == EAFNOSUPPORT;
}

Client *client_open(NetLoop *loop, const Listener *listener, const Request *request,
                    HoldPhase phase, const Credentials *credentials)
{
    Client *client = client_new(listener, request, phase);
    client->credentials = credentials;
    bool dialled = dial(client, loop);
    if (!dialled && is_own_shortage(errno)) {
        client_abort(client);
    } else if (!dialled || (phase == PHASE_SILENT && was_refused(client))) {
        wire_close(&client->wire);
        client->wire.failure = ECONNREFUSED;
    } else if (phase == PHASE_SILENT) {
        client->arrived = true;
    } else {
        greet(client);
    }
    advance(client);
    return client;
}

void client_free(Client *client)
{
    if (!client)
        return;
    /* Still a FIN, but no TIME_WAIT afterwards: the ports would run out within a second. */
    if (client->wire.tcp && !client->wire.failure && client->wire.watch.fd >= 0)
        set_option(client, IPPROTO_TCP, TCP_LINGER2, -1);
    client->dialect->release(client);
    wire_close(&client->wire);
    collector_clear(&client->collector);
    g_free(client);
}

bool client_is_parked(const Client *client)
{
    return client->parked;
}

bool client_is_done(const Client *client)
{
    return client->collector.reply.ending != ENDING_OPEN;
}

static void widen(Client *client)
{
    if (client->narrow && client->wire.tcp) {
        set_option(client, SOL_SOCKET, SO_RCVBUF, WIDE_BUFFER);
        set_option(client, IPPROTO_TCP, TCP_WINDOW_CLAMP, WIDE_BUFFER);
    }
    client->narrow = client->deaf = false;
}

/* What comes on an idle connection from now on answers something new. */
static void leave_phase(Client *client)
{
    bool was_idle = client->phase == PHASE_IDLE && client->parked;
    client->phase = PHASE_NONE;
    client->arrived = false;
    if (was_idle && client->collector.ending == ENDING_COMPLETE) {
        collector_clear(&client->collector);
        client->dialect->begin(client);
    }
}

void client_resume(Client *client)
{
    if (client_is_done(client))
        return;
    if (client->phase == PHASE_SILENT && !client->wire.ended)
        greet(client);
    leave_phase(client);
    widen(client);
    client->parked = false;
    client->last |= client->mute;
    advance(client);
}

void client_abort(Client *client)
{
    if (!client_is_done(client))
        client->collector.ending = client->collector.reply.ending = ENDING_ABORTED;
    client->phase = PHASE_NONE;
    client->parked = client->arrived = false;
    wire_reset(&client->wire);
}

void client_halfclose(Client *client)
{
    client->mute = client->last = true;
    leave_phase(client);
    widen(client);
    client->parked = false;
    /* A datagram socket has no side to shut, and nobody would ever answer the silence. */
    if (client->wire.datagram && !client->wire.has_sent)
        collector_end(&client->collector, ENDING_EMPTY);
    advance(client);
}

void client_send(Client *client, GBytes *bytes)
{
    client->mute = true;
    leave_phase(client);
    Span raw = {0};
    raw.data = g_bytes_get_data(bytes, &raw.length);
    if (!client->wire.shut && !client->wire.ended)
        buffer_add(client->wire.output, raw);
    advance(client);
}

const Reply *client_reply(const Client *client)
{
    return &client->collector.reply;
}

Proto client_proto(const Client *client)
{
    return client->proto;
}

void client_upload(const Client *client, guint64 *bytes, guint64 *hash)
{
    Digest digest = client->has_body ? body_digest(&client->body) : (Digest){0};
    *bytes = digest.bytes;
    *hash = digest_hash(&digest);
}
