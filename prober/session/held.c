/* Looks at what became of a held connection: whether a kill spared its worker, and whether nginx
 * kept it open as its reply promised. */
#include "prober/session/parts.h"

enum { SHORTEST_KEEPALIVE_MS = 1000, STATUS_FINAL = 200 };

GArray *descriptor_counts(const Server *server)
{
    GArray *counts = g_array_new(false, false, sizeof(DescriptorCount));
    for (guint index = 0; index < server->members->len; index++) {
        const Process *process = &server_member(server, index)->process;
        const DescriptorCount count = {process->pid, process->figures[FIGURE_DESCRIPTORS]};
        if (process->role == ROLE_WORKER)
            g_array_append_val(counts, count);
    }
    return counts;
}

void held_note_owner(const Session *session, OpenExchange *ongoing, const GArray *before)
{
    guint risen = 0;
    for (guint index = 0; index < before->len; index++) {
        const DescriptorCount *count = &g_array_index(before, DescriptorCount, index);
        const Member *worker = server_find_member(session->server, count->pid);
        if (worker && worker->process.figures[FIGURE_DESCRIPTORS] > count->count && risen++ == 0)
            ongoing->owner = count->pid;
    }
    if (risen != 1 || session->unsettled)
        ongoing->owner = 0;
}

/* Others may be waiting for what such a request had yet to deliver. */
static bool was_to_deliver(const OpenExchange *ongoing)
{
    const Exchange *exchange = ongoing->exchange;
    return exchange->phase < PHASE_UPSTREAM && !g_str_equal(exchange->request->method, "GET");
}

void held_note_kill(Session *session, const Member *victim)
{
    g_autoptr(GList) held = g_hash_table_get_values(session->held);
    bool others_suffer = session->fault_armed || session->after->traffic;
    for (const GList *item = held; item; item = item->next) {
        const OpenExchange *ongoing = item->data;
        others_suffer |=
            (!ongoing->owner || ongoing->owner == victim->process.pid) && was_to_deliver(ongoing);
    }
    for (const GList *item = held; item; item = item->next) {
        const OpenExchange *ongoing = item->data;
        Exchange *exchange = ongoing->exchange;
        exchange->survived = !others_suffer && ongoing->owner &&
                             ongoing->owner != victim->process.pid &&
                             (exchange->survived || !exchange->killed);
        exchange->killed = session->disturbed = true;
    }
    session->upstream_errors = logs_upstream_errors(session->server->logs);
}

void exchanges_note_stop(Session *session)
{
    exchanges_note_graceful(session, true);
    session->upstream_errors = logs_upstream_errors(session->server->logs);
    g_autoptr(GList) held = g_hash_table_get_values(session->held);
    /* With `deferred`, nginx accepts no connection before its first byte. */
    for (const GList *item = held; item; item = item->next) {
        const OpenExchange *ongoing = item->data;
        ongoing->exchange->cut_by_right |=
            ongoing->exchange->phase == PHASE_SILENT && !ongoing->owner;
    }
}

void held_excuse_upstream(const Session *session, Exchange *exchange)
{
    if (logs_upstream_errors(session->server->logs) == session->upstream_errors)
        return;
    exchange->survived = false;
    exchange->cut_by_right |= session->after->stopped;
}

/* A worker that is told to drain cannot take back a head that it has already made. */
static bool made_head_later(const OpenExchange *ongoing)
{
    const Exchange *exchange = ongoing->exchange;
    const Reply *reply = connection_reply(ongoing->connection);
    const bool relayed = exchange->upstream.requests == 1 && reply->body_bytes > 0 &&
                         reply->body_hash == exchange->upstream.body_hash;
    return !ongoing->head_came_first && !exchange->late &&
           (exchange->phase == PHASE_HEAD || (exchange->phase <= PHASE_UPSTREAM && relayed));
}

void held_note_keepalive(Session *session, OpenExchange *ongoing)
{
    Exchange *exchange = ongoing->exchange;
    const Reply *reply = connection_reply(ongoing->connection);
    const bool retired = ongoing->retired_at >= 0;
    if (!protocol_has(exchange->proto, PROTOCOL_STATUS) ||
        protocol_has(exchange->proto, PROTOCOL_MULTIPLEXED) || reply->status < STATUS_FINAL ||
        !connection_is_reusable(ongoing->connection) || session->unsettled ||
        session->fault_injection.armed || ongoing->shortest_timeout_ms < SHORTEST_KEEPALIVE_MS ||
        (retired && !made_head_later(ongoing)) || !server_settle(session->server, SCOPE_ALL))
        return;
    exchange_note_filter_error(session, ongoing);
    exchange->keepalive = !reply->closed ? KEEPALIVE_KEPT
                          : retired      ? KEEPALIVE_BROKEN_BY_OLD
                                         : KEEPALIVE_BROKEN;
}
