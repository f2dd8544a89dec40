/* Plays a sequence, and then brings the server to rest and stops it. */
#include "fuzz/exec/driver.h"

#include "oracles/lines.h"

enum {
    /* Longer than locks and limits last, and shorter than most clock steps. It is no round
     * number, or it would be chance whether a cached reply has expired. */
    FINAL_REST_MS = 630000,
    PROBE_LIMIT = 8,
};

/* A step of the fuzzer's own making, which the summary does not count. */
static void take_own_step(Driver *driver, Step step)
{
    step.times = 1;
    driver_step(driver, &step, 1);
}

static void finish_holds(Driver *driver)
{
    for (guint connection = 0; connection < CONNECTION_LIMIT && driver->state.held_count > 0;
         connection++) {
        if (driver->state.held[connection] != PHASE_NONE)
            take_own_step(driver, (Step){.kind = STEP_FINISH, .connection = connection});
    }
}

static void pause_if_asked(const Driver *driver, const Step *step)
{
    const Trial *trial = &driver->run_options->trial;
    if (trial->pause && trial->pause_at == driver->index && !driver->stopped)
        verbose_pause(driver, step);
}

static void play_step(Driver *driver, const Step *step)
{
    const Twin *twin = driver->run_options->twin;
    driver->output->readings[MIN(driver->index, SEQUENCE_STEP_LIMIT)] = READING_NONE;
    if (twin_passes_over(twin, driver->index))
        return;
    if (twin && twin->abridged && !driver_can_record(driver))
        return;
    pause_if_asked(driver, step);
    if (driver->timeline) {
        g_autofree char *line = step_print(step);
        server_note(session_server(driver->session), (Moment){.kind = MOMENT_STEP}, line);
    }
    const bool taken = driver_step(driver, step, step->times);
    /* A signal with a point is counted when it is sent, and a fault when it strikes. */
    if (taken && !step->at && step->kind != STEP_FAULT)
        driver->output->result.steps[step->kind]++;
    if (taken && (step->kind == STEP_FILE || step->kind == STEP_DNS || step->kind == STEP_BACKEND))
        reach_note_step(driver, driver->index);
    module_reach_note(driver, step);
}

/* The steps whose requests are asked again at the end: the latest for each route. */
static GArray *choose_probes(const Driver *driver)
{
    const Sequence *sequence = driver->run_options->sequence;
    GArray *chosen = g_array_new(false, false, sizeof(guint));
    g_autoptr(GHashTable) routes = g_hash_table_new(NULL, NULL);
    for (guint index = sequence_length(sequence); index-- > 0 && chosen->len < PROBE_LIMIT;) {
        const Request *request = sequence_step(sequence, index)->request;
        if (request && request->malformed == MALFORMED_NONE &&
            twin_origin(driver->run_options->twin, index) != NO_ORIGIN &&
            g_hash_table_add(routes,
                             GINT_TO_POINTER(target_route(driver->prepared->target, request))))
            g_array_append_val(chosen, index);
    }
    return chosen;
}

static void ask_probes(Driver *driver, const GArray *chosen)
{
    for (guint index = 0; index < chosen->len; index++) {
        driver->index = g_array_index(chosen, guint, index);
        const Step *origin = sequence_step(driver->run_options->sequence, driver->index);
        /* What the step expected held when it was made, and need not now. */
        Step *probe = step_new(STEP_REQUEST);
        probe->request = request_copy(origin->request);
        probe->request->expect = 0;
        g_ptr_array_add(driver->copies, probe);
        const guint records = driver->output->record_count;
        driver_step(driver, probe, 1);
        /* The copy does not outlive this process, and the record does. */
        if (driver->output->record_count > records)
            driver->output->records[records].exchange.request = origin->request;
    }
    driver->index = sequence_length(driver->run_options->sequence);
}

static void probe_recovery(Driver *driver, Probes probes)
{
    g_autoptr(GArray) chosen = choose_probes(driver);
    if (chosen->len == 0)
        return;
    session_disarm(driver->session);
    if (probes == PROBES_AROUND_REST) {
        const bool recording = driver->recording;
        driver->recording = false;
        ask_probes(driver, chosen);
        driver->recording = recording;
    }
    driver_rest(driver, FINAL_REST_MS);
    driver->probing = true;
    ask_probes(driver, chosen);
}

static void stop(Driver *driver)
{
    driver_check_losses(driver);
    const Trial *trial = &driver->run_options->trial;
    if (driver->stopped ||
        (trial->kind == TRIAL_SEEK && !trial->sought.at_stop && !driver->run_options->twin))
        return;
    session_stop(driver->session, &driver->state);
    driver->ending = true;
    driver_judge(driver, NULL);
}

void play(Driver *driver)
{
    const RunOptions *run_options = driver->run_options;
    const Sequence *sequence = run_options->sequence;
    const Twin *twin = run_options->twin;
    /* A guided search learns from the replies too. */
    driver->recording = twin || driver->hooks || sequence_kinds(sequence) & kinds_compared();
    if (!twin) {
        driver->leak_watch = leak_watch_new();
        leak_watch_observe(driver);
    }
    const bool counts_logs = twin ? twin->counts_logs : sequence_keeps_lines(sequence);
    if (counts_logs)
        session_follow_logs(driver->session);
    invariants_check(driver, NULL);
    for (; driver->index < sequence_length(sequence) && !driver->stopped; driver->index++)
        play_step(driver, sequence_step(sequence, driver->index));

    /* What follows is no step, so it cannot be repeated and shows no leak. */
    driver->leak_watch = NULL;
    fault_injection_disarm(driver);
    pause_if_asked(driver, NULL);
    take_own_step(driver, (Step){.kind = STEP_TRAFFIC, .on = false});
    finish_holds(driver);
    if (!driver_seen(driver)->settled)
        driver_rest(driver, 0);
    const Probes probes = twin ? twin->probes : sequence_probes(sequence);
    if (probes)
        probe_recovery(driver, probes);
    if (!twin || counts_logs)
        stop(driver);
    if (counts_logs && driver->ending && !driver->stopped)
        session_count_logs(driver->session, &driver->output->logs);
}
