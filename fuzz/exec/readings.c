/* Follows which readings of a config nginx has accepted, since only it can decide that. */
#include "fuzz/exec/driver.h"

static void note_reading(Driver *driver, ReadingOutcome outcome)
{
    driver->output->readings[MIN(driver->reading, SEQUENCE_STEP_LIMIT)] = outcome;
    *(outcome == READING_ACCEPTED ? &driver->renewals : &driver->rejections) += 1;
}

/* Only nginx can say whether it took a reload: its master's generation has then moved on. */
void readings_observe_reloads(Driver *driver, const Observation *seen)
{
    Expected *expected = &driver->expected;
    const Process *now = find_master(seen->processes, expected->master_before.lineage);
    const Process *before = now ? find_process(seen->previous, now->pid) : NULL;
    const Target *target = driver->prepared->target;
    const Config *meant = target_config(target, driver->state.master.conf);
    if (before && now->understood && before->generation == now->generation &&
        state_refuse_reload(&driver->state, &expected->master_before)) {
        const Config *kept = target_config(target, expected->master_before.conf);
        expected->refused = expected->rejected = true;
        expected->config_differs = meant != kept;
        expected->ports_contended = configs_contend_for_port(meant, kept);
        driver->output->refused = meant;
        driver->renewals--;
        note_reading(driver, READING_REJECTED);
    }
}

/* A reload may take a config that no boot would, as when a module finds the symbols of one that is
 * being unloaded. That is no fault, but there is no server to compare such a one with. */
bool readings_stop_if_unbootable(Driver *driver, const Observation *seen)
{
    const Config *config = seen->settled ? g_steal_pointer(&driver->unbootable) : NULL;
    const MasterState *earlier = &driver->expected.master_before;
    const MasterState *model = &driver->state.master;
    const Process *now = config ? find_master(seen->processes, model->lineage) : NULL;
    const Process *before = now ? find_process(seen->previous, now->pid) : NULL;
    const bool reloaded =
        before && now->understood && earlier->lineage == model->lineage &&
        now->generation - before->generation > model->generation_high - earlier->generation_high;
    /* Or a new binary may, with the sockets that it inherits. */
    const bool upgraded = config && session_server(driver->session)->new_binary_fails &&
                          !seen->broken && find_master(seen->processes, driver->state.lineages);
    if (!reloaded && !upgraded)
        return false;
    driver->output->taken = config;
    return driver->stopped = true;
}

void readings_note_event(Driver *driver, const Step *step)
{
    driver->expected.rejected |= state_rejects(&driver->state, step);
    if (kind_has(step->kind, TRAIT_READS_CONFIG | TRAIT_UPGRADES)) {
        driver->reading = driver->index;
        note_reading(driver,
                     state_rejects(&driver->state, step) ? READING_REJECTED : READING_ACCEPTED);
    }
    if (step->broken == BROKEN_NONE && state_rejects(&driver->state, step))
        driver->unbootable =
            target_config(driver->prepared->target, state_reads(&driver->state, step));
}
