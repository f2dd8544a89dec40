/* A view of bytes that belong to someone else. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *data;
    gsize length;
} Span;

#define SPAN(literal) ((Span){"" literal, sizeof(literal) - 1})

static inline Span span_of(const char *text)
{
    return (Span){text, strlen(text)};
}

static inline Span span_of_buffer(const GString *buffer)
{
    return (Span){buffer->str, buffer->len};
}

/* Removes up to `length` bytes from the front, and returns them. */
static inline Span span_take(Span *span, guint64 length)
{
    Span front = {span->data, (gsize)MIN(length, span->length)};
    if (front.length)
        *span = (Span){span->data + front.length, span->length - front.length};
    return front;
}

/* Removes everything up to and including `separator`, and returns what came before it. */
static inline Span span_take_until(Span *span, char separator)
{
    const char *found = span->length ? memchr(span->data, separator, span->length) : NULL;
    Span front = span_take(span, found ? (gsize)(found - span->data) : span->length);
    span_take(span, 1);
    return front;
}

/* Equal in any ASCII case. */
static inline bool span_is(Span span, const char *text)
{
    return span.length == strlen(text) && g_ascii_strncasecmp(span.data, text, span.length) == 0;
}

static inline bool span_starts_with(Span span, Span prefix)
{
    return span.length >= prefix.length && memcmp(span.data, prefix.data, prefix.length) == 0;
}

/* The whole of it as a decimal number, saturating, or -1. */
static inline gint64 span_number(Span span)
{
    gint64 number = 0;
    for (gsize i = 0; i < span.length; i++) {
        if (!g_ascii_isdigit(span.data[i]))
            return -1;
        number = MIN(number, G_MAXINT64 / 10 - 1) * 10 + (span.data[i] - '0');
    }
    return span.length ? number : -1;
}

/* The whole of it, at most 8 bytes, as a big-endian integer. */
static inline guint64 span_big_endian(Span span)
{
    guint64 number = 0;
    for (gsize i = 0; i < span.length; i++)
        number = number << 8 | (guint8)span.data[i];
    return number;
}

static inline void buffer_add(GString *buffer, Span span)
{
    if (span.length)
        g_string_append_len(buffer, span.data, (gssize)span.length);
}

static inline void buffer_add_big_endian(GString *buffer, guint64 number, guint width)
{
    while (width--)
        g_string_append_c(buffer, (char)(number >> 8 * width));
}
