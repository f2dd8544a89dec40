/* Boots nginx, and takes each step to the model and the prober. */
#include "fuzz/exec/driver.h"

#include "fuzz/exec/aside.h"
#include "model/error.h"

#include <string.h>

enum {
    HANG_MS = 1500,
    IMPATIENT_HANG_MS = 200,
    SANITIZED_SLOWDOWN = 4,
};

const Observation *driver_seen(const Driver *driver)
{
    return session_observation(driver->session);
}

static void stop_on_error(Driver *driver, const GError *error)
{
    RunResult *result = &driver->output->result;
    g_strlcpy(result->error, error->message, sizeof result->error);
    driver->stopped = true;
}

void driver_note_event(Driver *driver, const Step *step)
{
    if (kind_has(step->kind, TRAIT_GRACEFUL | TRAIT_HOSTILE))
        driver->expected.events |= KIND_BIT(step->kind);
    driver->signals += kind_has(step->kind, TRAIT_SIGNALS);
    driver->done |= KIND_BIT(step->kind);
    readings_note_event(driver, step);
    filter_chain_note_event(driver, step);
    invariants_note_step(driver, step);
}

/* The model's feedback: what kind of step came in what kind of state, after which events. */
static void note_transition(Driver *driver, const Step *step)
{
    const State *state = &driver->state;
    const guint variant = step->kind | step->broken << 5 | step->phase << 7 | step->fault << 10 |
                          (guint)step->nowait << 14;
    const guint situation = state->upgrade | (guint)(state->held_count > 0) << 2 |
                            (guint)state->traffic << 3 | (guint)(state->master.conf != NULL) << 4;
    guint8 *transitions = driver->output->result.transitions;
    const guint64 keys[] = {hash_mix(hash_mix(0, variant), situation),
                            hash_mix(hash_mix(0, ~step->kind), driver->history)};
    for (gsize index = 0; index < G_N_ELEMENTS(keys); index++)
        transitions[keys[index] % TRANSITIONS] = 1;
    if (kind_has(step->kind, TRAIT_GRACEFUL | TRAIT_HOSTILE))
        driver->history = (driver->history << 6 | step->kind << 1 | (step->broken != 0)) & 0xfff;
}

void driver_check_losses(Driver *driver)
{
    if (driver->stopped || !driver->prepared->target->binary.sanitized)
        return;
    driver->served = false;
    session_check_leaks(driver->session, &driver->state);
    driver_judge(driver, NULL);
}

/* What a worker has lost is gone with it. Looking takes long, so it waits for the last moment. */
static void check_losses_before(Driver *driver, const Step *step)
{
    if (driver->served && !driver->journal && kind_has(step->kind, TRAIT_SIGNALS) && !step->at &&
        driver_seen(driver)->settled && !driver->failalloc.waiting)
        driver_check_losses(driver);
    driver->served |= step->request != NULL;
}

static void note_phase(Driver *driver, const Step *step)
{
    const LifePhase before = driver->phase;
    driver->phase = life_phase_after(before, step, &driver->state);
    if (driver->hooks && driver->phase != before)
        driver->hooks->enter_phase(driver->hooks, driver->phase);
}

static void perform(Driver *driver, const Step *step)
{
    if (step->at) {
        fault_injection_arm(driver, step);
        return;
    }
    const gint64 start = g_get_monotonic_time();
    const State before = driver->state;
    state_apply(&driver->state, step);
    /* nginx sees nothing of an edit until it reads the config. */
    if (kind_has(step->kind, TRAIT_EDITS))
        return;
    note_phase(driver, step);
    driver_note_event(driver, step);

    g_autoptr(GError) error = NULL;
    fault_injection_begin(driver, step);
    const bool performed =
        session_perform(driver->session, &before, &driver->state, step, driver->index, &error);
    fault_injection_end(driver, step);
    if (performed)
        driver_judge(driver, step);
    else
        stop_on_error(driver, error);
    const bool parses = kind_has(step->kind, TRAIT_READS_CONFIG);
    driver->output->result.spent[parses ? SPENT_RELOADING : SPENT_OTHER_STEPS] +=
        seconds_since(start);
}

/* nginx may refuse a change of config. If another reading of a config overlapped it, there would be
 * no telling which of them it has taken. */
static void separate_changes(Driver *driver, const Step *step)
{
    const State *state = &driver->state;
    if (kind_has(step->kind, TRAIT_READS_CONFIG | TRAIT_UPGRADES) &&
        !driver_seen(driver)->settled &&
        (g_strcmp0(state->master.conf, driver->expected.master_before.conf) != 0 ||
         (kind_has(step->kind, TRAIT_READS_CONFIG) &&
          g_strcmp0(state->master.conf, state_reads(state, step)) != 0)))
        driver_rest(driver, 0);
}

bool driver_step(Driver *driver, const Step *step, guint times)
{
    separate_changes(driver, step);
    const bool applies = !driver->stopped && state_allows(&driver->state, step) &&
                         session_allows(driver->session, &driver->state, step) &&
                         fault_injection_allows(driver, step);
    if (driver->run_options->trial.verbose && !driver->stopped)
        verbose_step(driver, step, !applies);
    if (!applies)
        return false;
    note_transition(driver, step);
    check_losses_before(driver, step);
    const int route = driver_note_reach(driver, step, times);

    /* A storm is one event. Otherwise each reload is judged by itself. The model keeps pointers
     * into the steps that it was given, so the copy has to last. */
    if (step->kind == STEP_HUP && step->nowait) {
        times = 1;
    } else if (step->kind == STEP_HUP && step->times > 1) {
        Step *single = step_copy(step);
        single->times = 1;
        g_ptr_array_add(driver->copies, single);
        step = single;
    }
    const bool recording = driver->recording;
    for (guint turn = 0; turn < times && !driver->stopped; turn++) {
        driver->turn = turn;
        driver->recording = recording && (turn < 2 || turn + 1 == times);
        if (driver->leak_watch)
            leak_watch_note_step(driver, step, route);
        aside_note_step(driver, step);
        perform(driver, step);
    }
    driver->recording = recording;
    return true;
}

void driver_rest(Driver *driver, gint64 milliseconds)
{
    if (driver->stopped)
        return;
    aside_note_rest(driver, milliseconds);
    session_rest(driver->session, &driver->state, milliseconds);
    driver_judge(driver, NULL);
}

static SessionSettings session_settings(const Driver *driver)
{
    const RunOptions *run_options = driver->run_options;
    const PreparedTarget *prepared = driver->prepared;
    const Sequence *sequence = run_options->sequence;
    const bool real = prepared->real_timing && !run_options->suspect &&
                      !(run_options->twin && run_options->twin->skips_waits);
    const Step *first = sequence && sequence_length(sequence) ? sequence_step(sequence, 0) : NULL;
    const Trial *trial = &run_options->trial;
    /* A hang that is expected need not be proved at length. */
    const bool impatient = trial->sought.nature == NATURE_HANG && !trial->record;
    const gint64 hang_ms = impatient ? IMPATIENT_HANG_MS : HANG_MS;
    return (SessionSettings){
        .server = {.keep_sleeps = real || run_options->trial.keep_sleeps,
                   .step_clock = driver->state.has_clock,
                   .wall_shift = run_options->twin ? run_options->twin->date_shift : 0,
                   .pid_shift = run_options->pid_shift,
                   .locale = first ? first->locale : NULL,
                   .poison = driver->output->result.poison,
                   .hang_ms =
                       hang_ms * (prepared->target->binary.sanitized ? SANITIZED_SLOWDOWN : 1),
                   .boot_ms = sequence ? prepared->calibration->boot_ms : HANG_MS,
                   .marks = module_reach_marks(driver),
                   .filter_chain = filter_chain_care(driver),
                   .list_files = run_options->warms_up,
                   .timeline = driver->timeline},
        .real_waits = real,
        /* It costs a barrier for each request. */
        .lingers = trial->kind != TRIAL_SEARCH && !run_options->suspect,
        .counts_piles = !run_options->twin,
        .background = prepared->background,
        .long_polls = prepared->calibration->long_polls,
        .sequence = sequence,
        .at_boot = driver->state,
    };
}

bool driver_start(Driver *driver, const SandboxInside *inside)
{
    const Target *target = driver->prepared->target;
    RunResult *result = &driver->output->result;
    if (driver->run_options->sequence)
        state_init(&driver->state, driver->run_options->sequence);
    driver->expected = (Expected){.state = &driver->state,
                                  .baseline = driver->prepared->baseline,
                                  .allowed_log = target->options->allowed_log,
                                  .usual_bytes = driver->prepared->calibration->usual_bytes,
                                  .usual = driver->prepared->usual};
    driver->copies = g_ptr_array_new_with_free_func((GDestroyNotify)step_unref);
    driver->remembered = g_new0(Remembered, target->options->invariants->len);
    if (driver->run_options->trial.record)
        driver->timeline = g_array_new(false, false, sizeof(Moment));

    aside_begin(driver);
    const SessionSettings settings = session_settings(driver);
    g_autoptr(GError) error = NULL;
    driver->session = session_start(target, inside, &settings, &error);
    result->spent[SPENT_BOOTING] = seconds_since(driver->started_at);
    result->booted = driver->session != NULL;
    if (!driver->session) {
        result->boot_refused = error->code == ERROR_INPUT;
        stop_on_error(driver, error);
        result->boot_refused &= !driver_stop_if_full(driver, inside, NULL);
        return false;
    }
    reach_begin(driver);
    module_reach_note(driver, NULL);
    driver_judge(driver, NULL);
    return !driver->stopped;
}

static void keep_evidence(Driver *driver)
{
    RunResult *result = &driver->output->result;
    Server *server = session_server(driver->session);
    server_await_log(server);
    logs_excerpt(server->logs, result->log, sizeof result->log);
    result->moment_count = MIN(driver->timeline->len, MOMENT_LIMIT);
    memcpy(result->moments, driver->timeline->data, result->moment_count * sizeof(Moment));
}

/* Nothing is freed or stopped: the process ends here, and its sandbox with it. */
void driver_finish(Driver *driver)
{
    RunOutput *output = driver->output;
    for (guint index = 0; driver->session && index < driver->prepared->target->upstreams->len;
         index++)
        run_result_count(&output->result, &output->result.upstreams, index,
                         session_upstream_count(driver->session, index));
    if (driver->session && !session_list_dials(driver->session, &output->result.dials))
        run_result_reach_limits(&output->result, LIMIT_BIT(LIMIT_DIALS));
    if (driver->session && driver->timeline)
        keep_evidence(driver);
    reach_finish(driver);
    module_reach_finish(driver);
    aside_finish(driver);
    output->complete = !driver->stopped;
    output->finished = true;
}
