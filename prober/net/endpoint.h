/* Where nginx listens and where it connects to: what the config says to the network code. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage storage; /* IPv4, IPv6 or unix; never a wildcard */
    socklen_t length;
} Address;

typedef enum { SPEAKS_HTTP, SPEAKS_STREAM, SPEAKS_UNKNOWN } Speaks;

typedef struct {
    char *name; /* the value of `listen=`: "80", "127.0.0.1:53/udp", "[::]:443", "unix:/a.sock" */
    Address address;
    Speaks speaks;
    const char *obstacle; /* with SPEAKS_UNKNOWN, why: "mail", "QUIC", "rtmp" */
    char *default_host;   /* for Host and SNI when a request names none */
    bool udp;
    bool tls;
    bool http1;
    bool h2;
    bool proxy_protocol;
    bool reuseport;
} Listener;

typedef enum {
    UPSTREAM_HTTP,
    UPSTREAM_FASTCGI,
    UPSTREAM_UWSGI,
    UPSTREAM_SCGI,
    UPSTREAM_MEMCACHED,
    UPSTREAM_GRPC,
    UPSTREAM_STREAM,
    UPSTREAM_DNS, /* a `resolver`: answers every name with the loopback address */
} UpstreamProtocol;

typedef struct {
    char *name; /* as the config spells it */
    Address address;
    UpstreamProtocol protocol;
    bool udp;
    bool tls;
    bool proxy_protocol;
    bool ignores_query;  /* as a cache in front of it does, so its replies must not depend on it */
    guint tries_allowed; /* how often the config may send one request upstream; 0 if unknown */
} Upstream;

/* A certificate and its key, as PEM text. */
typedef struct {
    GBytes *certificate;
    GBytes *key;
} Credentials;
