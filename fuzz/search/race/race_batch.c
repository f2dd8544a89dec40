/* Runs trials inside the sandbox: the setup, the racers, and the steps that show what they did. */
#include "fuzz/search/race/race_batch.h"

#include "fuzz/exec/driver.h"
#include "prober/session/fault_injection.h"

#include <string.h>

/* Between trials, so that rate limits and the like do not carry over. */
enum { REST_MS = 120000 };

typedef struct {
    RunOptions run_options; /* first, since the work is handed only this */
    const Race *race;
    RaceStats *stats;
} RaceBatch;

static void give_up(Driver *driver, const char *why)
{
    RunResult *result = &driver->output->result;
    g_strlcpy(result->error, why, sizeof result->error);
    driver->stopped = true;
}

static void play_steps(Driver *driver, const Sequence *steps)
{
    for (guint index = 0; index < sequence_length(steps); index++, driver->index++) {
        const Step *step = sequence_step(steps, index);
        if (driver_step(driver, step, step->times))
            driver->output->result.steps[step->kind]++;
    }
    if (!driver_seen(driver)->settled)
        driver_rest(driver, 0);
}

/* Several reloads are one storm to the model, since their signals may coalesce. */
static bool expect_racers(Driver *driver, const Sequence *racers)
{
    Step storm = {0};
    for (guint index = 0; index < sequence_length(racers); index++) {
        const Step *step = sequence_step(racers, index);
        if (!state_allows(&driver->state, step) ||
            !session_allows(driver->session, &driver->state, step))
            return false;
        if (step->kind == STEP_HUP)
            storm = (Step){STEP_HUP, .times = storm.times + 1, .nowait = true,
                           .broken = step->broken, .conf = step->conf};
        else
            state_apply(&driver->state, step);
        driver->expected.events |= KIND_BIT(step->kind) & (KINDS_GRACEFUL | KINDS_HOSTILE);
        driver->expected.rejected |= step->broken != BROKEN_NONE;
        invariants_note_step(driver, step);
        driver_note_reach(driver, step, 1);
        driver->output->result.steps[step->kind]++;
    }
    if (storm.times > 0)
        state_apply(&driver->state, &storm);
    return true;
}

/* No agent can tell of a SIGKILL, so the racer that sent it does. */
static void add_kills(GArray *events, const Race *race, const Racer *racers)
{
    for (guint number = 0; number < race->points->len; number++) {
        const RacePoint *point = g_ptr_array_index(race->points, number);
        guint passes = 0;
        for (guint index = 0; index < sequence_length(race->racers); index++) {
            const Racer *racer = &racers[index];
            if (point->trap.signal != SIGKILL || !racer->victim ||
                !(point->trap.who & racer->victim_kind))
                continue;
            const RaceEvent event = {point->duty,     racer->victim, racer->victim_kind,
                                     point->trap.who, true,          racer->sent_at};
            if (++passes == point->trap.occurrence || !point->trap.occurrence)
                g_array_append_val(events, event);
        }
    }
}

static WindowMeasurement measure_trial(const Driver *driver, const RaceBatch *batch,
                                       const Racer *racers)
{
    const Race *race = batch->race;
    const AgentTraps *traps = &session_server(driver->session)->board->traps;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(RaceEvent));
    for (guint index = 0; index < MIN(traps->pass_count, AGENT_PASSES); index++) {
        const TrapPass *pass = &traps->passes[index];
        if (!pass->pid || pass->trap >= race->owners->len)
            continue;
        const RacePoint *point = g_ptr_array_index(race->owners, pass->trap);
        const RaceEvent event = {point->duty,     pass->pid, pass->who,
                                 point->trap.who, false,     pass->nanoseconds};
        g_array_append_val(events, event);
    }
    add_kills(events, race, racers);
    return measure_window(events, race->parts, batch->stats->aim.echoes);
}

static void count_trial(RaceStats *stats, const Racer *racers, const WindowMeasurement *window)
{
    aim_learn(&stats->aim, racers, window);
    stats->samples[stats->trials++] =
        (RaceSample){aim_offset(&stats->aim, racers), window->opened, window->hit};
    stats->windows += window->opened;
    stats->hits += window->hit;
    if (window->hit && !stats->first_hit)
        stats->first_hit = stats->trials;
    gint64 worst = 0;
    for (guint part = 0; part < stats->aim.parts; part++) {
        const PartMeasurement *seen = &window->parts[part];
        stats->triggered[part] += seen->happened;
        worst = ABS(seen->distance) > ABS(worst) ? seen->distance : worst;
    }
    if (worst && (!stats->nearest_miss || ABS(worst) < ABS(stats->nearest_miss)))
        stats->nearest_miss = worst;
}

static void run_racers(Driver *driver, const RaceBatch *batch)
{
    const Race *race = batch->race;
    const guint count = sequence_length(race->racers);
    const State before = driver->state;
    if (!expect_racers(driver, race->racers)) {
        give_up(driver, "a racer does not apply to this target: check its listen= and conf=");
        return;
    }
    Racer racers[RACER_LIMIT] = {0};
    for (guint index = 0; index < count; index++)
        racers[index].step = sequence_step(race->racers, index);
    const bool one_by_one = aim_choose(&batch->stats->aim, racers);
    g_autoptr(GError) error = NULL;
    if (!session_race(driver->session, &before, &driver->state, racers, count, one_by_one,
                      &error)) {
        give_up(driver, error->message);
        return;
    }
    const WindowMeasurement window = measure_trial(driver, batch, racers);
    count_trial(batch->stats, racers, &window);
    const GArray *log = driver_seen(driver)->log;
    for (guint index = 0; index < log->len; index++)
        batch->stats->unlocked +=
            strstr(g_array_index(log, LogLine, index).text, "\" was locked by ") != NULL;
    driver->index += count;
    driver_judge(driver, NULL);
    if (!driver->stopped)
        invariants_check(driver, NULL);
}

/* Returns whether the next trial would find the server as this one did. */
static bool tidy_up(Driver *driver)
{
    for (guint connection = 0; connection < CONNECTION_LIMIT; connection++) {
        if (driver->state.held[connection] != PHASE_NONE)
            driver_step(driver, &(Step){.kind = STEP_FINISH, .connection = connection, .times = 1},
                        1);
    }
    session_disarm(driver->session);
    driver_rest(driver, REST_MS);
    const State *state = &driver->state;
    return !driver->stopped && state_is_quiet(state) && !state->master.conf && !state->locale &&
           !state->has_clock;
}

static void run_trials(Driver *driver)
{
    const RaceBatch *batch = (const RaceBatch *)driver->run_options;
    g_autoptr(GError) error = NULL;
    if (!session_set_traps(driver->session, batch->race->traps, &error)) {
        give_up(driver, error->message);
        return;
    }
    invariants_check(driver, NULL);
    for (guint64 trial = 0; trial < batch->stats->next.most_trials; trial++) {
        driver->index = 0;
        play_steps(driver, batch->race->setup);
        if (!driver->stopped)
            run_racers(driver, batch);
        play_steps(driver, batch->race->after);
        if (!tidy_up(driver) || g_get_monotonic_time() > batch->stats->next.deadline)
            return;
    }
}

const RunResult *race_batch_run(Runner *runner, const Race *race, RaceStats *stats)
{
    const BatchLimits *limits = &stats->next;
    g_autoptr(Sequence) sequence = race_sequence(race, 0, NULL);
    /* Evidence is kept only where it is all one trial's. */
    const RaceBatch batch = {
        {run_trials, sequence,
         .trial = {.sought.nature = limits->impatient ? NATURE_HANG : NATURE_WRONG,
                   .record = limits->most_trials == 1}},
        race,
        stats};
    return &runner_run(runner, RUN_MAIN, &batch.run_options)->result;
}
