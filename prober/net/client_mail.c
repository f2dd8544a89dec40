/* The client of a `mail` listener. The first exchange of a connection starts TLS if that is offered
 * and logs in. Every exchange then sends or fetches one message. */
#include "prober/net/client.h"

#include "prober/net/mail.h"
#include "prober/net/mail_dialects.h"
#include "prober/net/tls.h"

/* SMTP's codes, which stand for the answers of the other two as well. */
enum { STATUS_DONE = 250, STATUS_REFUSED = 550 };

typedef enum { SASL_NONE, SASL_PLAIN, SASL_LOGIN, SASL_CRAM_MD5 } SaslMechanism;

typedef struct {
    bool tls;
    bool sasl;
    bool cram_md5;
} MailOffers;

typedef struct {
    const MailDialect *dialect;
    MailStage stage;
    bool due;        /* the stage's command has yet to be sent */
    bool starts_tls; /* before that command */
    MailOffers offers;
    GString *line;      /* as far as it has come */
    GString *challenge; /* the last, in base64 */
    bool in_list;       /* a reply that ends with a dot is under way */
    DottedText text;
    guint64 literal_left;
} MailSession;

static bool asks_for(const Transfer *transfer, const char *word)
{
    return strstr(transfer->request->path, word) != NULL;
}

static const char *user_of(const Transfer *transfer)
{
    const char *given = request_header(transfer->request, "User");
    return given ? given : asks_for(transfer, "/denied") ? MAIL_DENIED_USER : MAIL_USER;
}

static const char *password_of(const Transfer *transfer)
{
    const char *given = request_header(transfer->request, "Password");
    return given ? given : MAIL_PASSWORD;
}

/* nginx takes PLAIN and LOGIN whether it lists them or not. */
static SaslMechanism mechanism_of(const Transfer *transfer, const MailSession *session)
{
    const bool has_own_login = session->dialect->commands[MAIL_LOGIN] != NULL;
    if (!has_own_login && !session->offers.sasl)
        return SASL_NONE;
    if (asks_for(transfer, "/cram-md5") && session->offers.cram_md5)
        return SASL_CRAM_MD5;
    if (asks_for(transfer, "/login"))
        return SASL_LOGIN;
    return has_own_login && !asks_for(transfer, "/plain") ? SASL_NONE : SASL_PLAIN;
}

static bool takes_part(const Transfer *transfer, const MailSession *session, MailStage stage)
{
    const SaslMechanism mechanism = mechanism_of(transfer, session);
    const bool exists = session->dialect->commands[stage] != NULL;
    switch (stage) {
    case MAIL_STARTTLS:
        return session->offers.tls && !transfer->connection->transport.layer &&
               !asks_for(transfer, "/clear");
    case MAIL_USER_NAME:
    case MAIL_LOGIN:
        return exists && mechanism == SASL_NONE;
    case MAIL_SASL:
    case MAIL_SASL_FIRST:
        return mechanism != SASL_NONE;
    case MAIL_SASL_SECOND:
        return mechanism == SASL_LOGIN;
    case MAIL_SEND:
    case MAIL_MESSAGE:
        return transfer->has_body;
    case MAIL_FETCH:
        return !transfer->has_body;
    default:
        return exists;
    }
}

/* Goes to the first stage, from this one on, that the exchange has. */
static void enter(const Transfer *transfer, MailSession *session, MailStage stage)
{
    while (stage < MAIL_OVER && !takes_part(transfer, session, stage))
        stage++;
    session->stage = stage;
    session->due = stage < MAIL_OVER;
}

static void begin(Transfer *transfer)
{
    MailSession *session = transfer->connection->state;
    session->dialect = mail_dialect(transfer->connection->proto);
    const char *const *commands = session->dialect->commands;
    if (!transfer->has_body || !commands[MAIL_SEND]) {
        transfer->body = body_for_path(span_of(transfer->request->path));
        transfer->body.length = MAX(transfer->body.length, 1);
        transfer->has_body = !commands[MAIL_FETCH];
    }
    if (session->line) {
        enter(transfer, session, MAIL_OPEN);
    } else {
        session->line = g_string_new(NULL);
        session->challenge = g_string_new(NULL);
    }
}

static char *sasl_response(const Transfer *transfer, const MailSession *session)
{
    const char *user = user_of(transfer);
    const char *password = password_of(transfer);
    const SaslMechanism mechanism = mechanism_of(transfer, session);
    g_autoptr(GString) text = g_string_new(NULL);
    if (mechanism == SASL_PLAIN) {
        g_string_append(g_string_append_c(text, '\0'), user);
        g_string_append(g_string_append_c(text, '\0'), password);
    } else if (mechanism == SASL_LOGIN) {
        g_string_append(text, session->stage == MAIL_SASL_FIRST ? user : password);
    } else {
        gsize length = 0;
        g_autofree guchar *challenge = g_base64_decode(session->challenge->str, &length);
        g_autofree char *proof = g_compute_hmac_for_data(G_CHECKSUM_MD5, (const guchar *)password,
                                                         strlen(password), challenge, length);
        g_string_printf(text, "%s %s", user, proof);
    }
    return g_base64_encode((const guchar *)text->str, text->len);
}

static char *command_of(const Transfer *transfer, const MailSession *session)
{
    static const char *const mechanisms[] = {"", "PLAIN", "LOGIN", "CRAM-MD5"};
    if (session->stage == MAIL_SASL_FIRST || session->stage == MAIL_SASL_SECOND)
        return sasl_response(transfer, session);
    GString *command = g_string_new(session->dialect->commands[session->stage]);
    g_autofree char *size = g_strdup_printf("%" G_GUINT64_FORMAT, transfer->body.length);
    g_string_replace(command, "$SIZE", size, 1);
    g_string_replace(command, "$MECHANISM", mechanisms[mechanism_of(transfer, session)], 1);
    g_string_replace(command, "$PASSWORD", password_of(transfer), 1);
    g_string_replace(command, "$USER", user_of(transfer), 1);
    return g_string_free(command, FALSE);
}

/* Only given bytes can have a dot, which is doubled at the start of a line. */
static void add_dotted(GString *output, const Body *body, Span piece)
{
    for (const char *at = piece.data; at < piece.data + piece.length; at++) {
        if (*at == '.' &&
            (at == body->data || (at - body->data >= 2 && !memcmp(at - 2, "\r\n", 2))))
            g_string_append_c(output, '.');
        g_string_append_c(output, *at);
    }
}

static bool send_message(Transfer *transfer, MailSession *session)
{
    GString *output = transfer->connection->transport.output;
    const Span piece = transfer_take_body(transfer, TRANSPORT_READ_SIZE);
    if (session->dialect->dotted && transfer->body.data)
        add_dotted(output, &transfer->body, piece);
    else
        buffer_add(output, piece);
    if (piece.length)
        return true;
    if (transfer->phase == PHASE_UPLOAD) {
        transfer->arrived = true;
        return false;
    }
    g_string_append(output, session->dialect->dotted ? "\r\n.\r\n" : "\r\n");
    session->due = false;
    return false;
}

static bool produce(Transfer *transfer)
{
    Connection *connection = transfer->connection;
    MailSession *session = connection->state;
    if (!session->due || transfer->collector.ending != ENDING_OPEN)
        return false;
    if (session->stage == MAIL_MESSAGE)
        return send_message(transfer, session);
    if (session->starts_tls) {
        tls_connect(&connection->transport, transfer_host(transfer), NULL, connection->credentials);
        /* The dialogue begins anew, so a handshake that nginx refuses cuts no reply. */
        transfer->heard = false;
    }
    session->due = session->starts_tls = false;

    GString *output = connection->transport.output;
    g_autofree char *command = command_of(transfer, session);
    const gsize middle = output->len + strlen(command) / 2;
    g_string_append_printf(output, "%s\r\n", command);
    if (session->stage > MAIL_STARTTLS && transfer->phase == PHASE_HEAD)
        transfer_withhold(transfer, middle);
    /* The dialogue goes on by itself, until it needs the first reply of an upstream. */
    transfer->arrived |= session->stage > MAIL_STARTTLS && transfer->phase == PHASE_UPSTREAM;
    return false;
}

static void note_offers(MailOffers *offers, Span line)
{
    g_autofree char *text = g_ascii_strup(line.data, (gssize)line.length);
    offers->tls |= strstr(text, "STARTTLS") || g_str_has_prefix(text, "STLS");
    offers->sasl |= strstr(text, "AUTH ") != NULL;
    offers->cram_md5 |= strstr(text, "CRAM-MD5") != NULL;
}

/* The last line is the body, unless that is a message. */
static void finish(Transfer *transfer, guint status, Span line)
{
    Collector *collector = &transfer->collector;
    collector->reply.status = status;
    if (status != STATUS_DONE || transfer->has_body)
        collector_body(collector, line);
    transfer->reusable = status == STATUS_DONE;
    collector_end(collector, ENDING_COMPLETE);
}

static void end_stage(Transfer *transfer, MailSession *session, Span line)
{
    if (session->stage == MAIL_STARTTLS) {
        session->starts_tls = true;
        session->offers = (MailOffers){0};
    }
    enter(transfer, session, session->starts_tls ? MAIL_CAPABILITIES : session->stage + 1);
    if (session->stage == MAIL_OVER)
        finish(transfer, STATUS_DONE, line);
}

static MailLine awaited_line(const Transfer *transfer, const MailSession *session)
{
    const MailStage stage = session->stage;
    const bool asks_again =
        stage == MAIL_SASL_FIRST && mechanism_of(transfer, session) == SASL_LOGIN;
    return stage == MAIL_SASL || stage == MAIL_SEND || asks_again ? MAIL_LINE_GO_ON
                                                                  : MAIL_LINE_DONE;
}

static void read_list_line(Transfer *transfer, MailSession *session, Span line)
{
    g_autoptr(GString) part = g_string_new(NULL);
    session->in_list = !dotted_take(&session->text, line, part);
    if (session->stage == MAIL_FETCH)
        collector_body(&transfer->collector, span_of_buffer(part));
    if (!session->in_list)
        end_stage(transfer, session, line);
}

static void read_reply_line(Transfer *transfer, MailSession *session, Span line)
{
    const MailDialect *dialect = session->dialect;
    const MailStage stage = session->stage;
    const MailLine kind = dialect->classify(line, stage);
    Span rest = line;
    const gint64 code = span_number(span_take_until(&rest, ' '));
    if (kind == MAIL_LINE_REFUSAL) {
        finish(transfer, code > 0 ? (guint)code : STATUS_REFUSED, line);
    } else if (kind == MAIL_LINE_PART) {
        session->literal_left =
            stage == MAIL_FETCH ? (guint64)MAX(mail_literal_length(line), 0) : 0;
    } else if (kind != awaited_line(transfer, session) || session->due) {
        connection_garble(transfer->connection, "the line does not answer the command", line);
    } else if (dialect->dotted_lists && (stage == MAIL_CAPABILITIES || stage == MAIL_FETCH)) {
        session->in_list = true;
    } else {
        buffer_add(g_string_truncate(session->challenge, 0), rest);
        end_stage(transfer, session, line);
    }
}

static void read_line(Transfer *transfer, MailSession *session, Span line)
{
    if (session->stage == MAIL_CAPABILITIES)
        note_offers(&session->offers, line);
    if (session->in_list)
        read_list_line(transfer, session, line);
    else
        read_reply_line(transfer, session, mail_without_line_end(line));
}

static void consume(Transfer *transfer, Span bytes)
{
    MailSession *session = transfer->connection->state;
    Collector *collector = &transfer->collector;
    transfer->heard = true;
    while (bytes.length && collector->ending == ENDING_OPEN) {
        const Span literal = span_take(&bytes, session->literal_left);
        session->literal_left -= literal.length;
        collector_body(collector, literal);
        const char *end = bytes.length ? memchr(bytes.data, '\n', bytes.length) : NULL;
        buffer_add(session->line,
                   span_take(&bytes, end ? (gsize)(end - bytes.data) + 1 : bytes.length));
        if (end) {
            read_line(transfer, session, span_of_buffer(session->line));
            g_string_truncate(session->line, 0);
        }
    }
    if (transfer->phase == PHASE_DOWNLOAD && collector->ending == ENDING_OPEN &&
        collector->reply.body_bytes > 0)
        transfer->arrived = transfer->connection->paused = true;
}

static Ending conclude(Transfer *transfer)
{
    return transfer->heard ? ENDING_CUT : ENDING_EMPTY;
}

static void release(Connection *connection)
{
    MailSession *session = connection->state;
    g_string_free(session->line, TRUE);
    g_string_free(session->challenge, TRUE);
}

const Client mail_client = {sizeof(MailSession), 0, begin, produce, consume, conclude, release};
