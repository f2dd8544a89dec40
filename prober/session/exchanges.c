/* The steps that speak to nginx: whole requests, and connections that are held half-way. */
#include "prober/session/parts.h"

#include <string.h>

/* Timers may fire a little early by the fuzzer's clock, as nginx caches its own. */
enum { TIMER_SLACK_MS = 150 };
/* Enough for any shrunk finding; a long replay keeps its speed. */
enum { LINGERING_EXCHANGES = 64 };

const Listener *session_listener(const Session *session, const State *state, const Request *request)
{
    const Config *config = target_config(session->target, state->master.conf);
    const Listener *listener = config_listener(config, request);
    if (!listener || !listener->protocols)
        return NULL;
    return stage_listener(session->stage, listener);
}

static void note_moment(const Session *session, const OpenExchange *ongoing, MomentKind kind)
{
    if (!session->settings.server.timeline)
        return;
    const Exchange *exchange = ongoing->exchange;
    const Reply *reply = &exchange->reply;
    const bool whole = reply->ending == ENDING_COMPLETE;
    g_autofree char *text =
        kind == MOMENT_OPEN
            ? g_strdup_printf("%s %s", exchange->request->method, exchange->request->path)
        : whole && reply->status ? g_strdup_printf("%u", reply->status)
                                 : g_strdup(ending_name(reply->ending));
    const bool bad = kind == MOMENT_CLOSE && !whole && reply->ending != ENDING_ABORTED;
    server_note(session->server, (Moment){kind, .bad = bad, .pid = ongoing->number}, text);
}

static void attend_to(Session *session, Exchange *exchange)
{
    upstreams_attend(session->upstreams, &exchange->upstream, exchange->phase == PHASE_UPSTREAM);
}

static bool is_of_invariant(const Session *session, const Request *request)
{
    const GPtrArray *invariants = session->target->options->invariants;
    for (guint index = 0; index < invariants->len; index++) {
        if (((const Invariant *)invariants->pdata[index])->request == request)
            return true;
    }
    return false;
}

void exchange_free(Exchange *exchange)
{
    if (exchange && exchange->whole.head) {
        g_string_free(exchange->whole.head, true);
        g_string_free(exchange->whole.body, true);
    }
    g_free(exchange);
}

static bool config_has_listener(const Config *config, const Listener *listener)
{
    return config_listener(config, &(Request){.listen = listener->name}) != NULL;
}

static bool changes_config(const Session *session)
{
    return g_strcmp0(session->before->master.conf, session->after->master.conf) != 0;
}

OpenExchange *exchange_begin(Session *session, const Listener *listener, const Request *request,
                             HoldPhase phase)
{
    Exchange *exchange = g_new0(Exchange, 1);
    exchange->step = session->index;
    exchange->request = request;
    exchange->phase = phase;
    exchange->proto = protocol_choose(listener->protocols, request->proto);
    exchange->datagram = listener->udp && !protocol_has(exchange->proto, PROTOCOL_QUIC);
    exchange->alone = g_hash_table_size(session->held) == 0 && !session->loose_ends &&
                      !request->streams && upstreams_pending(session->upstreams) == 0;
    exchange->graceful = session->unsettled;
    exchange->other_binary =
        session->target->options->upgrade_to && session->after->master.lineage > 0;
    exchange->late = session->unsettled || phase == PHASE_SILENT;
    const Config *config = target_config(session->target, session->before->master.conf);
    exchange->conf = config == target_config(session->target, NULL) ? NULL : config->name;
    exchange->conf_unsure =
        exchange->late || (session->after->upgrade != UPGRADE_NONE &&
                           target_config(session->target, session->after->old.conf) != config);
    /* A new master that is still starting has not opened the listeners that only its config has. */
    exchange->cut_by_right =
        session->unsettled && session->after->upgrade != UPGRADE_NONE &&
        !config_has_listener(target_config(session->target, session->after->old.conf), listener);
    /* Before its first packet, nginx knows nothing of a QUIC connection. */
    exchange->cut_by_right |= listener->udp && !exchange->datagram && phase == PHASE_SILENT;
    /* Either master's workers may take it, and each master has zones of its own. */
    session->disturbed |=
        session->before->upgrade == UPGRADE_BOTH && session->after->upgrade == UPGRADE_BOTH;
    /* Whether nginx takes a ticket depends on all that came before. */
    exchange->unsettled = session->disturbed || request->quic == QUIC_RESUME;
    exchange->unresolved =
        session->connects_at_start && (session->unsettled || session->server->meanwhile != NULL);

    OpenExchange *ongoing = g_new0(OpenExchange, 1);
    ongoing->exchange = exchange;
    ongoing->listener = listener;
    ongoing->number = ++session->exchange_count;
    ongoing->opened_at = server_now(session->server);
    ongoing->exits_mid_read = session->server->board->exits_mid_read;
    ongoing->filter_endings = session->server->board->filters.endings;
    ongoing->config_changed = changes_config(session);
    ongoing->retired_at = session->unsettled ? ongoing->opened_at : -1;
    ongoing->shutdown_ms = config->shutdown_timeout_ms;
    ongoing->shortest_timeout_ms = config->shortest_timeout_ms;
    memset(&session->server->board->passes, 0, offsetof(AgentPasses, each));
    quic_note_routing(session, ongoing);
    note_moment(session, ongoing, MOMENT_OPEN);
    attend_to(session, exchange);
    ongoing->connection =
        connection_open(session->loop, listener, request, phase, &session->target->credentials);
    if (is_of_invariant(session, request)) {
        exchange->whole = (WholeReply){g_string_new(NULL), g_string_new(NULL)};
        connection_keep_whole(ongoing->connection, &exchange->whole);
    }
    return ongoing;
}

/* With one connection held, what reaches an upstream between other exchanges is its doing. */
static void attend_to_held(Session *session)
{
    g_autoptr(GList) held = g_hash_table_get_values(session->held);
    if (held && !held->next)
        attend_to(session, ((OpenExchange *)held->data)->exchange);
    else
        upstreams_attend(session->upstreams, NULL, false);
}

void exchange_discard(Session *session, OpenExchange *ongoing)
{
    connection_free(ongoing->connection);
    upstreams_attend(session->upstreams, NULL, false);
    if (ongoing->exchange)
        upstreams_forget(session->upstreams, &ongoing->exchange->upstream);
    exchange_free(ongoing->exchange);
    g_free(ongoing);
}

static gint64 descriptors_of_draining(const Session *session)
{
    gint64 count = 0;
    for (guint index = 0; index < session->server->members->len; index++) {
        const Process *process = &server_member(session->server, index)->process;
        if (process->exiting)
            count += process->figures[FIGURE_DESCRIPTORS];
    }
    return count;
}

static void note_excuses(const Session *session, const OpenExchange *ongoing)
{
    Exchange *exchange = ongoing->exchange;
    const gint64 now = server_now(session->server) + TIMER_SLACK_MS;
    const Config *config = target_config(session->target, session->after->master.conf);
    exchange->outlasted_timeout =
        now - ongoing->opened_at >= MIN(ongoing->shortest_timeout_ms, config->shortest_timeout_ms);
    /* An edit may make a reply slower than a timeout allows, or the timeout shorter. */
    exchange->timed_out =
        (exchange->phase != PHASE_NONE || config->edited) && exchange->outlasted_timeout;
    if (ongoing->retired_at >= 0 && ongoing->shutdown_ms > 0)
        exchange->cut_by_right |= now - ongoing->retired_at >= ongoing->shutdown_ms;
    /* The worker that it is passed on to may have the other config. */
    exchange->cut_by_right |= ongoing->config_changed && is_own_upstream(session);
    exchange->deserted = session->server->board->exits_mid_read != ongoing->exits_mid_read;
    /* In the later phases nginx had already decided what to answer. */
    exchange->unsettled |=
        session->disturbed && (exchange->phase < PHASE_UPLOAD || exchange->phase == PHASE_IDLE);
}

static PassesSeen count_passes(const AgentPasses *passes)
{
    PassesSeen seen = {.too_many = passes->count > AGENT_UPSTREAM_PASSES};
    bool request_went = false;
    for (guint index = 0; !passes->mixed && !seen.too_many && index < passes->count; index++) {
        const AgentPass *pass = &passes->each[index];
        request_went |= pass->sender == SENDER_REQUEST;
        *(pass->sender == SENDER_COPY ? &seen.copies : &seen.passes) += 1;
        seen.retries += MAX(pass->tries, 1) - 1;
    }
    /* A copy may go in the request's place, as when a cache is updated in the background. */
    if (seen.copies > 0 && !request_went) {
        seen.copies--;
        seen.passes++;
    }
    return seen;
}

void exchange_note_filter_error(const Session *session, const OpenExchange *ongoing)
{
    Exchange *exchange = ongoing->exchange;
    /* Once nginx has closed a held connection, further errors are those of other requests. */
    if (exchange->keepalive == KEEPALIVE_UNSEEN || exchange->keepalive == KEEPALIVE_KEPT)
        exchange->filter_error = session->server->board->filters.endings != ongoing->filter_endings;
}

void exchange_end(Session *session, OpenExchange *ongoing)
{
    Server *server = session->server;
    Exchange *exchange = ongoing->exchange;
    exchange_note_filter_error(session, ongoing);
    fault_injection_excuse(session, ongoing);
    world_excuse(session, ongoing->number, exchange);
    if (!exchange->datagram)
        exchange->certificate =
            files_see_certificate(session, connection_certificate(ongoing->connection));
    /* Only closing the connection shows whether it was a draining worker that had it. */
    const bool may_be_kept = protocol_has(exchange->proto, PROTOCOL_MULTIPLEXED) &&
                             !ongoing->listener->udp && exchange->graceful && !server->meanwhile &&
                             server_settle(server, SCOPE_ALL) &&
                             !connection_reply(ongoing->connection)->closed;
    const gint64 held_by_old = descriptors_of_draining(session);

    exchange->reply = *connection_reply(ongoing->connection);
    exchange->upload_intact = connection_upload_matches(ongoing->connection, &exchange->upstream);
    /* An idle connection, or one that was written to, carries more than one request. */
    exchange->alone &= ongoing->number == session->exchange_count &&
                       exchange->phase != PHASE_IDLE && !exchange->disturbed;
    if (exchange->alone)
        exchange->sent = count_passes(&server->board->passes);
    quic_note_routing(session, ongoing);
    session->quic_closing |= protocol_has(exchange->proto, PROTOCOL_QUIC);
    note_excuses(session, ongoing);
    note_moment(session, ongoing, MOMENT_CLOSE);
    upstreams_forget(session->upstreams, &exchange->upstream);
    /* nginx may count an error against the server, and pass that one over for a while. */
    if (exchange->upstream.errors > 0)
        session->disturbed = session->fault_armed = true;
    session->loose_ends |= exchange->reply.ending != ENDING_COMPLETE || exchange->datagram ||
                           exchange->disturbed || exchange->upstream.fault != FAULT_NONE;

    g_ptr_array_add(session->seen.exchanges, g_steal_pointer(&ongoing->exchange));
    exchange_discard(session, ongoing);
    attend_to_held(session);
    if (may_be_kept && server_settle(server, SCOPE_ALL))
        exchange->kept_by_old = descriptors_of_draining(session) < held_by_old;
}

void exchanges_note_graceful(Session *session, bool retires)
{
    const guint workers = target_config(session->target, session->before->master.conf)->workers;
    const bool fewer =
        target_config(session->target, session->after->master.conf)->workers < workers;
    GHashTableIter held;
    OpenExchange *ongoing = NULL;
    g_hash_table_iter_init(&held, session->held);
    while (g_hash_table_iter_next(&held, NULL, (gpointer *)&ongoing)) {
        ongoing->exchange->graceful = true;
        quic_note_routing(session, ongoing);
        ongoing->config_changed |= changes_config(session);
        ongoing->exchange->cut_by_right |= fewer && ongoing->listener->reuseport;
        if (retires && ongoing->retired_at < 0) {
            ongoing->retired_at = server_now(session->server);
            ongoing->head_came_first = connection_reply(ongoing->connection)->status != 0 ||
                                       ongoing->exchange->upstream.whole_replies > 0;
        }
    }
}

void exchanges_note_kill(Session *session)
{
    GHashTableIter held;
    OpenExchange *ongoing = NULL;
    g_hash_table_iter_init(&held, session->held);
    while (g_hash_table_iter_next(&held, NULL, (gpointer *)&ongoing)) {
        ongoing->exchange->killed = true;
        ongoing->exchange->survived = false;
        session->disturbed = true;
    }
}

bool perform_request(Session *session, const Step *step, GError **error)
{
    (void)error;
    const Listener *listener = session_listener(session, session->before, step->request);
    OpenExchange *ongoing = exchange_begin(session, listener, step->request, PHASE_NONE);
    await_reply(session, ongoing->connection, step->request);
    const bool answered = connection_reply(ongoing->connection)->ending == ENDING_COMPLETE;
    if (answered && session->settings.lingers && session->exchange_count <= LINGERING_EXCHANGES)
        server_settle(session->server, SCOPE_ACTIVE);
    exchange_end(session, ongoing);
    server_settle(session->server, answered ? SCOPE_ACTIVE : SCOPE_ALL);
    return true;
}

/* Lets nginx take in what a held connection has sent, and its upstream what comes of that. */
static void settle_held(Session *session, const OpenExchange *ongoing)
{
    attend_to(session, ongoing->exchange);
    server_settle(session->server, SCOPE_ALL);
    attend_to_held(session);
}

bool perform_hold(Session *session, const Step *step, GError **error)
{
    (void)error;
    const Listener *listener = session_listener(session, session->before, step->request);
    g_autoptr(GArray) counts = session->tracks_owners ? descriptor_counts(session->server) : NULL;
    OpenExchange *ongoing = exchange_begin(session, listener, step->request, step->phase);
    await_connection(session, ongoing->connection);
    g_hash_table_insert(session->held, GUINT_TO_POINTER(step->connection), ongoing);
    settle_held(session, ongoing);
    if (counts)
        held_note_owner(session, ongoing, counts);
    if (step->phase == PHASE_IDLE)
        held_note_keepalive(session, ongoing);
    return true;
}

static OpenExchange *held_exchange(const Session *session, const Step *step)
{
    return g_hash_table_lookup(session->held, GUINT_TO_POINTER(step->connection));
}

void end_held(Session *session, const Step *step)
{
    OpenExchange *ongoing = held_exchange(session, step);
    upstreams_release(session->upstreams, &ongoing->exchange->upstream);
    g_hash_table_remove(session->held, GUINT_TO_POINTER(step->connection));
    exchange_end(session, ongoing);
}

OpenExchange *act_on_held(Session *session, const Step *step)
{
    OpenExchange *ongoing = held_exchange(session, step);
    ongoing->exchange->disturbed |= step->kind != STEP_FINISH;
    if (step->kind == STEP_FINISH) {
        upstreams_attend(session->upstreams, &ongoing->exchange->upstream, false);
        upstreams_release(session->upstreams, &ongoing->exchange->upstream);
        connection_resume(ongoing->connection);
    } else if (step->kind == STEP_ABORT) {
        connection_abort(ongoing->connection);
    } else if (step->kind == STEP_HALFCLOSE) {
        connection_halfclose(ongoing->connection);
    } else {
        connection_send(ongoing->connection, step->bytes);
    }
    return ongoing;
}

bool perform_finish(Session *session, const Step *step, GError **error)
{
    (void)error;
    OpenExchange *ongoing = act_on_held(session, step);
    Exchange *exchange = ongoing->exchange;
    exchange->resumed_late = server_now(session->server) + TIMER_SLACK_MS - ongoing->opened_at >=
                             ongoing->shortest_timeout_ms;
    /* nginx may have closed a connection whose reply came long ago. */
    const bool unanswered = connection_reply(ongoing->connection)->status == 0;
    await_connection(session, ongoing->connection);
    if (exchange->phase != PHASE_IDLE && unanswered)
        held_note_keepalive(session, ongoing);
    end_held(session, step);
    server_settle(session->server, SCOPE_ALL);
    return true;
}

bool perform_abort(Session *session, const Step *step, GError **error)
{
    (void)error;
    /* nginx learns of the abort while its upstream is still silent. */
    settle_held(session, act_on_held(session, step));
    end_held(session, step);
    server_settle(session->server, SCOPE_ALL);
    return true;
}

bool perform_send(Session *session, const Step *step, GError **error)
{
    (void)error;
    settle_held(session, act_on_held(session, step));
    return true;
}

bool perform_halfclose(Session *session, const Step *step, GError **error)
{
    return perform_send(session, step, error);
}

bool perform_upstream(Session *session, const Step *step, GError **error)
{
    (void)error;
    upstreams_arm(session->upstreams, step->fault, step->after);
    session->disturbed = session->fault_armed = true;
    return true;
}
