/* Turns what the server shows into an observation. */
#include "prober/session/parts.h"

#include <string.h>

enum { ZONE_RETRIES = 50, ZONE_RETRY_US = 200 };

void observation_init(Observation *seen)
{
    *seen = (Observation){
        .processes = g_array_new(false, false, sizeof(Process)),
        .previous = g_array_new(false, false, sizeof(Process)),
        .before_clock = g_array_new(false, false, sizeof(Process)),
        .deaths = g_array_new(false, false, sizeof(Death)),
        .sanitized = g_array_new(false, false, sizeof(Sanitized)),
        .log = logs_new_lines(),
        .zones = g_array_new(false, false, sizeof(Zone)),
        .exchanges = g_ptr_array_new_with_free_func((GDestroyNotify)exchange_free),
    };
}

void observation_begin(Session *session)
{
    Observation *seen = &session->seen;
    g_ptr_array_set_size(seen->exchanges, 0);
    seen->fault_landed = false;
    if (!seen->settled)
        return;
    seen->errors_are_right = false;
    GArray *spare = seen->previous;
    seen->previous = seen->processes;
    seen->processes = spare;
    g_array_set_size(seen->deaths, 0);
    g_array_set_size(seen->sanitized, 0);
    g_array_set_size(seen->log, 0);
    seen->settled = false;
    seen->clock = (ClockSeen){0};
    seen->upgrade = (UpgradeSeen){0};
    seen->reopen.rotated = 0;
    seen->drain.exited = 0;
    seen->drain.stuck = false;
    seen->drain.overdue_ms = 0;
    seen->stop = (StopSeen){0};
    seen->config_test = (ConfigTestSeen){0};
    seen->rejected_socket_file[0] = '\0';
    seen->capture = NULL;
}

static void list_processes(const Server *server, GArray *processes)
{
    g_array_set_size(processes, 0);
    const Member *master = NULL;
    for (guint index = 0; index < server->members->len; index++) {
        Process *process = &server_member(server, index)->process;
        if (!master || master->process.lineage != process->lineage)
            master = server_master(server, process->lineage);
        process->leaving |= master && master->process.leaving;
        g_array_append_val(processes, *process);
    }
}

void observation_mark(Session *session)
{
    list_processes(session->server, session->seen.before_clock);
}

/* Zones are shared, so the process that answered last has the newest view of them. */
static const AgentSlot *newest_view(const Session *session)
{
    const Member *newest = NULL;
    for (guint index = 0; index < session->server->members->len; index++) {
        const Member *member = server_member(session->server, index);
        const Process *process = &member->process;
        if (process->lineage == session->after->master.lineage && process->understood &&
            process_is_active(process) && (!newest || member->viewed > newest->viewed))
            newest = member;
    }
    return newest ? newest->slot : NULL;
}

/* Returns whether all are sound. */
static bool list_zones(Session *session)
{
    static const ZoneHealth health[] = {[ZONE_SOUND] = ZONE_IS_SOUND,
                                        [ZONE_UNMAPPED] = ZONE_IS_UNMAPPED,
                                        [ZONE_LOCKED] = ZONE_IS_LOCKED,
                                        [ZONE_INCOHERENT] = ZONE_IS_INCOHERENT};
    Observation *seen = &session->seen;
    const AgentSlot *slot = newest_view(session);
    seen->zones_read = slot != NULL;
    if (slot && slot->snapshot.zone_count > AGENT_ZONES)
        seen->limits |= LIMIT_BIT(LIMIT_ZONES);
    g_array_set_size(seen->zones, slot ? MIN(slot->snapshot.zone_count, AGENT_ZONES) : 0);
    bool sound = true;
    for (guint index = 0; slot && index < seen->zones->len; index++) {
        Zone *zone = &g_array_index(seen->zones, Zone, index);
        g_strlcpy(zone->name, slot->zones[index].name, sizeof zone->name);
        zone->health = health[slot->zones[index].state % G_N_ELEMENTS(health)];
        zone->full = slot->zones[index].full;
        zone->used = slot->zones[index].used;
        zone->size = slot->zones[index].size;
        sound &= zone->health == ZONE_IS_SOUND;
    }
    return sound;
}

static void mark_lines(const GArray *deaths, GArray *lines)
{
    for (guint index = 0; index < deaths->len; index++) {
        const Death *death = &g_array_index(deaths, Death, index);
        for (guint number = 0; number < lines->len; number++) {
            LogLine *line = &g_array_index(lines, LogLine, number);
            line->mid_read |= death->mid_read && line->pid == death->process.pid;
            line->terminated |= death->process.terminated && line->pid == death->process.pid;
        }
    }
}

/* What `nginx -t` says is about the config, and not about the server. */
static void take_test_lines(ConfigTestSeen *test, GArray *lines)
{
    for (guint index = lines->len; test->pid && index-- > 0;) {
        const LogLine *line = &g_array_index(lines, LogLine, index);
        if (line->pid != test->pid)
            continue;
        if (g_str_equal(line->level, "emerg"))
            g_strlcpy(test->complaint, line->text, sizeof test->complaint);
        g_array_remove_index(lines, index);
    }
}

/* Which connection goes without is chance then. The log oracle reports the line itself. */
static bool ran_out_of_connections(const GArray *lines)
{
    for (guint index = 0; index < lines->len; index++) {
        const char *text = g_array_index(lines, LogLine, index).text;
        if (g_str_has_prefix(text + strspn(text, G_CSET_DIGITS),
                             " worker_connections are not enough"))
            return true;
    }
    return false;
}

void observation_read_logs(Session *session)
{
    const Server *server = session->server;
    Observation *seen = &session->seen;
    logs_read(server->logs, seen->log, seen->sanitized);
    take_test_lines(&seen->config_test, seen->log);
    seen->limits |= net_loop_limits(session->loop);
    if (server->board->out_of_slots)
        seen->limits |= LIMIT_BIT(LIMIT_PROCESSES);
    const bool exhausted = ran_out_of_connections(seen->log);
    for (guint index = 0; index < seen->exchanges->len; index++) {
        Exchange *exchange = g_ptr_array_index(seen->exchanges, index);
        exchange->cut_by_right |= exhausted;
        held_excuse_upstream(session, exchange);
        g_strlcpy(exchange->remark, logs_remark(server->logs), sizeof exchange->remark);
    }
}

void observation_finish(Session *session)
{
    Server *server = session->server;
    Observation *seen = &session->seen;
    /* A timer or a thread may have been using a zone just when it was read. */
    for (int turn = 0; !list_zones(session) && !server->broken && turn < ZONE_RETRIES; turn++) {
        server_await_news(server, server->board->news, ZONE_RETRY_US);
        server_settle(server, SCOPE_ALL);
    }
    const SandboxSpace space = sandbox_space(session->inside);
    session->sandbox_full = space.full;
    piles_observe(session, space.free_inodes);
    list_processes(server, seen->processes);
    g_array_append_vals(seen->deaths, server->deaths->data, server->deaths->len);
    g_array_set_size(server->deaths, 0);
    observation_read_logs(session);
    mark_lines(seen->deaths, seen->log);
    if (server->hang.kind != HANG_NONE)
        seen->hang = server->hang;
    world_observe(session);
    dials_observe(session);
    seen->broken = server->broken;
    seen->settled = true;
}
