/* Starts and stops a session, and hands each step to its performer. */
#include "prober/session/parts.h"

#include "model/error.h"

enum {
    REST_HOPS = 16,
    /* nginx sets a timer of one millisecond, and its clock may be a coarse one. */
    FIRST_LOOKUP_MS = 12,
    /* The wall clock stays between 1980 and 2100. */
    EARLIEST_WALL = 315532800,
};
#define LATEST_WALL G_GINT64_CONSTANT(4102444800)

static const Performer performers[] = {
#define STEP(id, word, ...) perform_##word,
#include "model/steps.def"
#undef STEP
};

static bool boot(Session *session, GError **error)
{
    const Target *target = session->target;
    session->stage = stage_open(target, session->inside, error);
    session->loop = session->stage ? net_loop_new(error) : NULL;
    if (!session->loop)
        return false;
    session->upstreams = upstreams_start(session->loop, stage_upstreams(session->stage),
                                         &target->credentials, error);
    GArray *copied = g_array_new(false, false, sizeof(AgentFileId));
    session->settings.server.copied = copied;
    if (!session->upstreams || !files_copy(session, copied, error) ||
        !helpers_start(session, error) ||
        !stage_for(session, session->before->master.conf, 0, BROKEN_NONE, error))
        return false;
    session->server = server_start(target, session->inside, session->stage, session->loop,
                                   &session->settings.server, error);
    return session->server != NULL;
}

static guint count_lookups(const Session *session, bool *has_resolver)
{
    guint count = 0;
    for (guint index = 0; index < session->target->upstreams->len; index++) {
        const Upstream *upstream = session->target->upstreams->pdata[index];
        if (upstream->protocol != UPSTREAM_DNS)
            continue;
        *has_resolver = true;
        count += upstreams_reached(session->upstreams, index);
    }
    return count;
}

/* A new worker looks names up from a timer, which the barrier does not wait for. Until the answer
 * is in, such an upstream has no servers. A module connects to its backend in the same way. */
static void await_lookups(Session *session)
{
    pass_time(session, FIRST_LOOKUP_MS, 1, false, NULL);
    server_settle(session->server, SCOPE_ALL);
}

static void await_first_lookups(Session *session)
{
    bool has_resolver = false;
    count_lookups(session, &has_resolver);
    if (has_resolver || session->helpers->len > 0)
        await_lookups(session);
    session->connects_at_start =
        count_lookups(session, &has_resolver) > 0 || dials_reached_helper(session);
}

Session *session_start(const Target *target, const SandboxInside *inside,
                       const SessionSettings *settings, GError **error)
{
    Session *session = g_new0(Session, 1);
    session->target = target;
    session->inside = inside;
    session->settings = *settings;
    session->held = g_hash_table_new(NULL, NULL);
    session->unanswered = g_hash_table_new(NULL, NULL);
    session->configs = g_hash_table_new(NULL, NULL);
    session->listeners = g_ptr_array_new();
    session->socket_files = g_array_new(false, false, sizeof(AgentSocketFile));
    session->before = session->after = &session->settings.at_boot;
    session->tracks_owners = !settings->sequence || sequence_kinds(settings->sequence) &
                                                        (KIND_BIT(STEP_KILL) | KIND_BIT(STEP_STOP) |
                                                         KIND_BIT(STEP_RESTART));
    for (const Request *const *poll = settings->long_polls; poll && *poll; poll++)
        note_unanswered(session, *poll);
    observation_init(&session->seen);
    if (!boot(session, error))
        return NULL;
    server_settle(session->server, SCOPE_ALL);
    upstreams_open_doubtful(session->upstreams);
    upstreams_share(session->upstreams, &session->server->board->dials);
    await_first_lookups(session);
    observation_finish(session);
    return session;
}

const Observation *session_observation(const Session *session)
{
    return &session->seen;
}

Server *session_server(const Session *session)
{
    return session->server;
}

bool session_has_filled_sandbox(const Session *session)
{
    return session->sandbox_full;
}

guint session_upstream_count(const Session *session, guint index)
{
    return upstreams_reached(session->upstreams, index);
}

bool session_allows(Session *session, const State *state, const Step *step)
{
    if (!world_allows(session, state, step))
        return false;
    if (state->stopped && !kind_has(step->kind, TRAIT_WHILE_STOPPED))
        return false;
    /* A signal with a point is only armed now. */
    if (step->at)
        return step->kind != STEP_HUP || may_reload(session, state, step);
    if (step->request)
        return session_listener(session, state, step->request) &&
               !has_unserved_sockets(session, state);
    if (step->helper)
        return choose_helper(session->server, 0) != 0;
    if (step->kind == STEP_CONFIGTEST || step->kind == STEP_RESTART)
        return target_config(session->target, state_reads(state, step)) != NULL;
    if (step->kind == STEP_TRAFFIC)
        return session->settings.background && session->settings.background->len > 0;
    if (step->kind == STEP_CLOCK) {
        const gint64 wall = server_wall(session->server) + step->seconds;
        return wall > EARLIEST_WALL && wall < LATEST_WALL;
    }
    if (step->kind == STEP_USR2)
        return !any_master_leaving(session) && may_upgrade(session, state, step);
    if (step->kind != STEP_HUP)
        return true;

    /* While its new binary lives, a master takes SIGHUP for a rollback. */
    for (guint index = 0; index < session->server->members->len; index++) {
        const Process *process = &server_member(session->server, index)->process;
        if (process->role == ROLE_MASTER && process->lineage > state->master.lineage)
            return false;
    }
    return may_reload(session, state, step);
}

static void begin(Session *session, const State *before, const State *after)
{
    session->before = before;
    session->after = after;
    if (before->upgrade != UPGRADE_NONE)
        session->fewest_workers = MIN(session->fewest_workers,
                                      target_config(session->target, before->master.conf)->workers);
    observation_begin(session);
    net_loop_set_time(session->loop, server_now(session->server));
}

bool session_perform(Session *session, const State *before, const State *after, const Step *step,
                     guint index, GError **error)
{
    const bool upgrades = kind_has(step->kind, TRAIT_UPGRADES);
    begin(session, before, after);
    session->index = index;
    if (!kind_has(step->kind, TRAIT_OVERLAPS))
        session_settle(session);
    if (upgrades)
        upgrade_note_socket_files(session);
    world_begin(session, step);
    if (!session->server->broken && !performers[step->kind](session, step, error))
        return false;
    if (step->nowait && !session->server->broken) {
        session->unsettled = true;
        observation_read_logs(session);
        return true;
    }

    session_settle(session);
    world_end(session);
    if (session->connects_at_start && kind_has(step->kind, TRAIT_SIGNALS))
        await_lookups(session);
    if (after->traffic && !kind_has(step->kind, TRAIT_NO_TRAFFIC))
        background_run_once(session);
    session_shield(session);
    quic_await_closing(session);
    drain_observe(session, after->stopped);
    stop_observe(session);
    if (upgrades || (after->upgrade != UPGRADE_NONE && kind_has(step->kind, TRAIT_SIGNALS)))
        upgrade_observe(session);
    observation_finish(session);
    return true;
}

void session_rest(Session *session, const State *state, gint64 milliseconds)
{
    begin(session, state, state);
    world_observe(session);
    session_settle(session);
    if (milliseconds > 0)
        pass_time(session, milliseconds, REST_HOPS, false, NULL);
    drain_observe(session, state->stopped);
    stop_observe(session);
    observation_finish(session);
}

void session_disarm(Session *session)
{
    upstreams_arm(session->upstreams, FAULT_NONE, -1);
}

void session_check_leaks(Session *session, const State *state)
{
    begin(session, state, state);
    session->server->board->leak_checks++;
    server_settle(session->server, SCOPE_ALL);
    observation_finish(session);
}

void session_stop(Session *session, const State *state)
{
    Server *server = session->server;
    begin(session, state, state);
    session_settle(session);
    /* An old master goes first: it would take the exit of the new one for a failed upgrade. */
    for (guint index = server->members->len; index-- > 0;) {
        Member *member = server_member(server, index);
        if (member->process.role == ROLE_MASTER &&
            member->process.lineage != state->master.lineage && !member->process.leaving) {
            member->process.leaving = true;
            server_signal(server, member, SIGQUIT);
        }
    }
    server_settle(server, SCOPE_ALL);
    drain_observe(session, true);
    Member *master = server_master(server, state->master.lineage);
    if (master && !server->broken) {
        master->process.leaving = true;
        server_signal(server, master, SIGQUIT);
        server_settle(server, SCOPE_ALL);
        drain_observe(session, true);
    }
    observation_finish(session);
}
