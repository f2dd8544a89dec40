/* Arms points, and sends the signal when a worker has stopped at one. */
#include "prober/session/parts.h"

#include "model/error.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ARMED_LIMIT = 64,
    /* A reload that takes longer is waiting for a lock that the stopped worker holds. */
    RELOAD_GRACE_MS = 1000,
    RELOAD_BOOTS = 4,
    LOOK_AFTER_US = 10000,
};

typedef struct {
    Step *plain; /* the step without its `at=` */
    char *point;
    GArray *places;   /* of TrapPlace */
    guint first_trap; /* the index on the board of the first of those */
} ArmedPoint;

static void armed_free(gpointer data)
{
    ArmedPoint *armed = data;
    step_unref(armed->plain);
    g_free(armed->point);
    g_array_unref(armed->places);
    g_free(armed);
}

static void let_go(Server *server)
{
    AgentTraps *traps = &server->board->traps;
    traps->stopped_at = 0;
    traps->stopped_pid = 0;
    syscall(SYS_futex, &traps->stopped_pid, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Unlike the barrier's own waits, this one leaves the stopped worker out. */
static void await_master(Server *server, Member *master)
{
    const gint64 deadline =
        g_get_monotonic_time() + (RELOAD_GRACE_MS + RELOAD_BOOTS * server->settings.boot_ms) * 1000;
    master->asked = ++server->board->epoch;
    kill(master->process.pid, AGENT_BARRIER_SIGNAL);
    for (guint32 news = server->board->news;
         master->slot->answered != master->asked && g_get_monotonic_time() < deadline;
         news = server->board->news)
        server_await_news(server, news, LOOK_AFTER_US);
}

/* A reload that could merge with another, or be taken for a rollback, waits for a later pass. */
static bool can_land(Session *session, const Step *plain)
{
    const FaultInjection *fault_injection = &session->fault_injection;
    if (!fault_injection->step || session->server->broken)
        return false;
    if (plain->kind == STEP_KILL)
        return true;
    return !kind_has(fault_injection->step->kind, TRAIT_UPGRADES) &&
           !fault_injection->step->nowait && !session->unsettled &&
           session->server->board->failalloc.who != WHO_MASTER &&
           server_master(session->server, session->after->master.lineage) &&
           session_allows(session, session->after, plain);
}

static void reload(Session *session, const ArmedPoint *armed)
{
    const Step *plain = armed->plain;
    Server *server = session->server;
    Member *master = server_master(server, session->after->master.lineage);
    await_master(server, master);
    session->fault_injection.landing(session->fault_injection.landing_data, plain, armed->point);
    /* Should this fail, C4 says that the reload did not bring the new config. */
    stage_reload(session, plain, NULL);
    exchanges_note_graceful(session, !state_rejects(session->after, plain));
    session->fault_injection.reloaded_through = session->exchange_count;
    session->fault_injection.reloaded_at = server_now(server);
    server_signal(server, master, SIGHUP);
    await_master(server, master);
}

void fault_injection_kill(Session *session, Member *victim)
{
    session->fault_injection.killed_through = session->exchange_count;
    session->disturbed = true;
    victim->process.killed = true;
    server_signal(session->server, victim, SIGKILL);
}

static ArmedPoint *armed_at(const FaultInjection *fault_injection, guint trap)
{
    for (guint index = 0; index < fault_injection->armed->len; index++) {
        ArmedPoint *armed = g_ptr_array_index(fault_injection->armed, index);
        if (trap - armed->first_trap < armed->places->len)
            return armed;
    }
    return NULL;
}

static void fire(Session *session, ArmedPoint *armed, Member *worker)
{
    FaultInjection *fault_injection = &session->fault_injection;
    Board *board = session->server->board;
    for (guint index = 0; index < armed->places->len; index++)
        board->traps.list[armed->first_trap + index].action = TRAP_OFF;
    board->traps.serial++;
    fault_injection->fired = true;
    if (armed->plain->kind == STEP_KILL) {
        fault_injection->landing(fault_injection->landing_data, armed->plain, armed->point);
        fault_injection_kill(session, worker);
    } else {
        reload(session, armed);
    }
    /* It may have answered already, and been brought to the point by a timer. */
    worker->asked = ++board->epoch;
    g_ptr_array_remove(fault_injection->armed, armed);
}

static void on_trap(gpointer data)
{
    Session *session = data;
    Server *server = session->server;
    const AgentTraps *traps = &server->board->traps;
    if (!traps->stopped_at)
        return;
    members_update(server);
    Member *worker = server_find_member(server, traps->stopped_pid);
    /* A child can get this far before its parent has told of the fork. */
    if (!worker && session->fault_injection.step && kill(traps->stopped_pid, 0) == 0)
        return;
    ArmedPoint *armed = armed_at(&session->fault_injection, traps->stopped_at - 1);
    if (worker && !worker->process.killed && armed && can_land(session, armed->plain))
        fire(session, armed, worker);
    let_go(server);
}

static bool publish(Session *session, const GArray *list, GError **error)
{
    Server *server = session->server;
    AgentTraps *traps = &server->board->traps;
    const guint count = list ? MIN(list->len, AGENT_TRAPS) : 0;
    if (count == 0 && traps->count == 0)
        return true;
    for (guint index = 0; index < count; index++)
        traps->list[index] = g_array_index(list, AgentTrap, index);
    traps->count = count;
    traps->serial++;
    server_settle(server, SCOPE_ALL);
    errno = traps->refusal;
    return errno == 0 || count == 0 ||
           fail_errno(error, "nginx may not set breakpoints in its own code (SELinux must allow it "
                             "execmem and execmod, and systemd MemoryDenyWriteExecute=no)");
}

bool session_set_traps(Session *session, const GArray *traps, GError **error)
{
    if (session->fault_injection.armed)
        g_ptr_array_set_size(session->fault_injection.armed, 0);
    return publish(session, traps, error);
}

bool session_arm_point(Session *session, const Step *step, const GArray *places, GError **error)
{
    FaultInjection *fault_injection = &session->fault_injection;
    if (!fault_injection->armed)
        fault_injection->armed = g_ptr_array_new_with_free_func(armed_free);
    if (fault_injection->armed->len == ARMED_LIMIT) {
        g_ptr_array_remove_index(fault_injection->armed, 0);
        session->seen.limits |= LIMIT_BIT(LIMIT_POINTS);
    }
    ArmedPoint *fresh = g_new0(ArmedPoint, 1);
    *fresh =
        (ArmedPoint){step_new(step->kind), g_strdup(step->at), g_array_copy((GArray *)places), 0};
    fresh->plain->broken = step->broken;
    fresh->plain->conf = g_strdup(step->conf);
    g_ptr_array_add(fault_injection->armed, fresh);

    g_autoptr(GArray) list = g_array_new(false, false, sizeof(AgentTrap));
    for (guint index = 0; index < fault_injection->armed->len; index++) {
        ArmedPoint *armed = g_ptr_array_index(fault_injection->armed, index);
        armed->first_trap = list->len;
        for (guint place = 0; place < armed->places->len; place++) {
            const AgentTrap trap = {TRAP_STOP, g_array_index(armed->places, TrapPlace, place),
                                    .who = WHO_WORKER | WHO_OLD_WORKER};
            g_array_append_val(list, trap);
        }
    }
    if (list->len > AGENT_TRAPS)
        session->seen.limits |= LIMIT_BIT(LIMIT_POINTS);
    session->server->at_trap = on_trap;
    session->server->at_trap_data = session;
    return publish(session, list, error);
}

void session_expose(Session *session, const Step *step, Landing landing, gpointer data)
{
    if (kind_has(step->kind, TRAIT_SHIELDED))
        return;
    session->fault_injection.step = step;
    session->fault_injection.landing = landing;
    session->fault_injection.landing_data = data;
    session->server->board->traps.live = true;
}

void session_shield(Session *session)
{
    FaultInjection *fault_injection = &session->fault_injection;
    Server *server = session->server;
    fault_injection->step = NULL;
    server->board->traps.live = false;
    failalloc_stop(session);
    if (server->at_trap)
        on_trap(session);
    if (fault_injection->fired)
        server_settle(server, SCOPE_ALL);
    fault_injection->fired = false;
}

void fault_injection_excuse(const Session *session, OpenExchange *ongoing)
{
    const FaultInjection *fault_injection = &session->fault_injection;
    Exchange *exchange = ongoing->exchange;
    exchange->killed |= ongoing->number <= fault_injection->killed_through;
    exchange->survived &= ongoing->number > fault_injection->killed_through;
    exchange->disturbed |=
        ongoing->number <= fault_injection->failed_through || failalloc_struck(session);
    if (ongoing->number > fault_injection->reloaded_through)
        return;
    exchange->graceful = true;
    if (ongoing->retired_at < 0)
        ongoing->retired_at = fault_injection->reloaded_at;
}
