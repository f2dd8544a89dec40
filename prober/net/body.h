/* The bodies that clients and upstreams send, and the hash by which both ends compare them. */
#pragma once

#include "prober/net/span.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* All zeroes is the digest of nothing, whose hash is 0. */
typedef struct {
    guint64 bytes;
    XXH64_state_t state;
} Digest;

void digest_add(Digest *digest, Span bytes);
guint64 digest_hash(const Digest *digest);

/* Given bytes, or a stretch of one endless text of lower-case words, which takes no memory. */
typedef struct {
    const char *data; /* NULL: generated */
    guint64 length;
    guint64 origin; /* where in the endless text it starts */
    bool enclosed;  /* generated, with marks in place of its first and last bytes */
} Body;

enum { BODY_OPENING = 0x02, BODY_CLOSING = 0x03 };

enum { BODY_DEFAULT_LENGTH = 1500, BODY_LENGTH_LIMIT = 16 << 20 };

void body_preload(void);

/* What a healthy upstream answers to this path, or to this memcached key. */
Body body_for_path(Span path);

/* Some of the bytes from `from` up to `to`: at least one, unless there are none. */
Span body_slice(const Body *body, guint64 from, guint64 to);
void body_append(const Body *body, guint64 from, guint64 to, GString *buffer);
Digest body_digest(const Body *body);
