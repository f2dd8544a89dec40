/* Moves bytes between a socket and its owner, through TLS if there is any. */
#include "prober/net/wire.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>

enum { SEAL_SIZE = 4 * SSL3_RT_MAX_PLAIN_LENGTH, SMALL_SEGMENT = 512 };

void wire_init(Wire *wire, NetLoop *loop, int fd, const Address *address, bool datagram,
               WatchReady ready)
{
    *wire = (Wire){.output = g_string_sized_new(500),
                   .tcp = !datagram && address->storage.ss_family != AF_UNIX,
                   .datagram = datagram};
    watch_init(&wire->watch, loop, fd, ready);
}

void wire_start_tls(Wire *wire, SSL *session)
{
    if (!session) {
        wire->garbled = wire->ended = wire->shut = true;
        return;
    }
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    wire->tls = session;
    wire->sealed = wire->output;
    wire->sealed_sent = wire->output_sent;
    wire->output = g_string_new(NULL);
    wire->output_sent = 0;
    SSL_do_handshake(session);
}

static void note_failure(Wire *wire)
{
    if (!wire->failure)
        wire->failure = errno;
    wire->shut = true;
}

/* Nagle's rule cannot hold back a first small write, which is all that most connections make. */
static void prepare_to_send(Wire *wire, gsize length)
{
    if (!wire->tcp)
        return;
    watch_stir(&wire->watch);
    if (!wire->no_delay && (wire->has_sent || length > SMALL_SEGMENT)) {
        setsockopt(wire->watch.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        wire->no_delay = true;
    }
}

static bool send_queue(Wire *wire, GString *queue, gsize *sent)
{
    int flags = MSG_NOSIGNAL | (wire->last_words && wire->tcp && !wire->tls ? MSG_MORE : 0);
    while (*sent < queue->len && !wire->shut) {
        prepare_to_send(wire, queue->len - *sent);
        ssize_t count = send(wire->watch.fd, queue->str + *sent, queue->len - *sent, flags);
        if (count >= 0) {
            *sent += (gsize)count;
            wire->has_sent = true;
        } else if (errno == EAGAIN) {
            return false;
        } else if (errno != EINTR) {
            note_failure(wire);
        }
    }
    g_string_truncate(queue, 0);
    *sent = 0;
    return true;
}

static bool send_sealed(Wire *wire)
{
    BIO *source = SSL_get_wbio(wire->tls);
    char *data = NULL;
    long length = BIO_get_mem_data(source, &data);
    if (length > 0) {
        buffer_add(wire->sealed, (Span){data, (gsize)length});
        (void)BIO_reset(source);
    }
    return send_queue(wire, wire->sealed, &wire->sealed_sent);
}

static bool flush_tls(Wire *wire)
{
    while (wire->output_sent < wire->output->len && !wire->shut) {
        if (!SSL_is_init_finished(wire->tls)) {
            send_sealed(wire);
            return false;
        }
        if (wire->sealed->len && !send_sealed(wire))
            return false;
        int count = SSL_write(wire->tls, wire->output->str + wire->output_sent,
                              (int)MIN(wire->output->len - wire->output_sent, SEAL_SIZE));
        if (count <= 0) {
            ERR_clear_error();
            wire->shut = true;
            break;
        }
        wire->output_sent += (gsize)count;
        if (!send_sealed(wire))
            return false;
    }
    g_string_truncate(wire->output, 0);
    wire->output_sent = 0;
    return send_sealed(wire);
}

bool wire_flush(Wire *wire)
{
    if (!wire->output)
        return true;
    return wire->tls ? flush_tls(wire) : send_queue(wire, wire->output, &wire->output_sent);
}

Span wire_receive_raw(Wire *wire, gsize limit)
{
    static char buffer[WIRE_READ_SIZE];
    if (wire->ended)
        return (Span){buffer, 0};
    ssize_t count = recv(wire->watch.fd, buffer, MIN(limit, sizeof buffer), 0);
    if (count > 0 && wire->tcp)
        watch_stir(&wire->watch);
    if (count == 0)
        wire->ended = true;
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        note_failure(wire);
        wire->ended = true;
    }
    return (Span){buffer, (gsize)MAX(count, 0)};
}

/* An alert is the peer's way to close; anything else means that it does not speak TLS. */
static void note_tls_result(Wire *wire, int result)
{
    int cause = SSL_get_error(wire->tls, result);
    if (cause == SSL_ERROR_WANT_READ)
        return;
    wire->ended = true;
    if (cause != SSL_ERROR_ZERO_RETURN) {
        wire->garbled = !(SSL_get_shutdown(wire->tls) & SSL_RECEIVED_SHUTDOWN);
        errno = EPROTO;
        note_failure(wire);
    }
    ERR_clear_error();
}

Span wire_unseal(Wire *wire, Span raw)
{
    /* Room for one read and the record that the read before it left unfinished. */
    static char buffer[WIRE_READ_SIZE + 2 * SSL3_RT_MAX_PLAIN_LENGTH];
    if (!wire->tls || !raw.length)
        return raw;
    BIO_write(SSL_get_rbio(wire->tls), raw.data, (int)raw.length);
    ERR_clear_error();
    gsize length = 0;
    while (length < sizeof buffer) {
        int count = SSL_read(wire->tls, buffer + length, (int)(sizeof buffer - length));
        if (count <= 0) {
            note_tls_result(wire, count);
            break;
        }
        length += (gsize)count;
    }
    return (Span){buffer, length};
}

Span wire_receive(Wire *wire, gsize limit)
{
    return wire_unseal(wire, wire_receive_raw(wire, limit));
}

void wire_watch(Wire *wire, guint32 events)
{
    if (!wire->output)
        return;
    if (wire->ended)
        events &= ~(guint32)(EPOLLIN | EPOLLRDHUP);
    if (wire->shut)
        events &= ~(guint32)EPOLLOUT;
    else if ((wire->tls ? wire->sealed : wire->output)->len)
        events |= EPOLLOUT;
    watch_set(&wire->watch, events);
}

static void say_goodbye(Wire *wire)
{
    if (!wire->tls || wire->shut || !SSL_is_init_finished(wire->tls))
        return;
    SSL_shutdown(wire->tls);
    ERR_clear_error();
    send_sealed(wire);
}

void wire_shut(Wire *wire)
{
    say_goodbye(wire);
    if (!wire->shut && !wire->datagram)
        shutdown(wire->watch.fd, SHUT_WR);
    wire->shut = true;
}

static void release(Wire *wire)
{
    watch_close(&wire->watch);
    g_clear_pointer(&wire->tls, SSL_free);
    if (wire->sealed)
        g_string_free(g_steal_pointer(&wire->sealed), TRUE);
    if (wire->output)
        g_string_free(g_steal_pointer(&wire->output), TRUE);
    wire->shut = wire->ended = true;
}

void wire_close(Wire *wire)
{
    if (!wire->ended)
        say_goodbye(wire);
    release(wire);
}

void wire_reset(Wire *wire)
{
    static const struct linger at_once = {.l_onoff = 1};
    if (wire->tcp && wire->watch.fd >= 0) {
        /* Bytes that MSG_MORE holds back would be thrown away. */
        if (wire->last_words)
            setsockopt(wire->watch.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(wire->watch.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    }
    release(wire);
}

void wire_dismiss(Wire *wire)
{
    int undelivered = 0;
    if (wire->tcp && ioctl(wire->watch.fd, SIOCOUTQ, &undelivered) == 0 && !undelivered)
        wire_reset(wire);
    else
        release(wire);
}
