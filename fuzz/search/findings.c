/* A failure's way through a campaign: queued, triaged on the jobs, and then saved or dismissed. */
#include "fuzz/search/campaign.h"

#include "fuzz/exec/aside.h"
#include "fuzz/exec/fault_injection.h"
#include "fuzz/search/triage_budget.h"
#include "model/cost.h"
#include "model/facts.h"
#include "model/signature.h"
#include "oracles/table.h"

enum {
    DISMISSAL_LIMIT = 3,
    /* One bug in a filter shows at every location. */
    SAME_KIND_LIMIT = 6,
    SAME_PLACE_LIMIT = 3,
};

Finding *campaign_finding(const Campaign *campaign, const Sequence *sequence,
                          const Failure *failure)
{
    Finding *finding = finding_new(failure);
    finding->original = sequence_copy(sequence);
    finding->shrunk = sequence_copy(sequence);
    finding->found_after_seconds = seconds_since(campaign->started_at);
    finding->target_file = target_options_print(campaign->prepared->target->options);
    known_list_label(campaign->prepared->known, finding);
    finding->provoked = finding->known && campaign->options.purpose == PURPOSE_SEARCH &&
                        !campaign->options.signature &&
                        known_list_match(campaign->prepared->known, failure)->provoked;
    return finding;
}

static guint dismissals_of(const Campaign *campaign, const Failure *failure)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(campaign->dismissals, failure->signature));
}

/* The findings that are saved, and then those that wait for triage. */
static GPtrArray *all_findings(const Campaign *campaign)
{
    GPtrArray *all = g_ptr_array_new();
    g_ptr_array_extend(all, campaign->summary->findings, NULL, NULL);
    for (const GList *link = campaign->untriaged.head; link; link = link->next)
        g_ptr_array_add(all, link->data);
    return all;
}

/* A known finding takes in only known failures, so that it hides nothing new. */
static Finding *with_same_cause(const GPtrArray *findings, const Finding *fresh)
{
    for (guint index = 0; index < findings->len; index++) {
        Finding *finding = findings->pdata[index];
        if (finding->known == fresh->known &&
            g_str_equal(failure_cause(&finding->failure), failure_cause(&fresh->failure)))
            return finding;
    }
    return NULL;
}

/* Whether the findings so far are likely to stand for it: it is named by its location or event, and
 * they differ from it in nothing else. */
static bool is_more_of_the_same(const GPtrArray *findings, const Finding *fresh)
{
    const Failure *failure = &fresh->failure;
    guint same_kind = 0;
    guint same_place = 0;
    for (guint index = 0; index < findings->len; index++) {
        const Finding *finding = findings->pdata[index];
        for (guint sign = 0; finding->known == fresh->known && sign <= finding->related->len;
             sign++) {
            const Finding *other = sign == 0 ? finding : finding->related->pdata[sign - 1];
            const bool alike = other->failure.oracle == failure->oracle &&
                               g_str_equal(other->failure.reason, failure->reason);
            same_kind += alike;
            same_place += alike && g_str_equal(other->failure.place, failure->place);
        }
    }
    return (failure->nature == NATURE_DIFFERENCE && same_kind >= SAME_KIND_LIMIT) ||
           (failure->stack.depth == 0 && same_place >= SAME_PLACE_LIMIT) ||
           (same_place > 0 && g_str_equal(failure->where, NO_LOCATION));
}

bool campaign_seeks(const Campaign *campaign, const Failure *failure)
{
    return !campaign->options.signature || failure_matches(failure, campaign->options.signature);
}

/* It is never queued again. */
static void leave_out(Campaign *campaign, const Failure *failure)
{
    g_hash_table_insert(campaign->dismissals, g_strdup(failure->signature),
                        GUINT_TO_POINTER(DISMISSAL_LIMIT));
    prepared_target_settle(campaign->prepared, failure->signature);
    campaign_note(campaign, "%s showed too, and --signature leaves it out", failure->signature);
}

bool campaign_queue(Campaign *campaign, const Sequence *sequence, const Failure *failure)
{
    if (summary_finding(campaign->summary, failure->signature) ||
        dismissals_of(campaign, failure) >= DISMISSAL_LIMIT)
        return false;
    /* A search shrinks another bug that ends sequences all the same, to steer round its steps. */
    if (!campaign_seeks(campaign, failure) && (campaign->options.purpose != PURPOSE_SEARCH ||
                                               !nature_row(failure->nature)->ends_sequence)) {
        leave_out(campaign, failure);
        return false;
    }
    g_autoptr(GPtrArray) findings = all_findings(campaign);
    for (guint index = 0; index < findings->len; index++) {
        if (finding_covers(findings->pdata[index], failure->signature))
            return false;
    }
    g_autoptr(Finding) fresh = campaign_finding(campaign, sequence, failure);
    Finding *cause = campaign->options.signature ? NULL : with_same_cause(findings, fresh);
    if (cause) {
        g_ptr_array_add(cause->related, g_steal_pointer(&fresh));
        if (g_ptr_array_find(campaign->summary->findings, cause, NULL))
            prepared_target_settle(campaign->prepared, failure->signature);
        return false;
    }
    if (campaign->options.purpose != PURPOSE_REPLAY && is_more_of_the_same(findings, fresh)) {
        campaign_note(campaign, "%s shows too, and is likely one of the bugs above",
                      failure->signature);
        prepared_target_settle(campaign->prepared, failure->signature);
        return false;
    }
    /* Triage may take minutes, and the command may be killed meanwhile. If the disk is full,
     * the save after triage says so. */
    Finding *finding = g_steal_pointer(&fresh);
    finding->unconfirmed = true;
    if (campaign->options.purpose != PURPOSE_SHRINK && campaign_seeks(campaign, failure))
        campaign->options.save(campaign, finding, NULL);
    /* Crashes go first, but for the finding at the head, which triage may be at. */
    g_queue_push_nth(&campaign->untriaged, finding, failure->nature == NATURE_CRASH ? 1 : -1);
    return true;
}

static bool queue_one(Campaign *campaign, const Sequence *tried, const RunResult *result,
                      guint index)
{
    Failure failure = result->failures[index];
    g_autoptr(Sequence) sequence = failure_sequence(result, &failure, tried);
    return campaign_queue(campaign, sequence, &failure);
}

/* The warm-up comes second, so that a failure which both show keeps the steps that were asked for.
 */
void campaign_queue_all(Campaign *campaign, const Sequence *sequence, const RunResult *result)
{
    g_autoptr(Sequence) named =
        result->failure_count ? sequence_name_allocations(sequence, result) : NULL;
    for (guint index = 0; index < result->failure_count; index++)
        queue_one(campaign, named, result, index);
    const RunResult *warm_up = &campaign->prepared->calibration->warm_up;
    for (; campaign->warm_up_taken < warm_up->failure_count; campaign->warm_up_taken++) {
        g_autoptr(Sequence) none = sequence_new();
        campaign->summary->oracles[warm_up->failures[campaign->warm_up_taken].oracle].failed +=
            queue_one(campaign, none, warm_up, campaign->warm_up_taken);
    }
}

typedef struct {
    Triage *triage;
    Summary *summary;
    guint awaited; /* trials of its batch */
} RunningTriage;

static void report_to_triage(const Finished *finished, gpointer data)
{
    RunningTriage *running = data;
    running->awaited--;
    running->summary->spent[SPENT_SHRINKING] += finished->seconds;
    triage_report(running->triage, finished->ticket, finished->result);
}

/* An interruption brings on every deadline. */
static gint64 triage_time(void)
{
    return interrupted() ? NO_DEADLINE : g_get_monotonic_time();
}

/* Returns whether triage has to share its time with a search. The first finding that fails the run
 * is always worked out in full. */
static bool measure_load(const Campaign *campaign, TriageLoad *load)
{
    if (campaign->seconds_left < 0 || campaign->options.purpose != PURPOSE_SEARCH ||
        summary_status(campaign->summary) != EXIT_FINDING)
        return false;
    const double to_deadline = MAX(-seconds_since(campaign->triage_deadline), 0);
    const double searching = CLAMP(-seconds_since(campaign->search_end), 0, to_deadline);
    const Finding *next = campaign->untriaged.head ? campaign->untriaged.head->data : NULL;
    *load = (TriageLoad){seconds_since(campaign->search_start),
                         campaign->triaging,
                         searching,
                         to_deadline - searching,
                         campaign->untriaged.length,
                         next ? sequence_length(next->shrunk) : 0};
    return true;
}

static TriageSettings settings_for_next(const Campaign *campaign)
{
    const PreparedTarget *prepared = campaign->prepared;
    const Purpose purpose = campaign->options.purpose;
    TriageLoad load;
    const bool shares = measure_load(campaign, &load);
    const bool slow_to_boot =
        purpose == PURPOSE_SEARCH && reading_factor(prepared->target->surface) > 1;
    return (TriageSettings){
        .purpose = purpose,
        .deadline = campaign->triage_deadline,
        .costly_runs = slow_to_boot || (shares && triage_is_brief(&load)),
        .allowance = shares ? MAX((gint64)(triage_allowance(&load) * G_USEC_PER_SEC), 1) : 0,
        .real_timing = prepared->real_timing,
        .strict = campaign->summary->strict};
}

const char *campaign_confirm(Campaign *campaign, Finding *finding)
{
    const PreparedTarget *prepared = campaign->prepared;
    Pool *pool = campaign->pool;
    const TriageSettings settings = settings_for_next(campaign);
    g_autoptr(Triage) triage = triage_new(finding, &settings);
    RunningTriage running = {triage, campaign->summary, 0};
    for (const TriageBatch *batch;
         (batch = triage_propose(triage, pool_size(pool) - pool_busy(pool), triage_time()));) {
        Order order = {prepared, batch->trial, .done = report_to_triage, .data = &running};
        for (; order.ticket < batch->sequences->len; order.ticket++, running.awaited++)
            pool_submit(pool, &order, g_ptr_array_index(batch->sequences, order.ticket));
        while (running.awaited > 0 && triage_time() < settings.deadline)
            campaign_wait(campaign, batch->activity);
        if (running.awaited > 0)
            pool_abandon(pool);
    }
    /* A replay runs no sequence but those that it was given, and has judged each in full. */
    const GPtrArray *others = triage_others(triage);
    for (guint index = 0; index < others->len && settings.purpose != PURPOSE_REPLAY; index++) {
        const Finding *other = g_ptr_array_index(others, index);
        campaign->summary->oracles[other->failure.oracle].failed +=
            campaign_queue(campaign, other->original, &other->failure);
    }
    return triage_doubt(triage);
}

static void dismiss(Campaign *campaign, const Failure *failure, const char *why)
{
    g_hash_table_insert(campaign->dismissals, g_strdup(failure->signature),
                        GUINT_TO_POINTER(dismissals_of(campaign, failure) + 1));
    Tally *tally = &campaign->summary->oracles[failure->oracle];
    tally->failed -= tally->failed > 0;
    tally->inconclusive++;
    campaign_note(campaign, "%s showed once and is not reported, as %s: %s", failure->signature,
                  why, failure->message);
}

static void avoid_steps(Campaign *campaign, const Finding *finding)
{
    GString *steps = g_string_new(NULL);
    for (guint index = 0; index < sequence_length(finding->shrunk); index++) {
        g_autofree char *line = step_print(sequence_step(finding->shrunk, index));
        g_string_append_printf(steps, "%s\n", line);
    }
    g_ptr_array_add(campaign->avoid, g_string_free(steps, false));
}

bool campaign_accept(Campaign *campaign, Finding *finding, GError **error)
{
    const Failure *failure = &finding->failure;
    g_ptr_array_add(campaign->summary->findings, finding);
    prepared_target_settle(campaign->prepared, failure->signature);
    for (guint index = 0; index < finding->related->len; index++)
        prepared_target_settle(
            campaign->prepared,
            ((const Finding *)finding->related->pdata[index])->failure.signature);
    if (nature_row(failure->nature)->ends_sequence)
        avoid_steps(campaign, finding);
    if (finding->cut_short && summary_fails_on(campaign->summary, finding))
        campaign_note(campaign,
                      "there was no time to shrink %s fully; `ngxfuzz shrink` on its "
                      "shrunk.seq goes on from there",
                      failure->signature);
    finding->unconfirmed = false;
    campaign->options.say("%s %s after %.1f s: %s", finding->known ? "known" : "found",
                          failure->signature, finding->found_after_seconds, failure->message);
    TriageLoad load;
    if (measure_load(campaign, &load))
        g_ptr_array_add(campaign->postponed, finding);
    else
        campaign_shrink_config(campaign, finding);
    return campaign->options.save(campaign, finding, error);
}

/* Whether the time ended before triage could tell a fault from chance. */
static bool is_undecided(const Campaign *campaign, const Finding *finding)
{
    return triage_time() >= campaign->triage_deadline && finding->reproduced == 0 &&
           !finding->known && !finding->recurred && !failure_is_own_proof(&finding->failure) &&
           (finding->attempts > 0 || nature_row(finding->failure.nature)->by_chance);
}

/* It stays in the queue meanwhile, so that a trial that ends now does not add it again. */
static bool triage_next(Campaign *campaign, GError **error)
{
    Finding *finding = g_queue_peek_head(&campaign->untriaged);
    const bool sought = campaign_seeks(campaign, &finding->failure);
    finding->known |= !sought; /* which keeps its triage short */
    prepared_target_unsettle(campaign->prepared, finding->failure.signature);
    const char *doubt = campaign_confirm(campaign, finding);
    g_queue_pop_head(&campaign->untriaged);
    if (!sought) {
        avoid_steps(campaign, finding);
        leave_out(campaign, &finding->failure);
    } else if (doubt && !finding->recurred) {
        dismiss(campaign, &finding->failure, doubt);
        campaign->options.withdraw(campaign->options.out, finding);
        /* What was put down to it may stand by itself. */
        for (guint index = 0; index < finding->related->len; index++) {
            const Finding *other = finding->related->pdata[index];
            campaign_queue(campaign, other->original, &other->failure);
        }
    } else if (is_undecided(campaign, finding)) {
        summary_unjudged(campaign->summary,
                         "%s showed once, and the run ended before that was confirmed; replay %s",
                         finding->failure.signature,
                         finding->folder ? finding->folder : "its earlier finding");
    } else {
        return campaign_accept(campaign, finding, error);
    }
    finding_free(finding);
    return true;
}

static bool complete_postponed(Campaign *campaign, GError **error)
{
    Finding *finding = g_ptr_array_remove_index(campaign->postponed, 0);
    campaign_shrink_config(campaign, finding);
    return campaign->options.save(campaign, finding, error);
}

/* With `patient`, it leaves what is not due. */
static bool work_off(Campaign *campaign, bool patient, GError **error)
{
    bool saved = true;
    for (;;) {
        const gint64 start = g_get_monotonic_time();
        TriageLoad load;
        if (patient && !campaign_is_cut_short(campaign) && measure_load(campaign, &load) &&
            !triage_is_due(&load))
            return saved;
        if (campaign->untriaged.length > 0)
            saved &= triage_next(campaign, saved ? error : NULL);
        else if (campaign->postponed->len > 0)
            saved &= complete_postponed(campaign, saved ? error : NULL);
        else
            return saved;
        campaign->triaging += seconds_since(start);
    }
}

bool campaign_triage(Campaign *campaign, GError **error)
{
    return work_off(campaign, false, error);
}

bool campaign_triage_due(Campaign *campaign, GError **error)
{
    const bool saved = work_off(campaign, true, error);
    /* While they wait, the jobs take them as found, and spend no time on proving them again. */
    for (const GList *link = campaign->untriaged.head; link; link = link->next)
        prepared_target_settle(campaign->prepared,
                               ((const Finding *)link->data)->failure.signature);
    return saved;
}
