/* The order of a trial's runs. */
#include "fuzz/trial/trial.h"

#include "oracles/table.h"
#include "prober/target/edited.h"

#include <string.h>

/* Edited configs of one sequence that may turn out not to boot. */
enum { REPLANNING_LIMIT = 4 };

bool trial_wants(const Trial *trial, OracleId oracle)
{
    return trial->kind != TRIAL_SEEK || trial->sought.oracle == oracle;
}

static void do_nothing(Driver *driver G_GNUC_UNUSED)
{
}

static void judge_poisoned_boot(Runner *runner, RunResult *result, const Sequence *sequence)
{
    runner->poison = 0;
    const RunOptions run_options = {.work = do_nothing, .sequence = sequence};
    const bool boots = runner_run(runner, RUN_SPARE, &run_options)->result.booted;
    runner->poison = result->poison;
    if (!boots)
        return;
    const Verdict verdict = verdict_of_nature(
        NATURE_BROKEN,
        verdict_fail("poisoned-boot", "nginx",
                     "nginx reads memory that was never set, or was freed: it starts only if that "
                     "memory is not poisoned. With poison, %s",
                     result->error));
    run_result_add(result, ORACLE_C2, &verdict, 0);
    result->error[0] = '\0';
    result->boot_refused = false;
}

/* glibc fills new memory with the poison's other bits, so an unset flag is clear under half of all
 * poisons. The first two are each other's opposite, and the fourth tries other pairs of bits. */
static guint8 choose_poison(const Runner *runner, const Trial *trial, const Sequence *sequence)
{
    if (sequence->poison || trial->kind != TRIAL_SEARCH || !runner->prepared->searches)
        return sequence->poison ? sequence->poison : USUAL_POISON;
    const guint turn = runner->prepared->calibration->searched++;
    const guint poisons[] = {USUAL_POISON, USUAL_POISON ^ G_MAXUINT8, USUAL_POISON,
                             1 + (guint)(hash_mix(0, turn) % (G_MAXUINT8 - 1))};
    return (guint8)poisons[turn % G_N_ELEMENTS(poisons)];
}

/* nginx did start at calibration, so the sequence is why it does not now. */
static void judge_no_boot(RunResult *result, const Sequence *sequence)
{
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++) {
        const Oracle *row = oracle_row(oracle);
        const Verdict verdict =
            row->no_boot ? row->no_boot(sequence, result->error) : verdict_none();
        if (run_result_add(result, oracle, &verdict, 0)) {
            result->error[0] = '\0';
            return;
        }
    }
}

bool run_result_has_new_failure(const PreparedTarget *prepared, const RunResult *result)
{
    for (guint index = 0; index < result->failure_count; index++) {
        if (!prepared_target_is_settled(prepared, &result->failures[index]))
            return true;
    }
    return false;
}

/* `nginx -t` does not do all that a boot does. An edited config that passes the test but does not
 * boot is planned as rejected from now on. One that a reload takes, though it does not boot, is
 * left out from now on. Returns whether the run met either, and so must be planned again. */
static bool learn_rejection(Runner *runner, const Sequence *sequence, const RunOutput *output)
{
    Target *target = runner->prepared->target;
    const bool at_boot = output->result.boot_refused;
    if (output->taken) {
        target_withhold_edited(target, output->taken->name);
        return true;
    }
    const Config *config = at_boot ? target_config(target, sequence->boot_conf) : output->refused;
    if (!config || !config->edited || (!at_boot && output->complete))
        return false;
    g_autoptr(Sequence) boot = sequence_new();
    boot->boot_conf = config->name;
    if (!at_boot && !runner_run(runner, RUN_SPARE, &(RunOptions){.work = play, .sequence = boot})
                         ->result.boot_refused)
        return false;
    target_reject_edited(target, config->name);
    return true;
}

/* Plays the sequence in RUN_MAIN, and returns it as planned; or NULL, with the error there. */
static Sequence *plan_and_play(Runner *runner, const Trial *trial, const Sequence *sequence)
{
    RunOutput *output = runner->outputs[RUN_MAIN];
    for (guint round = 1;; round++) {
        const gint64 start = g_get_monotonic_time();
        g_autoptr(GError) error = NULL;
        g_autoptr(Sequence) planned = runner_plan(runner, sequence, &error);
        const double planning = seconds_since(start);
        if (!planned) {
            run_output_clear(output);
            g_strlcpy(output->result.error, error->message, sizeof output->result.error);
            return NULL;
        }
        runner_run(runner, RUN_MAIN,
                   &(RunOptions){.work = play, .sequence = planned, .trial = *trial});
        output->result.spent[SPENT_BOOTING] += planning;
        if (output->result.boot_refused)
            judge_poisoned_boot(runner, &output->result, planned);
        if (round > REPLANNING_LIMIT || !learn_rejection(runner, planned, output))
            return g_steal_pointer(&planned);
    }
}

static RunResult *run_and_check(Runner *runner, const Trial *trial, const Sequence *written)
{
    g_autoptr(Sequence) sequence = plan_and_play(runner, trial, written);
    RunOutput *output = runner->outputs[RUN_MAIN];
    RunResult *result = &output->result;
    if (result->boot_refused)
        judge_no_boot(result, sequence);
    /* A new crash is not kept waiting for the leaks beside it, which later sequences will show. */
    const bool answered = trial->kind == TRIAL_SEEK
                              ? run_result_find(result, trial->sought.signature) != NULL
                              : trial->kind == TRIAL_SEARCH && !output->complete &&
                                    run_result_has_new_failure(runner->prepared, result);
    if (output->finished && result->booted && !answered && !trial->pause) {
        const gint64 twins_start = g_get_monotonic_time();
        trial_compare_twins(runner, trial, sequence);
        result->spent[SPENT_TWINS] = seconds_since(twins_start);
        const gint64 leaks_start = g_get_monotonic_time();
        trial_check_leaks(runner, trial, sequence);
        result->spent[SPENT_AMPLIFYING] = seconds_since(leaks_start);
    }
    return result;
}

static bool is_of_wrong_filters(const Failure *failure)
{
    return g_str_equal(failure->reason, WRONG_FILTERS);
}

static bool blames_filters(const Trial *trial, const RunResult *result)
{
    if (trial->pause || trial->kind == TRIAL_SEEK)
        return false;
    for (guint index = 0; index < result->failure_count; index++) {
        if (is_of_wrong_filters(&result->failures[index]))
            return true;
    }
    return false;
}

static bool fails_alike(const RunResult *result, const Failure *failure)
{
    for (guint index = 0; index < result->failure_count; index++) {
        const Failure *other = &result->failures[index];
        if (other->oracle == failure->oracle && other->step == failure->step)
            return true;
    }
    return false;
}

/* A module's own fault may lie beside or behind what nginx's wrong chain of filters does. With the
 * chain mended it shows under its own name, and only what then goes away is put down to nginx. */
static RunResult *run_with_right_filters(Runner *runner, const Trial *trial,
                                         const Sequence *written, const RunResult *first)
{
    const guint count = first->failure_count;
    g_autofree Failure *failures = g_memdup2(first->failures, count * sizeof(Failure));
    Trial again = *trial;
    again.kind = TRIAL_REPLAY;
    runner->mends_filters = runner->met_wrong_filters = true;
    RunResult *result = run_and_check(runner, &again, written);
    for (const Failure *failure = failures; failure < failures + count; failure++) {
        if (!fails_alike(result, failure))
            run_result_adopt(result, failure);
    }
    return result;
}

const RunResult *trial_run(Runner *runner, const Trial *trial, const Sequence *written)
{
    const gint64 start = g_get_monotonic_time();
    runner->poison = choose_poison(runner, trial, written);
    runner->mends_filters = trial->kind == TRIAL_SEEK
                                ? !strstr(trial->sought.signature, ":" WRONG_FILTERS ":")
                                : trial->kind == TRIAL_SEARCH && runner->met_wrong_filters;
    const RunResult *result = run_and_check(runner, trial, written);
    if (blames_filters(trial, result))
        result = run_with_right_filters(runner, trial, written, result);
    if (trial->kind == TRIAL_SEARCH)
        runner->searching += seconds_since(start);
    return result;
}
