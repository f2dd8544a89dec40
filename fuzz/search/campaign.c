/* Keeps a command's books. */
#include "fuzz/search/campaign.h"

#include "model/cost.h"
#include "model/error.h"
#include "prober/config/values.h"

#include <signal.h>
#include <string.h>

enum {
    STATUS_MS = 100,
    /* A job's own processes, and the least that is left for its sandbox's files. */
    JOB_MEMORY = 16 << 20,
    LEAST_FILE_BYTES = 48 << 20,
    UNJUDGED_NOTES = 3,
};
enum { REACH_ROUTES, REACH_LISTENERS, REACH_UPSTREAMS };

static volatile sig_atomic_t interruptions;

static void on_interrupt(int number)
{
    if (interruptions++ >= 2) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

void interrupts_catch(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupted(void)
{
    return interruptions > 0;
}

void campaign_note(Campaign *campaign, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_distinct(campaign->summary->notes, line, G_MAXUINT);
}

static void list_reaches(Campaign *campaign)
{
    const Target *target = campaign->prepared->target;
    Summary *summary = campaign->summary;
    const GPtrArray *listeners = target->listeners;
    for (gsize kind = 0; kind < G_N_ELEMENTS(campaign->reaches); kind++)
        campaign->reaches[kind] = g_ptr_array_new();
    GPtrArray *reaches = campaign->reaches[REACH_ROUTES];
    for (guint index = 0; index < surface_route_count(target->surface); index++) {
        const Route *route = surface_route(target->surface, index);
        const Config *config = target_config(target, route->conf);
        /* A hint's requests count for its location, where that has a route of its own. */
        const int owner = route->hinted ? config_route(target, config, route->request) : -1;
        g_ptr_array_add(reaches, owner >= 0 && (guint)owner < index
                                     ? g_ptr_array_index(reaches, (guint)owner)
                                     : reach_add(summary->locations, route->name));
    }
    for (guint index = 0; index < listeners->len; index++) {
        const Listener *listener = g_ptr_array_index(listeners, index);
        Reach *reach = reach_add(summary->listeners, listener->name);
        reach->obstacle = !listener->protocols ? g_strdup(listener->obstacle) : NULL;
        g_ptr_array_add(campaign->reaches[REACH_LISTENERS], reach);
    }
    for (guint index = 0; index < target->upstreams->len; index++) {
        const Upstream *upstream = target->upstreams->pdata[index];
        Reach *reach = reach_add(summary->upstreams, upstream->name);
        reach->obstacle = g_strdup(upstream->obstacle);
        g_ptr_array_add(campaign->reaches[REACH_UPSTREAMS], reach);
    }
}

static Reach *find_reach(const GPtrArray *reaches, const char *name)
{
    for (guint index = 0; index < reaches->len; index++) {
        if (g_str_equal(((const Reach *)reaches->pdata[index])->name, name))
            return reaches->pdata[index];
    }
    return NULL;
}

static void list_helpers(Campaign *campaign)
{
    const GPtrArray *helpers = campaign->prepared->target->options->helpers;
    for (guint index = 0; index < helpers->len; index++) {
        const char *name = ((const Helper *)helpers->pdata[index])->listen;
        if (!find_reach(campaign->summary->upstreams, name))
            reach_add(campaign->summary->upstreams, name)->obstacle =
                g_strdup("nginx never connected to this helper");
    }
}

static const char *config_label(const Target *target)
{
    return target->embedded ? "the embedded config" : target->options->conf;
}

/* The caller frees it. */
static char *unchecked_invariant(const Target *target, guint index)
{
    const Invariant *invariant = target->options->invariants->pdata[index];
    return g_strdup_printf("the invariant \"%s\" was never checked with %s", invariant->name,
                           config_label(target));
}

/* The caller frees it. */
static char *unmeasured_baseline(const Target *target)
{
    return g_strdup_printf("no trace measured every budget of the syscall baseline %s",
                           target->options->syscalls);
}

/* An invariant, or a search's baseline, counts as unjudged until some run has judged it. */
static void list_unjudged(Campaign *campaign)
{
    const Target *target = campaign->prepared->target;
    if (target->listeners->len == 0)
        summary_unjudged(campaign->summary, "%s has no listener, so no request could be made",
                         config_label(target));
    const char *signature = campaign->options.signature;
    g_autofree char *name = signature ? g_strndup(signature, strcspn(signature, ":")) : NULL;
    const OracleId sought = name ? oracle_by_name(name) : ORACLE_COUNT;
    if (sought != ORACLE_COUNT && campaign->prepared->unavailable[sought])
        summary_unjudged(campaign->summary, "--signature asks for %s, which cannot judge here: %s",
                         name, campaign->prepared->unavailable[sought]);
    for (guint index = 0; index < target->options->invariants->len; index++) {
        g_autofree char *reason = unchecked_invariant(target, index);
        summary_unjudged(campaign->summary, "%s", reason);
    }
    if (campaign->prepared->searches && target->options->syscalls &&
        (target->surface->kinds & KIND_BIT(STEP_TRACE))) {
        g_autofree char *reason = unmeasured_baseline(target);
        summary_unjudged(campaign->summary, "%s", reason);
    }
}

static void describe(Campaign *campaign)
{
    const PreparedTarget *prepared = campaign->prepared;
    const Target *target = prepared->target;
    Summary *summary = campaign->summary;
    const bool first = !summary->nginx;
    if (first) {
        summary->nginx = g_strdup(target->binary.version);
        summary->target = g_strdup_printf("%s with %s", target->binary.path, config_label(target));
    }
    /* With several targets, an oracle is unavailable only if it is so for all. */
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++) {
        if (first)
            summary->unavailable[oracle] = g_strdup(prepared->unavailable[oracle]);
        else if (!prepared->unavailable[oracle])
            g_clear_pointer(&summary->unavailable[oracle], g_free);
    }
    summary->strict |= target->options->strict;
    summary->seed = campaign->options.seed;
    summary->jobs = MAX(summary->jobs, pool_size(campaign->pool));
    lines_add_all(summary->stand_ins, target->stand_ins);
    lines_add_all(summary->sandbox, sandbox_plan_notes(target->plan));
    lines_add_all(summary->notes, target->warnings);
    lines_add_all(summary->notes, prepared->notes);
    if (reading_factor(target->surface) > 1 && prepared->searches)
        campaign_note(campaign,
                      "nginx takes %" G_GINT64_FORMAT " ms to read this config, so "
                      "sequences are longer and reload less often",
                      prepared->calibration->reading_ms);
    for (guint index = 0; index < target->warnings->len; index++)
        campaign->options.say("warning: %s",
                              (const char *)g_ptr_array_index(target->warnings, index));
    if (prepared->study && prepared->study->unmarked > 0)
        campaign_note(campaign, "%u of the modules' functions are not counted: the limit is %d",
                      prepared->study->unmarked, AGENT_MARKS);
    list_reaches(campaign);
    list_helpers(campaign);
    list_unjudged(campaign);
}

static guint affordable_jobs(Campaign *campaign, GError **error)
{
    const CampaignOptions *options = &campaign->options;
    const guint64 each = campaign->prepared->target->memory_bytes + JOB_MEMORY + LEAST_FILE_BYTES;
    const guint jobs = (guint)MIN(options->jobs, options->max_memory / each);
    g_autofree char *needed = g_format_size_full(each, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *allowed = g_format_size_full(options->max_memory, G_FORMAT_SIZE_IEC_UNITS);
    if (jobs == 0)
        fail(error, ERROR_INPUT,
             "one job with this config may need %s, and --max-memory allows %s; raise it, or lower "
             "--workers",
             needed, allowed);
    else
        sandbox_plan_limit_files(campaign->prepared->target->plan,
                                 options->max_memory / jobs - each + LEAST_FILE_BYTES);
    return jobs;
}

Campaign *campaign_new(const CampaignOptions *options, const TargetOptions *target,
                       Summary *summary, gint64 started_at, GError **error)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(Campaign) campaign = g_new0(Campaign, 1);
    *campaign = (Campaign){*options,
                           summary,
                           .started_at = started_at,
                           .search_end = NO_DEADLINE,
                           .triage_deadline = NO_DEADLINE,
                           .seconds_left = -1};
    campaign->dismissals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    campaign->postponed = g_ptr_array_new();
    campaign->avoid = g_ptr_array_new_with_free_func(g_free);
    campaign->prepared = prepared_target_new(target, options->kinds, error);
    /* Once so that the first boot is bounded, and again when it has shown the zones. */
    if (!campaign->prepared || affordable_jobs(campaign, error) == 0 ||
        !prepared_target_calibrate(campaign->prepared, error))
        return NULL;
    const guint jobs = affordable_jobs(campaign, error);
    if (jobs == 0)
        return NULL;
    if (jobs < options->jobs)
        campaign_note(campaign, "%u job%s in place of %u, as --max-memory allows no more", jobs,
                      jobs == 1 ? " runs" : "s run", options->jobs);
    campaign->prepared->searches = options->purpose == PURPOSE_SEARCH;
    if (campaign->prepared->searches)
        campaign->prepared->study = module_study_new(campaign->prepared->target);
    campaign->pool = pool_new(jobs);
    interrupts_catch();
    describe(campaign);
    summary->spent[SPENT_PREPARING] += seconds_since(start);
    return g_steal_pointer(&campaign);
}

void campaign_free(Campaign *campaign)
{
    g_clear_pointer(&campaign->pool, pool_free);
    g_clear_pointer(&campaign->prepared, prepared_target_free);
    g_queue_clear_full(&campaign->untriaged, (GDestroyNotify)finding_free);
    g_hash_table_unref(campaign->dismissals);
    g_ptr_array_unref(campaign->avoid);
    g_ptr_array_unref(campaign->postponed);
    for (gsize kind = 0; kind < G_N_ELEMENTS(campaign->reaches); kind++)
        g_clear_pointer(&campaign->reaches[kind], g_ptr_array_unref);
    g_free(campaign);
}

void campaign_show_progress(Campaign *campaign, const char *activity)
{
    campaign->summary->seconds = seconds_since(campaign->started_at);
    if (campaign->options.show_progress)
        campaign->options.show_progress(campaign->summary, campaign->seconds_left, activity);
}

void campaign_wait(Campaign *campaign, const char *activity)
{
    campaign_show_progress(campaign, activity);
    pool_collect(campaign->pool, STATUS_MS);
}

const RunResult *campaign_run(Campaign *campaign, Order order, const Sequence *sequence,
                              const char *activity)
{
    order.prepared = campaign->prepared;
    pool_submit_to(campaign->pool, 0, &order, sequence);
    while (!pool_is_idle(campaign->pool, 0) && !interrupted())
        campaign_wait(campaign, activity);
    if (pool_is_idle(campaign->pool, 0))
        return pool_result(campaign->pool, 0);
    pool_abandon(campaign->pool);
    return NULL;
}

static void add_counted(const GPtrArray *reaches, const Counted *counted)
{
    for (guint index = 0; index < MIN(counted->length, reaches->len); index++)
        ((Reach *)reaches->pdata[index])->count += counted->counts[index];
}

static void add_replies(Campaign *campaign, const RunResult *result)
{
    const GPtrArray *listeners = campaign->reaches[REACH_LISTENERS];
    const GPtrArray *routes = campaign->reaches[REACH_ROUTES];
    for (guint index = 0; index < result->reply_kinds; index++) {
        const ReplyCount *seen = &result->replies[index];
        if (seen->listener < listeners->len)
            reach_add_status(listeners->pdata[seen->listener], seen->status, seen->count, NULL);
        if ((guint)seen->route < routes->len)
            reach_add_status(routes->pdata[seen->route], seen->status, seen->count, seen->remark);
    }
}

static void note_limits(Campaign *campaign, LimitSet limits)
{
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limits & LIMIT_BIT(limit) && limit_row(limit)->effect == LIMIT_NOTED)
            campaign_note(campaign, "%s", limit_row(limit)->message);
    }
}

/* Takes the reason. */
static void withdraw_unjudged(Summary *summary, char *reason)
{
    guint index = 0;
    if (g_ptr_array_find_with_equal_func(summary->unjudged, reason, g_str_equal, &index))
        g_ptr_array_remove_index(summary->unjudged, index);
    g_free(reason);
}

/* A replay gives each file its own reasons. */
static void add_unjudged(Campaign *campaign, const RunResult *result)
{
    const Target *target = campaign->prepared->target;
    Summary *summary = campaign->summary;
    for (guint entry = 0; entry < result->invariants.length && summary->unjudged->len; entry++) {
        if (result->invariants.counts[entry] > 0)
            withdraw_unjudged(summary, unchecked_invariant(target, entry));
    }
    const Tally *traces = &result->tallies[ORACLE_SYSCALLS];
    if (target->options->syscalls && traces->passed + traces->failed > 0)
        withdraw_unjudged(summary, unmeasured_baseline(target));
    g_auto(GStrv) reasons = g_strsplit(summary->files->len ? "" : result->unjudged, "\n", -1);
    for (GStrv reason = reasons; *reason && **reason; reason++)
        summary_unjudged(summary, "%s", *reason);
}

void campaign_cover(Campaign *campaign, guint64 features)
{
    campaign->covered += features;
    const CoveragePoint point = {seconds_since(campaign->started_at), campaign->covered};
    if (features > 0)
        g_array_append_val(campaign->summary->coverage, point);
}

static void add_transitions(Campaign *campaign, const RunResult *result)
{
    guint fresh = 0;
    for (guint index = 0; index < TRANSITIONS; index++) {
        fresh += result->transitions[index] && !campaign->transitions[index];
        campaign->transitions[index] |= result->transitions[index];
    }
    campaign_cover(campaign, fresh);
}

static void add_dials(Campaign *campaign, const Dials *dials)
{
    static const char *const causes[] = {
        [DIAL_UNHEARD] = "nothing listens there",
        [DIAL_MISUNDERSTOOD] = "no built-in upstream knows its protocol",
    };
    Summary *summary = campaign->summary;
    for (const Dial *dial = dials->each; dial < dials->each + dials->length; dial++) {
        if (dial->outcome == DIAL_HELPED) {
            Reach *reach = find_reach(summary->upstreams, dial->address);
            if (reach)
                reach->count += dial->count;
            continue;
        }
        g_autofree char *line = g_strdup_printf(
            "backend %s went unanswered: %s; name a real server under \"helpers\" in a target file",
            dial->address, causes[dial->outcome]);
        add_distinct(summary->unanswered, line, DIAL_LIMIT + 1);
    }
    if (summary->unanswered->len > DIAL_LIMIT) {
        g_ptr_array_set_size(summary->unanswered, DIAL_LIMIT);
        note_limits(campaign, LIMIT_BIT(LIMIT_DIALS));
    }
}

bool campaign_absorb(Campaign *campaign, const Sequence *sequence, const RunResult *result)
{
    Summary *summary = campaign->summary;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        summary->steps[kind] += result->steps[kind];
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++) {
        summary->oracles[oracle].passed += result->tallies[oracle].passed;
        summary->oracles[oracle].failed += result->tallies[oracle].failed;
        summary->oracles[oracle].inconclusive += result->tallies[oracle].inconclusive;
    }
    for (Spent spent = 0; spent < SPENT_COUNT; spent++)
        summary->spent[spent] += result->spent[spent];
    add_counted(campaign->reaches[REACH_ROUTES], &result->routes);
    add_counted(campaign->reaches[REACH_LISTENERS], &result->listeners);
    add_counted(campaign->reaches[REACH_UPSTREAMS], &result->upstreams);
    add_dials(campaign, &result->dials);
    add_replies(campaign, result);
    add_unjudged(campaign, result);
    note_limits(campaign, result->limits);
    add_transitions(campaign, result);
    campaign_queue_all(campaign, sequence, result);

    const bool judged = !result->error[0] || result->failure_count > 0;
    summary->sequences += judged;
    if (!judged && campaign->unjudged++ < UNJUDGED_NOTES)
        campaign_note(campaign, "a sequence could not be judged: %s", result->error);
    return judged;
}

bool campaign_is_cut_short(const Campaign *campaign)
{
    const char *signature = campaign->options.signature;
    return interrupted() ||
           (signature && !strchr(signature, '*') && campaign->summary->findings->len > 0) ||
           (campaign->options.fail_fast && summary_status(campaign->summary) == EXIT_FINDING);
}
