/* The move under traffic: what is dropped, and how long clients can keep old workers alive. */
#include "fuzz/rehearse/parts.h"

#include <string.h>

enum {
    /* Requests in flight go on for this long after the signal. */
    FLIGHT_MS = 2000,
    /* With more listeners than this, each gets one connection, as a worker has only so many. */
    FEW_LISTENERS = 12,
    SLACK_MS = 500,
};

/* A connection that is held across the move. */
typedef struct {
    const Probe *probe;
    Request *request;
    HoldPhase phase;
    bool kept;    /* the new config answers it too */
    bool is_open; /* in this boot */
    bool usually_whole;
    guint lasts; /* the index of the first span that it did not outlast */
} HeldRequest;

static const char *const phase_words[PHASE_COUNT] = {
    [PHASE_HEAD] = "a request whose head is half sent",
    [PHASE_UPLOAD] = "an upload",
    [PHASE_UPSTREAM] = "a request that waits for its upstream",
    [PHASE_DOWNLOAD] = "a download",
    [PHASE_IDLE] = "a WebSocket or a stream",
};

static bool is_answered(const Behaviour *answer)
{
    const char *status = behaviour_get(answer, SEEN_STATUS);
    return status && !g_str_equal(status, SEEN_NO_REPLY);
}

static bool is_tunnel(const Behaviour *answer)
{
    return g_strcmp0(behaviour_get(answer, SEEN_STATUS), "101") == 0;
}

/* The further into nginx a request gets, the more a move can do to it. */
static int depth_reached(const Probe *probe, const Behaviour *answer)
{
    if (!is_answered(answer) || is_tunnel(answer) || probe->request->body >= 0)
        return 0;
    return 1 + (*behaviour_get(answer, SEEN_STATUS) < '4') +
           2 * (behaviour_get(answer, SEEN_UPSTREAM) != NULL);
}

static void add_held(GArray *all, const Rehearser *rehearser, guint index, HoldPhase phase,
                     Proto proto)
{
    const Probe *probe = rehearser->probes->pdata[index];
    const HeldRequest held = {probe, request_copy(probe->request), phase,
                              .kept = is_answered(rehearser->answers[SIDE_NEW]->pdata[index])};
    held.request->proto = proto;
    if (all->len < CONNECTION_LIMIT)
        g_array_append_val(all, held);
}

static void choose_for_listener(GArray *all, const Rehearser *rehearser, const Listener *listener,
                                bool every_phase)
{
    guint best = 0;
    guint tunnel = G_MAXUINT;
    int most = 0;
    for (guint i = 0; i < rehearser->probes->len; i++) {
        const Probe *probe = rehearser->probes->pdata[i];
        const Behaviour *answer = rehearser->answers[SIDE_OLD]->pdata[i];
        if (!g_str_equal(probe->listener.name, listener->name))
            continue;
        if (is_tunnel(answer))
            tunnel = MIN(tunnel, i);
        const int depth = depth_reached(probe, answer);
        if (depth > most) {
            best = i;
            most = depth;
        }
    }
    if (most == 0)
        return;
    const bool proxied = behaviour_get(rehearser->answers[SIDE_OLD]->pdata[best], SEEN_UPSTREAM);
    const HoldPhase deepest = proxied ? PHASE_UPSTREAM : PHASE_DOWNLOAD;
    /* Stock nginx keeps no session over UDP across a move, so those are only opened anew. */
    add_held(all, rehearser, best, listener->udp ? PHASE_NONE : deepest, PROTO_DEFAULT);
    if (!every_phase || listener->udp)
        return;
    if (!protocols_with(listener->protocols, PROTOCOL_STATUS)) {
        if (proxied)
            add_held(all, rehearser, best, PHASE_IDLE, PROTO_DEFAULT);
        return;
    }
    add_held(all, rehearser, best, PHASE_HEAD, PROTO_DEFAULT);
    add_held(all, rehearser, best, PHASE_UPLOAD, PROTO_DEFAULT);
    if (proxied)
        add_held(all, rehearser, best, PHASE_DOWNLOAD, PROTO_DEFAULT);
    if (listener->protocols & PROTO_BIT(PROTO_H2))
        add_held(all, rehearser, best, deepest, PROTO_H2);
    if (tunnel != G_MAXUINT)
        add_held(all, rehearser, tunnel, PHASE_IDLE, PROTO_DEFAULT);
}

/* Of HeldRequest. It lasts until its sandbox ends. */
static GArray *choose_held(const Rehearser *rehearser)
{
    GArray *all = g_array_new(false, false, sizeof(HeldRequest));
    const GPtrArray *listeners = move_config(rehearser->target, SIDE_OLD)->listeners;
    for (guint i = 0; i < listeners->len; i++)
        choose_for_listener(all, rehearser, listeners->pdata[i], listeners->len <= FEW_LISTENERS);
    return all;
}

static void hold_all(RehearsalBoot *boot, GArray *all)
{
    const Config *config = target_config(boot->rehearser->target, boot->state.master.conf);
    for (guint i = 0; i < all->len; i++) {
        HeldRequest *held = &g_array_index(all, HeldRequest, i);
        const Listener *listener = config_listener(config, held->request);
        held->is_open = held->phase != PHASE_NONE && (held->kept || boot_side(boot) == SIDE_OLD) &&
                        listener && listener->protocols &&
                        boot_step(boot, (Step){.kind = STEP_HOLD,
                                               .request = held->request,
                                               .connection = i,
                                               .phase = held->phase});
    }
}

/* A client sends a request again that HTTP/2 has turned away. Waiting for one reply may also have
 * taken so long that another connection ran into a timeout, which is none of the move's doing. */
static bool has_survived(const Target *target, const Exchange *exchange)
{
    const Ending ending = exchange->reply.ending;
    if (ending == ENDING_COMPLETE || ending == ENDING_TURNED)
        return true;
    if (exchange->cut_by_right)
        return target_config(target, exchange->conf)->shutdown_timeout_ms > FLIGHT_MS;
    return exchange->timed_out;
}

/* With no `event`, it learns which of them end well when nothing happens. */
static void finish_all(RehearsalBoot *boot, GArray *all, const char *event)
{
    boot_wait(boot, FLIGHT_MS);
    for (guint i = 0; i < all->len; i++) {
        HeldRequest *held = &g_array_index(all, HeldRequest, i);
        if (!held->is_open || !boot_step(boot, (Step){.kind = STEP_FINISH, .connection = i}))
            continue;
        const Exchange *exchange = session_observation(boot->session)->exchanges->pdata[0];
        const bool whole = has_survived(boot->rehearser->target, exchange);
        if (!event)
            held->usually_whole = whole;
        boot->result->in_flight += event && held->usually_whole;
        if (event && held->usually_whole && !whole)
            rehearsal_say(boot->result, LINES_DROPPED, "across %s, %s on %s (%s) is cut off%s",
                          event, phase_words[held->phase], held->probe->listener.name,
                          held->probe->text,
                          exchange->cut_by_right ? " by worker_shutdown_timeout" : "");
    }
}

static bool has_old_workers(const RehearsalBoot *boot)
{
    const GArray *processes = session_observation(boot->session)->processes;
    for (guint i = 0; i < processes->len; i++)
        if (g_array_index(processes, Process, i).exiting)
            return true;
    return false;
}

static bool speaks_quic(const Listener *listener)
{
    return protocols_with(listener->protocols, PROTOCOL_QUIC);
}

/* A new connection to each listener that must answer at this moment. */
static void connect_to_all(RehearsalBoot *boot, const GArray *all, const char *moment, bool over)
{
    const MoveSide side = boot_side(boot);
    const Probe *last = NULL;
    for (guint i = 0; i < all->len && !boot->trouble; i++) {
        const HeldRequest *held = &g_array_index(all, HeldRequest, i);
        if (held->probe == last || (side == SIDE_NEW && !held->kept))
            continue;
        if (speaks_quic(&held->probe->listener) && (!over || has_old_workers(boot)))
            continue;
        last = held->probe;
        g_autoptr(GHashTable) answer = session_inquire(boot->session, &boot->state, last, side);
        boot->result->in_flight++;
        if (!is_answered(answer))
            rehearsal_say(boot->result, LINES_DROPPED, "%s, a new connection to %s (%s) %s", moment,
                          last->listener.name, last->text,
                          behaviour_get(answer, SEEN_STATUS) ? "gets no reply" : "is refused");
    }
}

static void reload_under_traffic(RehearsalBoot *boot, GArray *all)
{
    hold_all(boot, all);
    boot_step(boot, (Step){.kind = STEP_HUP, .nowait = true});
    connect_to_all(boot, all, "during the reload", false);
    finish_all(boot, all, "the reload");
    connect_to_all(boot, all, "after the reload", true);
}

static void upgrade_under_traffic(RehearsalBoot *boot, GArray *all, StepKind ending)
{
    const bool back = ending == STEP_ROLLBACK;
    hold_all(boot, all);
    boot_step(boot, (Step){.kind = STEP_USR2});
    connect_to_all(boot, all, "while both binaries run", false);
    boot_step(boot, (Step){.kind = STEP_WINCH});
    connect_to_all(boot, all, "once the old workers are told to leave", false);
    if (back) {
        finish_all(boot, all, "the upgrade");
        hold_all(boot, all);
    }
    boot_step(boot, (Step){.kind = ending});
    finish_all(boot, all, back ? "the rollback" : "the upgrade");
    connect_to_all(boot, all, back ? "after the rollback" : "after the upgrade", true);
}

static void move_under_traffic(RehearsalBoot *boot, const GPtrArray *probes G_GNUC_UNUSED)
{
    GArray *all = choose_held(boot->rehearser);
    hold_all(boot, all);
    finish_all(boot, all, NULL);
    if (!boot->rehearser->upgrades) {
        reload_under_traffic(boot, all);
        return;
    }
    upgrade_under_traffic(boot, all, STEP_ROLLBACK);
    upgrade_under_traffic(boot, all, STEP_COMMIT);
}

static const struct {
    gint64 seconds;
    const char *words;
} spans[] = {{0, NULL},
             {2, "up to 2 s"},
             {10, "up to 10 s"},
             {30, "up to 30 s"},
             {60, "up to a minute"},
             {120, "up to 2 minutes"},
             {300, "up to 5 minutes"},
             {600, "up to 10 minutes"},
             {1800, "up to 30 minutes"},
             {3600, "up to an hour"},
             {86400, "up to a day"},
             {0, "more than a day"}};

static void name_longest(const RehearsalBoot *boot, const GArray *all, HoldPhase phase)
{
    const HeldRequest *longest = NULL;
    for (guint i = 0; i < all->len; i++) {
        const HeldRequest *held = &g_array_index(all, HeldRequest, i);
        if (held->phase == phase && held->lasts > (longest ? longest->lasts : 0))
            longest = held;
    }
    if (longest)
        rehearsal_say(boot->result, LINES_LINGERING, "%s on %s (%s), if it stands still: %s",
                      phase_words[phase], longest->probe->listener.name, longest->probe->text,
                      spans[longest->lasts].words);
}

/* A client that does not read cannot see nginx close, so downloads are left out. */
static void time_old_workers(RehearsalBoot *boot, const GPtrArray *probes G_GNUC_UNUSED)
{
    GArray *all = choose_held(boot->rehearser);
    for (guint i = all->len; i-- > 0;) {
        const HeldRequest *held = &g_array_index(all, HeldRequest, i);
        if (held->phase == PHASE_DOWNLOAD || held->phase == PHASE_NONE)
            g_array_remove_index(all, i);
    }
    hold_all(boot, all);
    move_make(boot);
    for (guint span = 0; span + 1 < G_N_ELEMENTS(spans) && has_old_workers(boot); span++) {
        boot_wait(boot, span ? (spans[span].seconds - spans[span - 1].seconds) * 1000 : SLACK_MS);
        for (guint i = 0; i < all->len && has_old_workers(boot); i++)
            g_array_index(all, HeldRequest, i).lasts += session_still_holds(boot->session, i);
    }
    for (HoldPhase phase = 0; phase < PHASE_COUNT && !boot->trouble; phase++)
        name_longest(boot, all, phase);
}

static void note_quic_listeners(const Rehearser *rehearser)
{
    const GPtrArray *listeners = move_config(rehearser->target, SIDE_OLD)->listeners;
    for (guint i = 0; i < listeners->len; i++) {
        const Listener *listener = listeners->pdata[i];
        if (speaks_quic(listener))
            g_ptr_array_add(rehearser->summary->notes,
                            g_strdup_printf("HTTP/3 on %s is tried before and after the move, but "
                                            "not during it: nginx loses QUIC packets while old and "
                                            "new workers overlap",
                                            listener->name));
    }
}

static void note_shutdown_timeout(const Rehearser *rehearser)
{
    const gint64 limit = move_config(rehearser->target, SIDE_OLD)->shutdown_timeout_ms;
    if (limit > 0)
        rehearsal_say(rehearser->result, LINES_LINGERING,
                      "worker_shutdown_timeout cuts off whatever is still open after %g s",
                      (double)limit / 1000);
    else
        rehearsal_say(rehearser->result, LINES_LINGERING,
                      "any client that keeps sending or reading: with no end, as the old config "
                      "has no worker_shutdown_timeout");
}

bool in_flight_try(const Rehearser *rehearser, GError **error)
{
    const BootOrder orders[] = {{.work = move_under_traffic}, {.work = time_old_workers}};
    for (gsize i = 0; i < G_N_ELEMENTS(orders); i++) {
        g_auto(BootOutcome) outcome = {0};
        if (!boot_run(rehearser, &orders[i], &outcome, error))
            return false;
        if (outcome.no_start)
            summary_unjudged(rehearser->summary, "%s", outcome.no_start);
        if (outcome.trouble)
            rehearsal_say(rehearser->result, LINES_FAILURES, "with requests in flight, %s",
                          outcome.trouble);
    }
    if (rehearser->result->in_flight == 0)
        g_ptr_array_add(rehearser->summary->notes,
                        g_strdup("the old config answers no request, so none was in flight"));
    note_quic_listeners(rehearser);
    note_shutdown_timeout(rehearser);
    return true;
}
