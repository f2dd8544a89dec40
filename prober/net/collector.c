/* Fills in a Reply: the head, the date, and the body with gzip undone. */
#include "prober/net/collector.h"

#include "model/text.h"

#include <locale.h>
#include <time.h>
#define ZLIB_CONST
#include <zlib.h>

enum { STATUS_PARTIAL = 206, GZIP_ONLY = 16, GZIP_FIRST_BYTE = 0x1f };
enum { QUOTED_BYTES = 24, QUOTED_NAME = 60 };

void collector_clear(Collector *collector)
{
    if (collector->inflater)
        inflateEnd(collector->inflater);
    g_free(collector->inflater);
}

void collector_restart(Collector *collector)
{
    collector_clear(collector);
    const Collector old = *collector;
    *collector = (Collector){
        .reply.bad_header = old.reply.bad_header, .whole = old.whole, .asked = old.asked};
    g_strlcpy(collector->reply.flaw, old.reply.flaw, sizeof old.reply.flaw);
    if (old.whole)
        g_string_truncate(old.whole->head, 0);
}

void collector_flaw(Collector *collector, Span bytes, gsize at, const char *format, ...)
{
    if (collector->reply.flaw[0])
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(text, format, arguments);
    va_end(arguments);
    /* A secret is known by its start, so the quote never begins inside a word. */
    at = MIN(at, bytes.length);
    gsize from = at - MIN(at, QUOTED_BYTES);
    while (from > 0 && from < at && g_ascii_isgraph(bytes.data[from - 1]))
        from++;
    span_take(&bytes, from);
    if (bytes.length) {
        g_string_append(text, from ? ": ..." : ": ");
        const Span shown = span_take(&bytes, at - from + QUOTED_BYTES);
        text_append_quoted(text, shown.data, shown.length);
        g_string_append(text, bytes.length ? "..." : "");
    }
    g_strlcpy(collector->reply.flaw, text->str, sizeof collector->reply.flaw);
}

/* RFC 9110, 5.6.2 and 5.5: a name is a token, and a value has no NUL, CR or LF. A client may keep
 * other control characters, and common ones do. */
static bool is_token_byte(char byte)
{
    return g_ascii_isalnum(byte) || (byte && strchr("-_!#$%&'*+.^`|~", byte));
}

static bool is_value_byte(char byte)
{
    return byte != '\0' && byte != '\r' && byte != '\n';
}

void collector_check_field(Collector *collector, Span name, Span value)
{
    gsize in_name = 0;
    gsize in_value = 0;
    while (in_name < name.length && is_token_byte(name.data[in_name]))
        in_name++;
    while (in_value < value.length && is_value_byte(value.data[in_value]))
        in_value++;
    if (collector->ending != ENDING_OPEN)
        return;
    if (in_name < name.length)
        collector_flaw(collector, name, in_name, "a header's name holds the forbidden byte 0x%02x",
                       (guchar)name.data[in_name]);
    else if (in_value < value.length)
        collector_flaw(collector, value, in_value,
                       "the header %.*s holds the forbidden byte 0x%02x",
                       (int)MIN(name.length, QUOTED_NAME), name.data, (guchar)value.data[in_value]);
    collector->reply.bad_header |= in_name < name.length || in_value < value.length;
}

/* The names of days and months are English in any locale. Most replies have the date of the one
 * before. */
static gint64 parse_date(Span text)
{
    static locale_t english;
    if (!english)
        english = newlocale(LC_ALL_MASK, "C", NULL);
    static char *last;
    static gint64 seconds;
    if (last && *last && strlen(last) == text.length && memcmp(last, text.data, text.length) == 0)
        return seconds;
    g_free(last);
    last = g_strndup(text.length ? text.data : "", text.length);
    struct tm time = {0};
    const char *rest = strptime_l(last, "%a, %d %b %Y %T GMT", &time, english);
    seconds = rest && !*rest ? timegm(&time) : 0;
    return seconds;
}

void collector_header(Collector *collector, Span name, Span value)
{
    collector_check_field(collector, name, value);
    const Span line = head_add(&collector->head, collector->reply.head, name, value);
    if (collector->whole)
        buffer_add(collector->whole->head, line);
    if (span_is(name, "date"))
        collector->reply.date = parse_date(value);
    else if (span_is(name, "content-encoding"))
        collector->gzip = span_is(value, "gzip");
    else if (collector->asked && span_is(name, "content-length") &&
             span_number(value) <= REPLY_ASKED_BYTE_LIMIT)
        collector->allowance = (guint64)MAX(span_number(value), 0);
    collector->measured |= span_is(name, "content-length");
}

static void record_body(Collector *collector, Span bytes)
{
    Reply *reply = &collector->reply;
    gsize sampled = MIN(bytes.length, REPLY_SAMPLE_SIZE - reply->sample_length);
    memcpy(reply->sample + reply->sample_length, bytes.data, sampled);
    reply->sample_length += (guint)sampled;
    digest_add(&collector->digest, bytes);
    reply->body_bytes = collector->digest.bytes;
    reply->body_hash = digest_hash(&collector->digest);
    if (collector->whole)
        buffer_add(collector->whole->body,
                   span_take(&bytes, REPLY_BYTE_LIMIT - collector->whole->body->len));
    if (reply->body_bytes > MAX(collector->allowance, REPLY_BYTE_LIMIT))
        collector_give_up(collector, LIMIT_REPLY_BODY);
}

static void inflate_body(Collector *collector, Span bytes)
{
    if (!collector->inflater) {
        collector->inflater = g_new0(z_stream, 1);
        if (inflateInit2(collector->inflater, MAX_WBITS + GZIP_ONLY) != Z_OK)
            g_error("zlib is out of memory");
    }
    z_stream *stream = collector->inflater;
    stream->next_in = (const Bytef *)bytes.data;
    stream->avail_in = (uInt)bytes.length;
    do {
        /* A gzip file may be several members in a row. */
        if (collector->gzip_whole)
            inflateReset(stream);
        char plain[32768];
        stream->next_out = (Bytef *)plain;
        stream->avail_out = sizeof plain;
        int result = inflate(stream, Z_NO_FLUSH);
        record_body(collector, (Span){plain, sizeof plain - stream->avail_out});
        collector->gzip_whole = result == Z_STREAM_END;
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            collector_flaw(collector, bytes, bytes.length - stream->avail_in,
                           "the body is not the gzip that Content-Encoding declares (%s)",
                           stream->msg ? stream->msg : zError(result));
            collector_end(collector, ENDING_MALFORMED);
        }
    } while (collector->ending == ENDING_OPEN &&
             (stream->avail_in || (!stream->avail_out && !collector->gzip_whole)));
}

void collector_body(Collector *collector, Span bytes)
{
    if (collector->ending != ENDING_OPEN || !bytes.length)
        return;
    /* A filter that compresses cannot know the length beforehand. So this is a file or a text that
     * the config only labels as gzip, and nginx is right to send it as it is. */
    if (collector->measured && !collector->inflater && bytes.data[0] != GZIP_FIRST_BYTE)
        collector->gzip = false;
    /* A range of a compressed file cannot be unpacked. */
    if (collector->gzip && collector->reply.status != STATUS_PARTIAL)
        inflate_body(collector, bytes);
    else
        record_body(collector, bytes);
}

void collector_end(Collector *collector, Ending ending)
{
    if (collector->ending != ENDING_OPEN)
        return;
    bool gzip_cut = collector->inflater && !collector->gzip_whole;
    if (ending == ENDING_COMPLETE && collector->reply.bad_header)
        ending = ENDING_MALFORMED;
    collector->ending = ending == ENDING_COMPLETE && gzip_cut ? ENDING_CUT : ending;
}

void collector_give_up(Collector *collector, Limit limit)
{
    if (collector->ending == ENDING_OPEN)
        collector->reply.limits |= LIMIT_BIT(limit);
    collector_end(collector, ENDING_ENDLESS);
}
