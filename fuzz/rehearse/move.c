/* The move with no traffic: whether nginx takes it, and what it costs in zones and descriptors. */
#include "fuzz/rehearse/parts.h"

#include "model/error.h"
#include "oracles/table.h"

#include <string.h>

/* The first says what is wrong. Later ones only say that nginx gave up. */
static const char *first_complaint(const Observation *seen)
{
    for (guint i = 0; i < seen->log->len; i++)
        if (g_str_equal(g_array_index(seen->log, LogLine, i).level, "emerg"))
            return g_array_index(seen->log, LogLine, i).text;
    return seen->log->len ? g_array_index(seen->log, LogLine, 0).text : NULL;
}

static void note_refusal(RehearsalBoot *boot, const char *lead)
{
    const Rehearser *rehearser = boot->rehearser;
    const char *said = first_complaint(session_observation(boot->session));
    g_autofree char *reason =
        said ? move_locate_complaint(rehearser->target, rehearser->differences, said)
             : g_steal_pointer(&boot->trouble);
    g_free(boot->trouble);
    boot->trouble = g_strconcat(lead, ": ", reason ? reason : "it gave no reason", NULL);
}

/* Sends the signal at which nginx reads the new config. */
static bool begin_move(RehearsalBoot *boot)
{
    const Server *server = session_server(boot->session);
    if (boot->rehearser->upgrades) {
        boot_step(boot, (Step){.kind = STEP_USR2});
        if (!server_master(server, boot->state.master.lineage))
            note_refusal(boot, "the new binary does not start beside the old one");
        return !boot->trouble;
    }
    const guint generation = server_master(server, 0)->process.generation;
    if (boot_step(boot, (Step){.kind = STEP_HUP}) &&
        server_master(server, 0)->process.generation == generation)
        note_refusal(boot, "`nginx -t` passes, but the running nginx refuses the reload");
    return !boot->trouble;
}

/* A reload has no such step. */
static bool upgrade_step(RehearsalBoot *boot, StepKind kind)
{
    return !boot->rehearser->upgrades || boot_step(boot, (Step){.kind = kind});
}

bool move_make(RehearsalBoot *boot)
{
    return begin_move(boot) && upgrade_step(boot, STEP_WINCH) && upgrade_step(boot, STEP_COMMIT);
}

static void note_descriptors(const RehearsalBoot *boot)
{
    const Server *server = session_server(boot->session);
    Rehearsal *result = boot->result;
    for (guint i = 0; i < server->members->len; i++) {
        const Member *member = server_member(server, i);
        if (member->process.role != ROLE_MASTER)
            continue;
        const guint open = (guint)MAX(member->process.figures[FIGURE_DESCRIPTORS], 0);
        const guint peak = MAX((guint)member->slot->descriptor_peak, open);
        result->descriptors_at_rest =
            result->descriptors_at_rest ? result->descriptors_at_rest : open;
        result->descriptor_peak = MAX(result->descriptor_peak, peak);
        result->descriptor_limit = (guint64)member->slot->snapshot.descriptor_limit;
    }
}

static void note_stuck_workers(const RehearsalBoot *boot)
{
    const Verdict verdict =
        oracle_row(ORACLE_DRAIN)
            ->step(&(Expected){.state = &boot->state}, session_observation(boot->session));
    if (verdict.ruling == RULING_FAIL)
        rehearsal_say(boot->result, LINES_LINGERING, "%s", verdict.message);
}

static void try_without_traffic(RehearsalBoot *boot, const GPtrArray *probes G_GNUC_UNUSED)
{
    const Observation *seen = session_observation(boot->session);
    g_autoptr(GArray) zones = g_array_copy(seen->zones);
    for (guint i = 0; i < zones->len; i++)
        g_ptr_array_add(boot->names, g_strdup(g_array_index(zones, Zone, i).name));
    note_descriptors(boot);
    bool made = begin_move(boot);
    note_descriptors(boot);
    made = made && upgrade_step(boot, STEP_WINCH);
    note_stuck_workers(boot);
    if (made && upgrade_step(boot, STEP_COMMIT))
        zones_compare(boot, zones, seen->zones);
    else
        rehearsal_say(boot->result, LINES_FAILURES, "%s", boot->trouble);
}

bool move_try(Rehearser *rehearser, GError **error)
{
    Rehearsal *result = rehearser->result;
    const guint earlier = result->lines[LINES_FAILURES]->len;
    g_auto(BootOutcome) moved = {0};
    if (!boot_run(rehearser, &(BootOrder){.work = try_without_traffic}, &moved, error))
        return false;
    rehearser->goes_through = result->lines[LINES_FAILURES]->len == earlier;
    if (moved.no_start || (moved.trouble && rehearser->goes_through))
        return fail(error, ERROR_INPUT, "with the old config, %s",
                    moved.no_start ? moved.no_start : moved.trouble);
    if (rehearser->goes_through)
        return true;
    g_auto(BootOutcome) restarted = {0};
    if (!boot_run(rehearser, &(BootOrder){.side = SIDE_NEW}, &restarted, error))
        return false;
    result->restart = restarted.no_start || restarted.trouble ? RESTART_FAILS : RESTART_WORKS;
    return true;
}
