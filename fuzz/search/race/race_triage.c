/* Trials share a server, so a failure among them may come from their number and not their timing.
 * It is a finding once a sequence shows it, or a trial on a server of its own. */
#include "fuzz/search/race/race_triage.h"

#include "model/kinds.h"

enum { FRESH_TRIALS = 400 };

/* The racer that `at=` can stand in for, the trigger's own if possible; or past the last. */
static guint choose_signal(const RaceTriage *triage)
{
    const Sequence *racers = triage->race->racers;
    guint index = triage->stats->aim.movers[0];
    if (kind_has_key(sequence_step(racers, index)->kind, ARG_AT))
        return index;
    for (index = 0; index < sequence_length(racers); index++) {
        if (kind_has_key(sequence_step(racers, index)->kind, ARG_AT))
            break;
    }
    return index;
}

/* A worker that stands at the opening, or is about to run the closing code, is in the window. */
static bool is_in_window(const RacePoint *point)
{
    return !point->trap.signal && point->trap.who != WHO_MASTER &&
           (point->duty == DUTY_OPEN ||
            (point->duty == DUTY_CLOSE && !g_str_has_suffix(point->text, ":ret")));
}

static void replay_one(Campaign *campaign, const Sequence *sequence)
{
    const RunResult *result =
        campaign_run(campaign, (Order){.trial.kind = TRIAL_REPLAY}, sequence, "replaying");
    if (result)
        campaign_absorb(campaign, sequence, result);
}

/* Once one sequence has failed, the others would only show it again. */
static bool has_enough(const Campaign *campaign)
{
    for (const GList *link = campaign->untriaged.head; link; link = link->next) {
        if (!((const Finding *)link->data)->known)
            return true;
    }
    return interrupted();
}

bool race_triage_replay(RaceTriage *triage, GError **error)
{
    const Race *race = triage->race;
    if (triage->replayed)
        return true;
    triage->replayed = true;
    const guint signal = choose_signal(triage);
    for (guint index = 0; index < race->points->len && signal < sequence_length(race->racers);
         index++) {
        const RacePoint *point = g_ptr_array_index(race->points, index);
        if (!is_in_window(point) || has_enough(triage->campaign))
            continue;
        g_autoptr(Sequence) sequence = race_sequence(race, signal, point->text);
        replay_one(triage->campaign, sequence);
    }
    g_autoptr(Sequence) in_order = race_sequence(race, 0, NULL);
    if (!has_enough(triage->campaign))
        replay_one(triage->campaign, in_order);
    return campaign_triage(triage->campaign, error);
}

static bool report_unrepeatable(const RaceTriage *triage, const RunResult *result,
                                const Failure *failure, GError **error)
{
    Campaign *campaign = triage->campaign;
    g_autoptr(Sequence) sequence = race_sequence(triage->race, 0, NULL);
    Finding *finding = campaign_finding(campaign, sequence, failure);
    const RunResult *again =
        campaign_run(campaign, (Order){.trial.kind = TRIAL_REPLAY}, sequence, "replaying");
    finding->attempts = again != NULL;
    finding->reproduced = again && run_result_find(again, failure->signature);
    if (result->moment_count > 0)
        finding_take_evidence(finding, failure, result);
    campaign_note(campaign,
                  "%s needs the race's timing, which no sequence gives; repeat it with `ngxfuzz "
                  "race %s`",
                  finding->failure.signature, triage->race->path);
    return campaign_accept(campaign, finding, error);
}

/* Where a spinning worker is caught is a matter of chance. */
static bool is_reported(const Summary *summary, const Failure *failure)
{
    for (guint index = 0; index < summary->findings->len; index++) {
        const Finding *finding = g_ptr_array_index(summary->findings, index);
        if (finding->failure.nature == NATURE_HANG && failure->nature == NATURE_HANG)
            return true;
    }
    return summary_finding(summary, failure->signature) != NULL;
}

bool race_triage_absorb(RaceTriage *triage, const RunResult *batch, bool fresh, GError **error)
{
    /* The replays take the job that holds the batch's result. */
    g_autofree RunResult *result = g_new0(RunResult, 1);
    run_result_copy(result, batch);
    if ((triage->stats->hits > 0 || result->failure_count > 0) &&
        !race_triage_replay(triage, error))
        return false;
    for (guint index = 0; index < result->failure_count; index++) {
        const Failure *failure = &result->failures[index];
        if (is_reported(triage->campaign->summary, failure))
            continue;
        if (fresh || failure->nature == NATURE_CRASH) {
            if (!report_unrepeatable(triage, result, failure, error))
                return false;
            g_hash_table_remove(triage->doubts, failure->signature);
        } else if (g_hash_table_add(triage->doubts, g_strdup(failure->signature))) {
            triage->doubted_at = triage->stats->trials;
        }
    }
    g_autoptr(Sequence) none = sequence_new();
    result->failure_count = 0;
    campaign_absorb(triage->campaign, none, result);
    return campaign_triage(triage->campaign, error);
}

bool race_triage_wants_fresh(const RaceTriage *triage)
{
    return g_hash_table_size(triage->doubts) > 0 &&
           triage->stats->trials - triage->doubted_at < FRESH_TRIALS;
}

void race_triage_finish(const RaceTriage *triage)
{
    GHashTableIter doubts;
    gpointer signature = NULL;
    g_hash_table_iter_init(&doubts, triage->doubts);
    while (g_hash_table_iter_next(&doubts, &signature, NULL))
        campaign_note(triage->campaign,
                      "%s showed among many trials on one server, but on no fresh one, and is not "
                      "reported",
                      (const char *)signature);
}
