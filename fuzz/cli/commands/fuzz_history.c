/* Looks for the open findings again, and records the new ones. */
#include "fuzz/cli/commands/fuzz_history.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/report/history_folder.h"
#include "model/signature.h"
#include "prober/target/needs.h"

#include <string.h>

/* The runs that an open finding gets whatever the limits. One that has failed every time gets
 * STEADY_RUNS, which are enough even for a rate of 2 of 2. */
enum { FEW_RUNS = 4, STEADY_RUNS = 16 };

HistoryKeeper history_keeper_open(Campaign *campaign, const char *corpus)
{
    /* The command's own start, which all its targets share. */
    static gint64 began;
    if (!began)
        began = g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(began);
    return (HistoryKeeper){campaign,
                           corpus,
                           history_load(corpus, campaign->summary->notes),
                           g_date_time_format(date, "%Y-%m-%dT%H:%M:%SZ"),
                           campaign->summary->findings->len,
                           campaign->covered};
}

void history_keeper_clear(HistoryKeeper *keeper)
{
    g_clear_pointer(&keeper->history, history_free);
    g_free(keeper->date);
}

static PastFinding *past_of(const History *history, const Failure *failure)
{
    PastFinding *alike = NULL;
    for (guint index = 0; index < history->findings->len; index++) {
        PastFinding *past = history->findings->pdata[index];
        if (g_str_equal(past->facts->signature, failure->signature))
            return past;
        if (!alike && failure_matches(failure, past->facts->signature))
            alike = past;
    }
    return alike;
}

/* Why a pass of its sequence would say nothing here, or NULL. */
static char *obstacle_of(Campaign *campaign, const PastFinding *past)
{
    const Target *target = campaign->prepared->target;
    const Input input = {.path = past->file, .sequence = past->sequence, .facts = past->facts};
    g_autoptr(GError) error = NULL;
    if (past->sanitized && !target->binary.sanitized)
        return g_strdup("it was found with sanitizers, and this build has none");
    if (sequence_kinds(past->sequence) & KINDS_DEFAULT & ~campaign->options.kinds)
        return g_strdup("--without leaves out one of its steps");
    if (!input_fits(&input, campaign, &error))
        return g_strdup(error->message);
    return target_lacks(target, past->sequence, past->facts);
}

/* The same, for a run in which it did not show. A rebuild can move a bug to another place, so a new
 * failure of the same oracle may be the same bug. */
static char *doubt_of(const HistoryKeeper *keeper, const PastFinding *past, const RunResult *result)
{
    const char *signature = past->facts->signature;
    g_autofree char *name = g_strndup(signature, strcspn(signature, ":"));
    const OracleId oracle = oracle_by_name(name);
    for (guint index = 0; index < result->failure_count; index++) {
        const Failure *other = &result->failures[index];
        const bool may_have_moved = other->oracle == oracle && !past_of(keeper->history, other) &&
                                    !known_list_match(keeper->campaign->prepared->known, other);
        if (may_have_moved || (nature_row(other->nature)->ends_sequence && !other->at_stop))
            return g_strdup_printf("its sequence fails with %s", other->signature);
    }
    if (result->error[0] || result->unjudged[0])
        return g_strchomp(g_strdup(result->error[0] ? result->error : result->unjudged));
    const Tally *tally = oracle < ORACLE_COUNT ? &result->tallies[oracle] : NULL;
    return tally && tally->passed + tally->failed > 0
               ? NULL
               : g_strdup_printf("the oracle %s did not judge its sequence", name);
}

static bool may_run(const Facts *facts, const SearchLimits *share, guint run)
{
    return run < (facts->reproduced == facts->attempts ? STEADY_RUNS : FEW_RUNS) ||
           (run < REPEAT_LIMIT && (!share->sequences || run < share->sequences) &&
            (share->seconds == 0 || seconds_since(share->start) < share->seconds));
}

static void recheck(HistoryKeeper *keeper, PastFinding *past, const SearchLimits *share)
{
    Campaign *campaign = keeper->campaign;
    g_autofree char *doubt = obstacle_of(campaign, past);
    for (guint run = 0;
         !doubt && !past->seen && past->state == HISTORY_OPEN && may_run(past->facts, share, run);
         run++) {
        const RunResult *result =
            campaign_run(campaign, (Order){.trial = {TRIAL_REPLAY, .must_reach = true}},
                         past->sequence, "rechecking");
        if (!result)
            return;
        /* A fault that no longer lands keeps this finding open, and says nothing of the rest. */
        if (!result->unjudged[0] || result->failure_count > 0)
            campaign_absorb(campaign, past->sequence, result);
        for (guint index = 0; index < result->failure_count; index++) {
            if (failure_matches(&result->failures[index], past->facts->signature))
                past_finding_see(past, keeper->date);
        }
        doubt = past->seen ? NULL : doubt_of(keeper, past, result);
        if (!past->seen && !doubt)
            past_finding_pass(past, keeper->date);
    }
    if (doubt)
        past_finding_remark(past, "not checked: %s", doubt);
}

bool history_keeper_recheck(HistoryKeeper *keeper, const SearchLimits *limits, GError **error)
{
    const GPtrArray *findings = keeper->history->findings;
    guint open = 0;
    for (guint index = 0; index < findings->len; index++)
        open += !((const PastFinding *)findings->pdata[index])->retired;
    for (guint index = 0; index < findings->len; index++) {
        PastFinding *past = findings->pdata[index];
        if (past->retired)
            continue;
        past_finding_remark(past, "not checked: the campaign was cut short");
        const guint parts = MAX(open, 1);
        const SearchLimits share = {g_get_monotonic_time(), limits->seconds / parts,
                                    (limits->sequences + parts - 1) / parts};
        if (!interrupted())
            recheck(keeper, past, &share);
    }
    return history_save_findings(keeper->corpus, keeper->history, error);
}

/* A known finding is recorded only if the history has it already, so that its fix is still
 * reported. */
static void record(HistoryKeeper *keeper, const Finding *finding)
{
    const Target *target = keeper->campaign->prepared->target;
    PastFinding *past = past_of(keeper->history, &finding->failure);
    if (!past && !summary_fails_on(keeper->campaign->summary, finding))
        return;
    past = past ? past : history_add(keeper->history);
    past_finding_see(past, keeper->date);
    if (past->sequence && finding->reproduced == 0)
        return;
    g_clear_pointer(&past->sequence, sequence_free);
    g_clear_pointer(&past->facts, facts_free);
    past->sequence = sequence_copy(finding->shrunk);
    past->sanitized = target->binary.sanitized;
    past->facts = g_new(Facts, 1);
    *past->facts = (Facts){.signature = g_strdup(finding->failure.signature),
                           .reproduced = finding->reproduced,
                           .attempts = finding->attempts,
                           .needs = target_needs(target, finding->shrunk, &finding->failure.stack)};
}

bool history_keeper_record(HistoryKeeper *keeper, GError **error)
{
    const GPtrArray *findings = keeper->campaign->summary->findings;
    if (keeper->recorded >= findings->len)
        return true;
    while (keeper->recorded < findings->len)
        record(keeper, findings->pdata[keeper->recorded++]);
    return history_save_findings(keeper->corpus, keeper->history, error);
}

bool history_keeper_close(HistoryKeeper *keeper, PastCampaign past, GError **error)
{
    Summary *summary = keeper->campaign->summary;
    past.date = g_strdup(keeper->date);
    past.covered = keeper->campaign->covered - keeper->covered_before;
    g_array_append_val(keeper->history->campaigns, past);
    const bool saved =
        history_keeper_record(keeper, error) && history_save_campaign(keeper->corpus, &past, error);
    if (summary->history)
        history_join(summary->history, keeper->history);
    else
        summary->history = g_steal_pointer(&keeper->history);
    return saved;
}
