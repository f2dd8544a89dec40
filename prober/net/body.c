/* Generates and hashes bodies. */
#define XXH_INLINE_ALL
#include "prober/net/body.h"

/* A prime, so that a buffer that is lost or repeated never leaves the same text behind. */
enum { TEXT_PERIOD = 32749 };

void digest_add(Digest *digest, Span bytes)
{
    if (!bytes.length)
        return;
    if (!digest->bytes)
        XXH64_reset(&digest->state, 0);
    XXH64_update(&digest->state, bytes.data, bytes.length);
    digest->bytes += bytes.length;
}

guint64 digest_hash(const Digest *digest)
{
    return digest->bytes ? XXH64_digest(&digest->state) : 0;
}

static const char *endless_text(void)
{
    static const char *const words[] = {
        "worker ", "master ", "cycle ",  "pool ", "zone ",  "signal ", "reload ", "buffer ",
        "chain ",  "timer ",  "socket ", "slab ", "event ", "phase ",  "done\n",  "again\n"};
    static char text[TEXT_PERIOD];
    if (text[0])
        return text;
    guint32 state = 1;
    for (gsize length = 0; length < TEXT_PERIOD;) {
        state = state * 1664525 + 1013904223;
        for (const char *letter = words[state >> 28]; *letter && length < TEXT_PERIOD; letter++)
            text[length++] = *letter;
    }
    return text;
}

void body_preload(void)
{
    endless_text();
}

/* The value of an argument in the path's query, or an empty span. */
static Span path_argument(Span path, const char *name)
{
    span_take_until(&path, '?');
    while (path.length) {
        Span argument = span_take_until(&path, '&');
        if (span_is(span_take_until(&argument, '='), name))
            return argument;
    }
    return (Span){0};
}

static gint64 number_in_last_segment(Span path)
{
    Span rest = span_take_until(&path, '?');
    Span segment = {0};
    while (rest.length)
        segment = span_take_until(&rest, '/');
    return span_number(segment);
}

Body body_for_path(Span path)
{
    gint64 length = span_number(path_argument(path, "size"));
    if (length < 0)
        length = number_in_last_segment(path);
    return (Body){.length =
                      length < 0 ? BODY_DEFAULT_LENGTH : MIN((guint64)length, BODY_LENGTH_LIMIT),
                  .origin = XXH64(path.data, path.length, 0) % TEXT_PERIOD};
}

Span body_slice(const Body *body, guint64 from, guint64 to)
{
    guint64 length = MIN(to - from, TEXT_PERIOD);
    if (body->data)
        return (Span){body->data + from, length};
    if (body->enclosed && length) {
        static const char marks[] = {BODY_OPENING, BODY_CLOSING};
        bool last = from + 1 == body->length;
        if (from == 0 || last)
            return (Span){&marks[last], 1};
        length = MIN(length, body->length - 1 - from);
    }
    guint64 start = (body->origin + from) % TEXT_PERIOD;
    return (Span){endless_text() + start, MIN(length, TEXT_PERIOD - start)};
}

void body_append(const Body *body, guint64 from, guint64 to, GString *buffer)
{
    while (from < to) {
        Span slice = body_slice(body, from, to);
        buffer_add(buffer, slice);
        from += slice.length;
    }
}

Digest body_digest(const Body *body)
{
    Digest digest = {0};
    while (digest.bytes < body->length)
        digest_add(&digest, body_slice(body, digest.bytes, body->length));
    return digest;
}
