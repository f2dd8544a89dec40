/* Waiting without sleeping: when nothing can move before a timer, nginx's clock jumps to it. */
#include "prober/session/parts.h"

#include "model/hash.h"

#include <string.h>

enum {
    /* Long enough for most replies, so that they need no barrier. */
    FIRST_WAIT_US = 500,
    KERNEL_WAIT_US = 1000,
    KERNEL_WAITS = 300,
    HIDDEN_WORK_LIMIT_US = 10 * G_USEC_PER_SEC,
    /* A helper that sleeps looks idle, so it gets this much real time before the first jumps. */
    HELPER_GRACE_US = 50000,
    HELPER_GRACE_HOPS = 2,
    /* Past an hour, the longest timeout that configs commonly have. */
    PATIENCE_MS = 3700000,
    REAL_PATIENCE_MS = 65000,
    EXCHANGE_HOPS = 4096,
    EXCHANGE_LIMIT_US = 120 * G_USEC_PER_SEC,
    WAIT_HOPS = 512,
    FINE_HOPS = 64,
    QUIET_HOPS = 4,
    HURRIED_FINE_HOPS = 2,
    HURRIED_GROWTH = 8,
};

static gint64 next_deadline(const Session *session)
{
    const gint64 timer = server_next_timer(session->server);
    const gint64 own = net_loop_deadline(session->loop);
    return timer < 0 || (own >= 0 && own < timer) ? own : timer;
}

static void go_to(Session *session, gint64 moment, bool real)
{
    Server *server = session->server;
    if (!real)
        server_skip(server, moment - server_now(server));
    while (real && server_now(server) < moment &&
           !net_loop_pump(session->loop, (moment - server_now(server)) * 1000))
        continue;
    net_loop_set_time(session->loop, server_now(server));
    server_tick(server);
}

/* Gives real time to what the barrier cannot see. Returns whether anything came of it. */
static bool await_hidden_work(Session *session, gint64 grace)
{
    Server *server = session->server;
    const guint64 moves = server->network_moves;
    const gint64 start = g_get_monotonic_time();
    bool waited = false;
    for (int turn = 0; turn < KERNEL_WAITS && net_loop_flush(session->loop); turn++) {
        if (net_loop_pump(session->loop, KERNEL_WAIT_US))
            return true;
    }
    for (gint64 spent; (spent = g_get_monotonic_time() - start) < HIDDEN_WORK_LIMIT_US &&
                       (spent < grace || server_has_hidden_work(server));) {
        if (net_loop_pump(session->loop, MAX(grace - spent, KERNEL_WAIT_US / 10)))
            return true;
        waited = true;
    }
    /* A thread may have finished since the last barrier. */
    if (waited || server->board->has_threads)
        server_settle(server, SCOPE_ALL);
    return net_loop_pump(session->loop, 0) || server->network_moves != moves;
}

static bool has_stopped(const Connection *connection)
{
    return connection_is_done(connection) || connection_is_parked(connection);
}

/* Returns false once nginx, and all else, is idle with the client still waiting. With `settled`,
 * nginx has just been seen to be idle. */
static bool make_progress(Session *session, gint64 first_wait, bool gives_grace, bool settled)
{
    Server *server = session->server;
    if (net_loop_pump(session->loop, first_wait))
        return true;
    const guint64 moves = server->network_moves;
    const gint64 grace = gives_grace && session->helpers->len ? HELPER_GRACE_US : 0;
    return (!settled && !server_settle(server, SCOPE_ALL)) || server->network_moves != moves ||
           await_hidden_work(session, grace);
}

/* The shortest jump of the clock, after `still_hops` jumps and `still_for` milliseconds in which
 * the reply has not grown. It rises, so that a timer that re-arms itself cannot make the wait long.
 */
static gint64 least_hop(guint still_hops, gint64 still_for, bool hurried)
{
    if (hurried && still_hops > HURRIED_FINE_HOPS)
        return MIN(still_for * HURRIED_GROWTH, MAX(PATIENCE_MS - still_for, 0)) + 1;
    return still_hops > FINE_HOPS ? still_for / 4 + 1 : 1;
}

static void await(Session *session, Connection *connection, bool hurried)
{
    Server *server = session->server;
    const bool real = session->settings.real_waits;
    const gint64 give_up_at = g_get_monotonic_time() + EXCHANGE_LIMIT_US;
    gint64 still_since = -1;
    guint still_hops = 0;
    bool settled = false;

    for (guint hops = 0; !has_stopped(connection) && !server->broken;) {
        if (hops == EXCHANGE_HOPS || g_get_monotonic_time() > give_up_at) {
            connection_stop_waiting(connection, LIMIT_REPLY_TIME);
            return;
        }
        /* After some timers have brought nothing, the next is not worth a wait in real time. */
        const gint64 first_wait = still_hops > (hurried ? 0 : QUIET_HOPS) ? 0 : FIRST_WAIT_US;
        const bool gives_grace = still_hops < (hurried ? 1 : HELPER_GRACE_HOPS);
        if (make_progress(session, first_wait, gives_grace, settled)) {
            settled = false;
            continue;
        }
        const gint64 now = server_now(server);
        if (still_since < 0)
            still_since = now;
        /* The first hop goes nowhere: it wakes a worker that waits its turn at accept_mutex. */
        gint64 next = now;
        if (still_hops > 0 && server->board->parked_pid) {
            server_release(server);
        } else if (still_hops > 0) {
            next = next_deadline(session);
            if (next < 0 || next - still_since > (real ? REAL_PATIENCE_MS : PATIENCE_MS))
                return;
            const bool unhindered = hurried && !real && upstreams_pending(session->upstreams) == 0;
            next = MAX(next, now + least_hop(still_hops, now - still_since, unhindered));
        }
        const guint64 bytes = connection_reply(connection)->body_bytes;
        go_to(session, next, real);
        settled = true;
        hops++;
        still_hops++;
        if (connection_reply(connection)->body_bytes != bytes) {
            still_since = -1;
            still_hops = 1;
        }
    }
}

void await_connection(Session *session, Connection *connection)
{
    await(session, connection, false);
}

static gpointer poll_key(const Request *request)
{
    const guint64 place = hash_text(hash_text(0, request->listen), request->host);
    g_autofree char *path = g_strndup(request->path, strcspn(request->path, "?"));
    return GSIZE_TO_POINTER(hash_text(hash_text(place, request->method), path));
}

void note_unanswered(Session *session, const Request *request)
{
    g_hash_table_add(session->unanswered, poll_key(request));
}

/* Few hops run few timers, so a reply that takes many could be missed. */
static bool must_be_answered(const Session *session, const Request *request)
{
    const GPtrArray *invariants = session->target->options->invariants;
    for (guint index = 0; index < invariants->len; index++) {
        if (((const Invariant *)invariants->pdata[index])->request == request)
            return true;
    }
    return request->expect != 0;
}

void await_reply(Session *session, Connection *connection, const Request *request)
{
    await(session, connection,
          g_hash_table_size(session->unanswered) > 0 && !must_be_answered(session, request) &&
              g_hash_table_contains(session->unanswered, poll_key(request)));
    if (connection_reply(connection)->ending == ENDING_OPEN)
        note_unanswered(session, request);
}

void pass_time(Session *session, gint64 milliseconds, guint hops, bool real,
               bool (*enough)(const Session *session))
{
    Server *server = session->server;
    const gint64 end = server_now(server) + milliseconds;
    for (guint hop = 0; !server->broken && !(enough && enough(session)); hop++) {
        if (server->board->has_threads || session->target->options->helpers->len)
            await_hidden_work(session, 0);
        const gint64 now = server_now(server);
        const gint64 deadline = next_deadline(session);
        gint64 next = deadline < 0 ? end : MAX(deadline, now + 1);
        /* Half of the hops are exact, and the rest share what is left. */
        if (!real && hop >= hops / 2)
            next = MAX(next, now + (end - now) / MAX((gint64)hops - hop, 1));
        go_to(session, MIN(next, end), real);
        if (next >= end && server_now(server) >= end)
            return;
    }
}

bool perform_wait(Session *session, const Step *step, GError **error)
{
    (void)error;
    pass_time(session, step->milliseconds, WAIT_HOPS, session->settings.real_waits, NULL);
    return true;
}
