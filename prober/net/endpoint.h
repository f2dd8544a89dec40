/* Where nginx listens and where it connects to: what the config says to the network code. */
#pragma once

#include "model/protocol.h"

#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage storage; /* IPv4, IPv6 or unix; never a wildcard */
    socklen_t length;
} Address;

/* As `listen` spells it: "127.0.0.1:80", "[::1]:80", "unix:/a.sock", or "unix:@a" for an abstract
 * name. NULL for any other family. The caller frees it. */
char *address_text(const struct sockaddr_storage *address);

typedef struct {
    char *name; /* the value of `listen=`: "80", "127.0.0.1:53/udp", "[::]:443", "unix:/a.sock" */
    Address address;
    Address source; /* that clients connect from, unless its length is 0 */
    ProtoSet protocols;
    const char *obstacle; /* with no protocols, why: "rtmp", "http3 off" */
    char *default_host;   /* for Host and SNI when a request names none */
    bool udp;
    bool tls;
    bool proxy_protocol;
    bool reuseport;
    bool no_idle_time; /* QUIC, with `keepalive_timeout 0` in its default server */
} Listener;

/* One row for each protocol of the built-in upstreams: its constant, and its Service. */
#define UPSTREAM_PROTOCOLS(ROW)                                                                    \
    ROW(UPSTREAM_HTTP, http_service)                                                               \
    ROW(UPSTREAM_FASTCGI, fastcgi_service)                                                         \
    ROW(UPSTREAM_UWSGI, uwsgi_service)                                                             \
    ROW(UPSTREAM_SCGI, scgi_service)                                                               \
    ROW(UPSTREAM_MEMCACHED, memcached_service)                                                     \
    ROW(UPSTREAM_GRPC, grpc_service)                                                               \
    ROW(UPSTREAM_STREAM, stream_service)                                                           \
    ROW(UPSTREAM_DNS, dns_service)                                                                 \
    ROW(UPSTREAM_SMTP, smtp_service)                                                               \
    ROW(UPSTREAM_IMAP, imap_service)                                                               \
    ROW(UPSTREAM_POP3, pop3_service)

#define UPSTREAM_CONSTANT(id, service) id,
typedef enum { UPSTREAM_PROTOCOLS(UPSTREAM_CONSTANT) UPSTREAM_PROTOCOL_COUNT } UpstreamProtocol;

typedef struct {
    char *name;     /* as the config spells it */
    char *obstacle; /* why it may get no request; or NULL */
    bool spare;     /* the config means it to get few or none */
    Address address;
    UpstreamProtocol protocol; /* for a connection whose first bytes fit no other */
    bool udp;
    bool relayed; /* it gets only what a stream or mail client sends, so those bytes tell nothing */
    bool plain_http;    /* the config gives it as an http:// URL */
    bool doubtful;      /* a module names it, perhaps to listen there */
    bool ignores_query; /* as a cache in front of it does, so its replies must not depend on it */
    bool sliced;        /* nginx fetches its replies in ranges */
    bool only_ipv6;     /* a resolver that is asked for no IPv4 address */
    GHashTable *hosts;  /* a resolver's: name -> IPv4 address; borrowed, or NULL */
    GHashTable *files;  /* name -> GBytes: the user's own replies; borrowed, or NULL */
} Upstream;

/* Starts the comment in a certificate that stands in for one of the config's. */
#define STAND_IN_COMMENT "a stand-in for "

/* A certificate and its key, as PEM text. */
typedef struct {
    GBytes *certificate;
    GBytes *key;
    /* For upstreams, if the config may rule the first key out: one of the other type, RSA or EC,
     * with a certificate that the first has signed. Otherwise NULL. */
    GBytes *other_certificate;
    GBytes *other_key;
} Credentials;
