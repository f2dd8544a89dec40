/* A libFuzzer entry over everything that parses bytes from nginx: the clients' reply parsers and
 * the upstreams' request parsers. The first byte chooses the parser and the second how it is fed.
 */
#include "tests/net/fuzz_reply.h"

#include "prober/net/dialect.h"
#include "prober/net/fault.h"

static void discard_output(Client *client)
{
    for (bool more = !client->mute; more;) {
        more = client->dialect->produce(client);
        g_string_truncate(client->wire.output, 0);
    }
}

static void feed_client(FuzzClient kind, HoldPhase phase, gsize piece, Span input)
{
    const Listener listener = {.speaks = kind >= FUZZ_STREAM ? SPEAKS_STREAM : SPEAKS_HTTP,
                               .http1 = kind != FUZZ_H2,
                               .h2 = kind == FUZZ_H2,
                               .udp = kind == FUZZ_DATAGRAM};
    g_autoptr(Request) request = request_new("GET", "/");
    if (kind == FUZZ_WEBSOCKET)
        g_ptr_array_add(request->headers, g_strdup("Upgrade: websocket"));
    g_autoptr(Client) client = client_new(&listener, request, phase);
    discard_output(client);
    while (input.length && !client->mute) {
        client->dialect->consume(client, span_take(&input, piece));
        discard_output(client);
    }
    const Reply *reply = client_reply(client);
    g_assert_true(client->dialect->conclude(client) != ENDING_OPEN);
    g_assert_true(memchr(reply->head, '\0', sizeof reply->head) != NULL);
    g_assert_true(reply->sample_length == MIN(reply->body_bytes, REPLY_SAMPLE_SIZE));
}

static void answer_with_fault(Conversation *conversation, guint8 choice)
{
    Answer answer;
    conversation_answer(conversation, &answer);
    g_assert_true(answer.body_start <= answer.body_end && answer.body_end <= answer.bytes->len);
    Delivery delivery = fault_apply(choice % FAULT_COUNT, choice - 1, &answer);
    g_assert_true(delivery.first <= answer.bytes->len);
    g_assert_true(delivery.first == answer.bytes->len || delivery.piece > 0);
    g_string_free(answer.bytes, TRUE);
}

static void feed_service(UpstreamProtocol protocol, guint8 choice, gsize piece, Span input)
{
    enum { ANSWER_LIMIT = 4 }; /* each may be megabytes */
    Conversation conversation;
    conversation_init(&conversation, protocol, protocol == UPSTREAM_DNS);
    ProxySkipper proxy = {.done = choice < 200};
    guint answers = 0;
    Take taken = TAKE_MORE;
    for (Span part = {0}; taken != TAKE_INVALID && answers < ANSWER_LIMIT;) {
        if (!part.length && !(part = span_take(&input, piece)).length)
            break;
        proxy_skip(&proxy, &part);
        taken = part.length ? conversation.service->take(&conversation, &part) : TAKE_MORE;
        if (taken == TAKE_REQUEST) {
            answer_with_fault(&conversation, choice);
            answers++;
        }
    }
    conversation_clear(&conversation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    guint parser = data[0] % (FUZZ_CLIENT_COUNT + UPSTREAM_DNS + 1);
    gsize piece = data[1] % 4 ? WIRE_READ_SIZE : 1 + data[1] / 16;
    Span input = {(const char *)data + 2, size - 2};
    if (parser < FUZZ_CLIENT_COUNT)
        feed_client(parser, data[1] % PHASE_COUNT, piece, input);
    else
        feed_service(parser - FUZZ_CLIENT_COUNT, data[1], piece, input);
    return 0;
}
