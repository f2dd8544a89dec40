/* Takes each observation to the oracles, and keeps their verdicts and the exchanges for twins. */
#include "fuzz/exec/driver.h"

#include <errno.h>
#include <string.h>

/* The last records are for the requests after the final rest. */
enum { RESERVED_RECORDS = 64 };

static guint other_config(const Driver *driver)
{
    const Target *target = driver->prepared->target;
    const char *const names[] = {driver->state.master.conf, driver->state.old.conf,
                                 driver->expected.master_before.conf};
    guint index = 0;
    for (gsize turn = 0; turn < G_N_ELEMENTS(names) && index == 0; turn++)
        g_ptr_array_find(target->configs, target_config(target, names[turn]), &index);
    return index;
}

void driver_take_verdict(OracleId oracle, const Verdict *verdict, gpointer data)
{
    Driver *driver = data;
    Verdict explained;
    if (verdict->ruling == RULING_FAIL && filter_chain_is_wrong(driver)) {
        explained = verdict_of_wrong_filters(*verdict);
        verdict = &explained;
    }
    Verdict located;
    if (verdict->request) {
        located = verdict_at_location(driver_location(driver, verdict->request), *verdict);
        verdict = &located;
    }
    Failure *failure = run_result_add(&driver->output->result, oracle, verdict, driver->index);
    if (failure) {
        failure->at_stop = driver->ending;
        failure->config = other_config(driver);
    }
    if (driver->run_options->trial.verbose)
        verbose_verdict(oracle, verdict);
}

bool driver_can_record(const Driver *driver)
{
    return driver->output->record_count < RECORD_LIMIT - (driver->probing ? 0 : RESERVED_RECORDS);
}

static void keep_exchange(Driver *driver, const Exchange *exchange)
{
    RunOutput *output = driver->output;
    const guint origin = twin_origin(driver->run_options->twin, exchange->step);
    /* What that worker would yet have done is missing, which a twin would blame on the steps. */
    if (driver->removed_worker && !driver->run_options->twin)
        return;
    if (!driver->recording || exchange->background || origin == NO_ORIGIN)
        return;
    if (!driver_can_record(driver)) {
        output->records_dropped = true;
        return;
    }
    Record *record = &output->records[output->record_count++];
    record->turn = exchange->phase == PHASE_NONE ? driver->turn : 0;
    record->quiet = state_is_quiet(&driver->state);
    record->probe = driver->probing;
    record->wrong_filters = filter_chain_is_wrong(driver);
    record->reloaded = driver->renewals > 0;
    record->restarted = driver->done & KIND_BIT(STEP_RESTART);
    record->tested = driver->done & KIND_BIT(STEP_CONFIGTEST);
    record->signals = driver->signals;
    record->rejected = driver->rejections > 0;
    const Target *target = driver->prepared->target;
    record->route = config_route(target, target_config(target, exchange->conf), exchange->request);
    record->exchange = *exchange;
    record->exchange.step = origin;
    record->exchange.whole = (WholeReply){0};
}

/* The binary of --upgrade-to may have other zones than the first. */
static const GArray *first_zones(Driver *driver, const Config *config)
{
    const Observation *seen = driver_seen(driver);
    const bool other =
        driver->prepared->target->options->upgrade_to && driver->state.master.lineage;
    GHashTable **table = &driver->first_zones[other];
    if (!*table)
        *table = g_hash_table_new(NULL, NULL);
    if (seen->settled && seen->zones_read && !g_hash_table_contains(*table, config))
        g_hash_table_insert(*table, (gpointer)config, g_array_copy(seen->zones));
    return g_hash_table_lookup(*table, config);
}

static void expect_from_state(Driver *driver)
{
    const Target *target = driver->prepared->target;
    const State *state = &driver->state;
    const Config *config = target_config(target, state->master.conf);
    driver->expected.stopped = driver->ending || state->stopped;
    driver->expected.edited |= config->edited;
    driver->expected.workers = config->workers;
    driver->expected.zones = first_zones(driver, config);
    if (state->upgrade != UPGRADE_NONE)
        driver->expected.old_workers = target_config(target, state->old.conf)->workers;
}

/* nginx may have removed the file that it could not finish, so its word counts too. */
static bool lacks_space(const Driver *driver, const SandboxInside *inside, const GArray *log)
{
    for (guint index = 0; log && inside->isolated && index < log->len; index++) {
        const char *text = g_array_index(log, LogLine, index).text;
        if (strstr(text, "(" G_STRINGIFY(ENOSPC) ": ") && !strstr(text, "/dev/full"))
            return true;
    }
    return driver->session ? session_has_filled_sandbox(driver->session)
                           : sandbox_space(inside).full;
}

/* What nginx does once the sandbox refuses its writes is not its fault, and is not judged. */
bool driver_stop_if_full(Driver *driver, const SandboxInside *inside, const GArray *log)
{
    static const char why[] = "the files that nginx wrote filled the sandbox's share of "
                              "--max-memory; raise it, or lower --jobs";
    if (!lacks_space(driver, inside, log))
        return false;
    RunResult *result = &driver->output->result;
    g_strlcpy(result->error, why, sizeof result->error);
    run_result_unjudged(result, why);
    driver->stopped = true;
    return true;
}

static void take_own_proof(OracleId oracle, const Verdict *verdict, gpointer data)
{
    if (verdict->ruling == RULING_FAIL && nature_row(verdict->nature)->own_proof)
        driver_take_verdict(oracle, verdict, data);
}

/* Past some limits of the fuzzer's own, what it sees is not what nginx does. */
static bool stop_at_limits(Driver *driver, const Observation *seen)
{
    LimitSet limits = seen->limits;
    for (guint index = 0; index < seen->exchanges->len; index++)
        limits |= ((const Exchange *)seen->exchanges->pdata[index])->reply.limits;
    run_result_reach_limits(&driver->output->result, limits);
    if (!limits || !(limits & limits_with(LIMIT_STOPS)))
        return false;
    oracles_judge(&driver->expected, seen, (VerdictSink){take_own_proof, driver});
    driver->stopped = true;
    return true;
}

void driver_judge(Driver *driver, const Step *step)
{
    const Observation *seen = driver_seen(driver);
    Expected *expected = &driver->expected;
    expected->errors_are_right |= seen->errors_are_right;
    driver->output->result.steps[STEP_FAULT] += seen->fault_landed;
    /* After `fault disk`, the log's word for a full disk means nothing. */
    if (driver_stop_if_full(driver, session_server(driver->session)->inside,
                            seen->errors_are_right ? NULL : seen->log))
        return;
    if (readings_stop_if_unbootable(driver, seen))
        return;
    if (seen->settled && expected->events & KIND_BIT(STEP_HUP))
        readings_observe_reloads(driver, seen);
    if (seen->stop.refusal[0] && seen->stop.may_refuse) {
        driver->stopped = true;
        return;
    }
    if (seen->stop.refusal[0] || (seen->broken && expected->events & KIND_BIT(STEP_USR2)))
        driver->output->refused =
            target_config(driver->prepared->target, driver->state.master.conf);
    expect_from_state(driver);
    evidence_note(driver, step);
    if (driver->run_options->trial.verbose)
        verbose_observation(driver);
    if (stop_at_limits(driver, seen))
        return;
    driver->stopped |= !oracles_judge(expected, seen, (VerdictSink){driver_take_verdict, driver});
    reach_note_exchanges(driver);
    for (guint index = 0; index < seen->exchanges->len; index++)
        keep_exchange(driver, g_ptr_array_index(seen->exchanges, index));
    driver->removed_worker |= seen->drain.stuck;
    if (!seen->settled || driver->stopped)
        return;

    if (seen->capture)
        driver->output->capture = *seen->capture;
    if (driver->leak_watch && !expected->stopped)
        leak_watch_observe(driver);
    expected->master_before = driver->state.master;
    expected->events = 0;
    expected->rejected = expected->refused = expected->errors_are_right = false;
    if (step && !session_world_is_changed(driver->session))
        invariants_check(driver, step);
}
