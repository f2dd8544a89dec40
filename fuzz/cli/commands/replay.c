/* ngxfuzz replay: runs saved sequences, target by target and in parallel. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/results.h"
#include "fuzz/search/replay_plan.h"
#include "model/signature.h"
#include "prober/target/needs.h"

typedef struct {
    const Options *options;
    Summary *summary;
    gint64 started_at;
    const GPtrArray *inputs; /* in the order of the summary's files */
    ReplayPlan **plans;      /* likewise; NULL but for the files of the target at hand */
    Campaign *campaign;      /* of that target */
    GQueue ready;            /* the indices of the files that wait for their next run */
    GQueue failed;           /* and of those that wait for triage */
} Replay;

static bool should_stop(const Replay *replay)
{
    const Options *options = replay->options;
    return interrupted() ||
           (options->seconds > 0 && seconds_since(replay->started_at) > options->seconds) ||
           (options->fail_fast && summary_status(replay->summary) == EXIT_FINDING);
}

static void set_note(const Replay *replay, guint index, const char *note)
{
    ReplayedFile *file = g_ptr_array_index(replay->summary->files, index);
    g_free(file->note);
    file->note = g_strdup(note);
    file->judged = note == NULL;
}

static void take_result(const Finished *finished, gpointer data)
{
    Replay *replay = data;
    const RunResult *result = finished->result;
    const Facts *facts = ((const Input *)replay->inputs->pdata[finished->ticket])->facts;
    ReplayedFile *file = g_ptr_array_index(replay->summary->files, finished->ticket);
    file->seconds += finished->seconds;
    campaign_absorb(replay->campaign, finished->sequence, result);
    for (const GList *link = replay->campaign->untriaged.head; link; link = link->next) {
        Finding *finding = link->data;
        finding->recurred |= facts->signature &&
                             failure_matches(&finding->failure, facts->signature) &&
                             !nature_row(finding->failure.nature)->by_chance;
    }
    run_result_list_signatures(result, file->signatures);
    replay_plan_report(replay->plans[finished->ticket], result);
    g_queue_push_tail(replay->campaign->untriaged.length > 0 && result->failure_count > 0
                          ? &replay->failed
                          : &replay->ready,
                      GUINT_TO_POINTER(finished->ticket));
}

/* With --verbose or --pause a job uses the terminal, so the files go one at a time. */
static void replay_alone(const Replay *replay, Order order, const Sequence *sequence)
{
    if (replay->options->verbose)
        progress_say("%s", ((const Input *)replay->inputs->pdata[order.ticket])->path);
    const RunResult *result = campaign_run(replay->campaign, order, sequence, NULL);
    if (!replay->options->pause || !result || result->failure_count == 0)
        return;
    order.trial.pause = true;
    order.trial.pause_at = result->failures[0].step;
    order.done = NULL;
    campaign_run(replay->campaign, order, sequence, NULL);
}

static void run_next(Replay *replay, guint index)
{
    const Options *options = replay->options;
    const Sequence *sequence = replay_plan_next(replay->plans[index], replay->summary);
    const Order order = {replay->campaign->prepared,
                         {TRIAL_REPLAY,
                          .must_reach = !((const Input *)replay->inputs->pdata[index])->generated,
                          .verbose = options->verbose},
                         .done = take_result,
                         .data = replay,
                         .ticket = index};
    if (sequence && (options->verbose || options->pause))
        replay_alone(replay, order, sequence);
    else if (sequence)
        pool_submit(replay->campaign->pool, &order, sequence);
}

/* Files take turns, so that each has had some runs if the time ends. */
static bool run_plans(Replay *replay, GError **error)
{
    Campaign *campaign = replay->campaign;
    Pool *pool = campaign->pool;
    while (!should_stop(replay)) {
        const bool urgent = replay->options->fail_fast && replay->failed.length > 0;
        if (replay->ready.length > 0 && !urgent && pool_busy(pool) < pool_size(pool))
            run_next(replay, GPOINTER_TO_UINT(g_queue_pop_head(&replay->ready)));
        else if (pool_busy(pool) > 0)
            campaign_wait(campaign, NULL);
        else if (replay->failed.length == 0)
            break;
        else if (!campaign_triage(campaign, error))
            return false;
        while (replay->failed.length > 0 && campaign->untriaged.length == 0)
            g_queue_push_tail(&replay->ready, g_queue_pop_head(&replay->failed));
    }
    pool_abandon(pool);
    return campaign_triage(campaign, error);
}

static void close_plans(Replay *replay)
{
    g_queue_clear(&replay->ready);
    g_queue_clear(&replay->failed);
    for (guint index = 0; index < replay->inputs->len; index++) {
        ReplayPlan *plan = g_steal_pointer(&replay->plans[index]);
        if (!plan)
            continue;
        replay_plan_next(plan, replay->summary);
        set_note(replay, index, replay_plan_doubt(plan));
        const GPtrArray *caveats = replay_plan_caveats(plan);
        for (guint line = 0; line < caveats->len; line++)
            campaign_note(replay->campaign, "%s: %s",
                          ((const Input *)replay->inputs->pdata[index])->path,
                          (const char *)caveats->pdata[line]);
        replay_plan_free(plan);
    }
}

/* For a file that cannot be run. That is the user's mistake if it is the only file and records no
 * finding; any other is out of date, and only unjudged. */
static bool is_usage_error(const Replay *replay, const Input *input)
{
    return replay->inputs->len == 1 && !input->facts->signature &&
           g_str_equal(input->path, replay->options->paths[0]);
}

static bool open_plan(Replay *replay, guint index, GError **error)
{
    const Input *input = g_ptr_array_index(replay->inputs, index);
    const PreparedTarget *prepared = replay->campaign->prepared;
    g_autofree char *lack = target_lacks(prepared->target, input->sequence, input->facts);
    g_autoptr(GError) misfit = NULL;
    if (lack ||
        !input_fits(input, replay->campaign, is_usage_error(replay, input) ? error : &misfit)) {
        set_note(replay, index, misfit ? misfit->message : lack);
        return lack || misfit;
    }
    replay->plans[index] = replay_plan_new(input->sequence, input->facts, prepared->catalog,
                                           replay->options->repeat, replay->options->signature);
    g_queue_push_tail(&replay->ready, GUINT_TO_POINTER(index));
    return true;
}

/* Replays the input at `first` and all later ones with the same target. */
static bool replay_group(Replay *replay, guint first, bool *done, GError **error)
{
    const Input *leader = g_ptr_array_index(replay->inputs, first);
    const bool may_be_stale = (leader->target || leader->home) && !is_usage_error(replay, leader);
    g_autoptr(GError) stale = NULL;
    g_autoptr(Campaign) campaign =
        input_campaign(leader, replay->options, PURPOSE_REPLAY, replay->summary, replay->started_at,
                       may_be_stale ? &stale : error);
    if (!campaign && !stale)
        return false;
    replay->campaign = campaign;
    bool ran = true;
    for (guint index = first; ran && index < replay->inputs->len; index++) {
        if (done[index] || !inputs_share_target(replay->inputs->pdata[index], leader))
            continue;
        done[index] = true;
        if (stale)
            set_note(replay, index, stale->message);
        else
            ran = open_plan(replay, index, error);
    }
    ran = ran && (!campaign || run_plans(replay, error));
    close_plans(replay);
    return ran;
}

ExitStatus command_replay(const Options *options, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) inputs = inputs_read_all(options, options->paths, error);
    if (!inputs)
        return EXIT_USAGE;
    g_autoptr(Summary) summary = summary_new("replay");
    g_autofree ReplayPlan **plans = g_new0(ReplayPlan *, inputs->len);
    g_autofree bool *done = g_new0(bool, inputs->len);
    Replay replay = {options, summary, start, inputs, .plans = plans};
    g_autoptr(GError) unreadable = NULL;
    for (guint index = 0; index < inputs->len; index++) {
        Input *input = g_ptr_array_index(inputs, index);
        replayed_file_add(summary->files, input->path);
        done[index] = input->error != NULL;
        set_note(&replay, index,
                 input->error ? input->error->message : "the replay ended before it was run");
        if (input->error && is_usage_error(&replay, input)) {
            g_propagate_error(error, g_steal_pointer(&input->error));
            return EXIT_USAGE;
        }
        if (!unreadable)
            unreadable = g_steal_pointer(&input->error);
    }
    if (inputs->len == 0)
        g_ptr_array_add(summary->notes, g_strdup("there is no *.seq file to replay"));
    interrupts_catch();

    bool ran = results_prepare(options->out, error);
    results_revoke_pass(options->out);
    for (guint index = 0; ran && index < inputs->len && !should_stop(&replay); index++)
        ran = done[index] || replay_group(&replay, index, done, error);
    summary_drop_dismissed(summary, summary->files);
    const ExitStatus status = command_finish(options, ran, summary, start, error);
    if (status != EXIT_UNJUDGED || !unreadable)
        return status;
    g_propagate_error(error, g_steal_pointer(&unreadable));
    return EXIT_USAGE;
}
