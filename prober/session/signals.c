/* The steps that signal nginx: reloads, kills, and the steps of an upgrade. */
#include "prober/session/parts.h"

#include "prober/server/descendants.h"

#include <unistd.h>

bool stage_for(Session *session, const char *conf, guint marker, Breakage broken, GError **error)
{
    const Staging staging = {.config = target_config(session->target, conf),
                             .marker = marker,
                             .broken = broken,
                             .probe = session->settings.server.step_clock};
    if (staging.config != target_config(session->target, session->before->master.conf))
        clear_listener_files(session, session->before);
    const GPtrArray *listeners = staging.config->listeners;
    if (listeners->len > 0 && !g_ptr_array_find(session->listeners, listeners->pdata[0], NULL))
        g_ptr_array_extend(session->listeners, (GPtrArray *)listeners, NULL, NULL);
    /* A config test stages one under the marker of the config that runs. */
    if (!g_hash_table_contains(session->configs, GUINT_TO_POINTER(marker)))
        g_hash_table_insert(session->configs, GUINT_TO_POINTER(marker), (gpointer)staging.config);
    return stage_config(session->stage, &staging, error);
}

bool stage_reload(Session *session, const Step *step, GError **error)
{
    const State *state = session->after;
    return stage_for(session, state_reads(state, step), state->markers, step->broken, error);
}

static void let_land(Session *session)
{
    server_release(session->server);
    background_run_through(session);
    server_settle(session->server, SCOPE_ALL);
    session->unsettled = session->config_in_use = false;
}

void session_settle(Session *session)
{
    if (session->unsettled)
        let_land(session);
}

bool any_master_leaving(const Session *session)
{
    for (guint index = 0; index < session->server->members->len; index++) {
        const Process *process = &server_member(session->server, index)->process;
        if (process->role == ROLE_MASTER && process->leaving)
            return true;
    }
    return false;
}

/* A master that is gone is for the oracles to report. */
static Member *signal_master(Session *session, guint lineage, int number)
{
    Member *master = server_master(session->server, lineage);
    if (master) {
        master->process.leaving |= number == SIGQUIT;
        server_signal(session->server, master, number);
    }
    return master;
}

/* A config that is rejected late has had its sockets bound. */
static void observe_rejection(Session *session)
{
    const char *left =
        session->server->broken ? NULL : clear_listener_files(session, session->after);
    if (left)
        g_strlcpy(session->seen.rejected_socket_file, left,
                  sizeof session->seen.rejected_socket_file);
}

bool perform_hup(Session *session, const Step *step, GError **error)
{
    Server *server = session->server;
    const guint lineage = session->after->master.lineage;
    /* Until a `nowait` reload has landed, old workers hold the listeners that it dropped. */
    if (session->config_in_use ||
        g_strcmp0(state_reads(session->after, step), session->before->master.conf) != 0)
        session_settle(session);
    if (!stage_reload(session, step, error))
        return false;
    exchanges_note_graceful(session, !state_rejects(session->after, step));

    server->board->park_wanted = step->nowait;
    Member *master = signal_master(session, lineage, SIGHUP);
    if (!step->nowait || !master) {
        let_land(session);
        if (state_rejects(session->after, step))
            observe_rejection(session);
        return true;
    }
    server_release(server);
    server_await_master(server, master);
    server->board->park_wanted = false;
    for (guint sent = 1; sent < step->times && !server->broken; sent++)
        signal_master(session, lineage, SIGHUP);
    session->config_in_use = step->times > 1;
    return true;
}

static int by_youth(gconstpointer first, gconstpointer second)
{
    const Process *one = &(*(Member *const *)first)->process;
    const Process *other = &(*(Member *const *)second)->process;
    if (one->exiting != other->exiting)
        return one->exiting - other->exiting;
    if (one->lineage != other->lineage)
        return one->lineage > other->lineage ? -1 : 1;
    if (one->generation != other->generation)
        return one->generation > other->generation ? -1 : 1;
    return (one->worker > other->worker) - (one->worker < other->worker);
}

/* Workers are counted from the newest master's, through the old master's, to those that drain. */
Member *choose_victim(const Server *server, guint number)
{
    g_autoptr(GPtrArray) workers = g_ptr_array_new();
    for (guint index = 0; index < server->members->len; index++) {
        Member *member = server_member(server, index);
        if (member->process.role == ROLE_WORKER && member->viewed && !member->process.killed)
            g_ptr_array_add(workers, member);
    }
    g_ptr_array_sort(workers, by_youth);
    return workers->len ? g_ptr_array_index(workers, number % workers->len) : NULL;
}

/* nginx's own come first, such as the cache manager, and then those that modules have forked. */
int choose_helper(const Server *server, guint number)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int));
    for (guint index = 0; index < server->members->len; index++) {
        const Process *process = &server_member(server, index)->process;
        if (process->role == ROLE_HELPER && !process->killed && !process->leaving)
            g_array_append_val(pids, process->pid);
    }
    g_autoptr(GArray) unlisted = descendants_unlisted(server);
    for (guint index = 0; index < unlisted->len; index++) {
        const Descendant *child = &g_array_index(unlisted, Descendant, index);
        const Member *parent = server_find_member(server, child->parent);
        /* One that was forked before nginx became a daemon has lost its parent. */
        if (parent ? parent->process.role == ROLE_MASTER : child->parent == getpid())
            g_array_append_val(pids, child->pid);
    }
    return pids->len ? g_array_index(pids, int, number % pids->len) : 0;
}

static void kill_helper(Session *session, guint number)
{
    Server *server = session->server;
    session_settle(session);
    const int pid = choose_helper(server, number);
    Member *member = server_find_member(server, pid);
    if (!pid)
        return;
    exchanges_note_kill(session);
    if (member) {
        member->process.killed = true;
        server_signal(server, member, SIGKILL);
    } else {
        server_note(server, (Moment){MOMENT_FORK, ROLE_HELPER, .pid = pid}, "");
        server_note(server, (Moment){MOMENT_EXIT, ROLE_HELPER, .pid = pid}, "SIGKILL");
        kill(pid, SIGKILL);
    }
    descendants_await_death(server, pid);
    let_land(session);
}

bool perform_kill(Session *session, const Step *step, GError **error)
{
    (void)error;
    Server *server = session->server;
    if (step->helper) {
        kill_helper(session, step->worker);
        return true;
    }
    /* With the master parked both generations are still there; otherwise a storm may be retiring
     * the very worker that is chosen. */
    if (server->board->parked_pid)
        server_settle(server, SCOPE_ALL);
    else if (session->config_in_use || !choose_victim(server, 0))
        session_settle(session);
    Member *victim = choose_victim(server, step->worker);
    if (victim) {
        held_note_kill(session, victim);
        victim->process.killed = true;
        server_signal(server, victim, SIGKILL);
    }
    if (step->nowait)
        server_release(server);
    else
        let_land(session);
    return true;
}

bool perform_usr2(Session *session, const Step *step, GError **error)
{
    Server *server = session->server;
    if (session->config_in_use)
        session_settle(session);
    if (!stage_reload(session, step, error))
        return false;
    exchanges_note_graceful(session, false);
    server->new_lineage = session->after->lineages;
    server->new_binary_fails = state_rejects(session->after, step);
    session->fewest_workers = G_MAXUINT;
    session->sockets_probed = false;
    Member *master = signal_master(session, session->before->master.lineage, SIGUSR2);
    if (!step->nowait || !master || server->new_binary_fails) {
        let_land(session);
        if (server->new_binary_fails)
            observe_rejection(session);
        return true;
    }
    server_release(server);
    server_await_master(server, master);
    session->config_in_use = true;
    return true;
}

static bool retire(Session *session, guint lineage, int number)
{
    exchanges_note_graceful(session, true);
    signal_master(session, lineage, number);
    let_land(session);
    return true;
}

bool perform_winch(Session *session, const Step *step, GError **error)
{
    (void)step;
    (void)error;
    return retire(session, session->before->old.lineage, SIGWINCH);
}

bool perform_commit(Session *session, const Step *step, GError **error)
{
    (void)step;
    (void)error;
    return retire(session, session->before->old.lineage, SIGQUIT);
}

bool perform_rollback(Session *session, const Step *step, GError **error)
{
    (void)step;
    (void)error;
    if (session->before->upgrade == UPGRADE_WINCHED) {
        signal_master(session, session->before->old.lineage, SIGHUP);
        let_land(session);
    }
    return retire(session, session->before->master.lineage, SIGQUIT);
}
