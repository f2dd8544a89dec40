/* The order of a trial's runs. */
#include "fuzz/engine/trial.h"

#include "oracles/table.h"

#include <string.h>

bool trial_wants(const Trial *trial, OracleId oracle)
{
    const char *name = oracle_name(oracle);
    return trial->kind != TRIAL_SEEK ||
           (g_str_has_prefix(trial->sought, name) && trial->sought[strlen(name)] == ':');
}

/* Once nginx has booted under C, only the locale can be why it does not. */
static void judge_boot(Judgement *judgement, const Sequence *sequence)
{
    const char *locale = sequence_length(sequence) ? sequence_step(sequence, 0)->locale : NULL;
    if (!locale || !g_str_has_prefix(judgement->error, "nginx d"))
        return;
    const Verdict verdict = verdict_fail("boot", "nginx", "under %s, %s", locale, judgement->error);
    judgement_add(judgement, ORACLE_LOCALE, &verdict, 0);
    judgement->error[0] = '\0';
}

bool judgement_has_news(const Rig *rig, const Judgement *judgement)
{
    for (guint index = 0; index < judgement->failure_count; index++) {
        if (!rig_is_settled(rig, judgement->failures[index].signature))
            return true;
    }
    return false;
}

const Judgement *trial_run(Runner *runner, const Trial *trial, const Sequence *sequence)
{
    const gint64 start = g_get_monotonic_time();
    const Assignment assignment = {
        .work = play,
        .sequence = sequence,
        .keep_sleeps = trial->keep_sleeps,
        .impatient = trial->kind == TRIAL_SEEK &&
                     g_str_has_prefix(trial->sought, "traffic:hang:") && !trial->record,
        .unstopped = trial->kind == TRIAL_SEEK && !trial->sought_at_stop,
        .lingers = trial->kind != TRIAL_SEARCH,
        .record = trial->record,
        .verbose = trial->verbose,
        .pause = trial->pause,
        .pause_at = trial->pause_at,
    };
    Outcome *outcome = runner_run(runner, RUN_MAIN, &assignment);
    Judgement *judgement = &outcome->judgement;
    if (!judgement->booted)
        judge_boot(judgement, sequence);
    /* A new crash is not kept waiting for the leaks beside it, which later sequences will show. */
    const bool answered = trial->kind == TRIAL_SEEK
                              ? judgement_find(judgement, trial->sought) != NULL
                              : trial->kind == TRIAL_SEARCH && !outcome->complete &&
                                    judgement_has_news(runner->rig, judgement);
    if (outcome->finished && judgement->booted && !answered && !trial->pause) {
        const Assignment follow_up = {.work = play,
                                      .sequence = sequence,
                                      .keep_sleeps = trial->keep_sleeps,
                                      .lingers = assignment.lingers,
                                      .unstopped = true};
        const gint64 twins_start = g_get_monotonic_time();
        trial_compare_twins(runner, trial, &follow_up);
        judgement->spent[SPENT_TWINS] = seconds_since(twins_start);
        const gint64 amplifying_start = g_get_monotonic_time();
        trial_amplify_suspects(runner, trial, &follow_up);
        judgement->spent[SPENT_AMPLIFYING] = seconds_since(amplifying_start);
    }
    if (trial->kind == TRIAL_SEARCH)
        runner->searching += seconds_since(start);
    return judgement;
}
