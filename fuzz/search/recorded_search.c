/* Takes turns between twisted requests, varied directives, scripts and failing allocations. */
#include "fuzz/search/recorded_search.h"

#include "fuzz/search/setup_entry.h"
#include "model/draw.h"
#include "model/generate.h"
#include "model/modules/variations.h"
#include "model/modules/visits.h"
#include "model/twists.h"
#include "prober/target/edited.h"
#include "prober/target/plans.h"

enum { ROUTE_LIMIT = 8, ROUTES_AT_ONCE = 3, VARIATIONS = 8, EARLY_SCRIPTS = 64 };

struct RecordedSearch {
    Campaign *campaign;
    Surface *surface;           /* whose routes are the seeds' requests */
    const ModuleFacts *subject; /* the module that the suite tests, or NULL */
    GPtrArray *directives;      /* its own, in the config */
    Random random;
    guint turn;
    guint twisted; /* routes */
    guint script;
    guint allocations; /* sequences that have failed some */
};

/* The share of the module's directives that this config or an earlier one of the suite has. */
static double share_used(const ModuleFacts *module, const ConfigTree *tree, const Summary *summary)
{
    const GPtrArray *missed = NULL;
    for (guint index = 0; index < summary->modules->len; index++) {
        const ModuleSummary *earlier = summary->modules->pdata[index];
        if (g_str_equal(earlier->name, module->name))
            missed = earlier->directives.missed;
    }
    guint used = 0;
    for (guint index = 0; index < module->commands->len; index++) {
        const char *name = ((const ModuleCommand *)module->commands->pdata[index])->name;
        used += config_named(tree, name)->len > 0 ||
                (missed &&
                 !g_ptr_array_find_with_equal_func((GPtrArray *)missed, name, g_str_equal, NULL));
    }
    return (double)used / MAX(module->commands->len, 1);
}

/* A suite uses most directives of its own module, and a few of those that only serve it. */
static void choose_subject(RecordedSearch *search)
{
    const PreparedTarget *prepared = search->campaign->prepared;
    const KindSet needed = KIND_BIT(STEP_EDIT) | KIND_BIT(STEP_HUP);
    if (!prepared->study || (search->surface->kinds & needed) != needed ||
        sandbox_plan_is_on_host(prepared->target->plan))
        return;
    const ConfigTree *tree = target_editable_tree(prepared->target);
    double most = 0;
    for (guint index = 0; index < prepared->study->facts->len; index++) {
        const ModuleFacts *module = prepared->study->facts->pdata[index];
        const double share = share_used(module, tree, search->campaign->summary);
        search->subject = share > most ? module : search->subject;
        most = MAX(most, share);
    }
    search->directives = search->subject ? module_directives(search->subject, tree) : NULL;
}

RecordedSearch *recorded_search_new(Campaign *campaign, const GPtrArray *seeds)
{
    g_autoptr(Surface) surface =
        surface_of_requests(campaign->prepared->target, seeds, ROUTE_LIMIT);
    if (surface->routes->len == 0 || !(surface->kinds & KIND_BIT(STEP_REQUEST)))
        return NULL;
    RecordedSearch *search = g_new(RecordedSearch, 1);
    /* Each test has time for a few sequences, so they must not be the same few for all. */
    *search = (RecordedSearch){
        campaign, g_steal_pointer(&surface),
        .random = random_new(campaign->options.seed + campaign->summary->sequences)};
    search->script = random_below(&search->random, EARLY_SCRIPTS);
    choose_subject(search);
    return search;
}

void recorded_search_free(RecordedSearch *search)
{
    surface_free(search->surface);
    g_clear_pointer(&search->directives, g_ptr_array_unref);
    g_free(search);
}

/* Each of these returns NULL to leave the turn to the other searches. */

static Sequence *next_other(RecordedSearch *search G_GNUC_UNUSED)
{
    return NULL;
}

static Sequence *next_script(RecordedSearch *search)
{
    Sequence *sequence = generate_scripted(search->surface, search->script++);
    if (!sequence)
        search->script = 0;
    return sequence;
}

static Sequence *next_twists(RecordedSearch *search)
{
    const GPtrArray *routes = search->surface->routes;
    g_autoptr(Sequence) sequence = sequence_new();
    for (guint left = ROUTES_AT_ONCE; left > 0 && search->twisted < routes->len; left--) {
        const Route *route = routes->pdata[search->twisted++];
        if (route_has_status(route))
            twists_append(sequence, route->request, search->surface->kinds);
    }
    return sequence_length(sequence) > 0 ? g_steal_pointer(&sequence) : next_script(search);
}

static void append_requests(Sequence *sequence, const Surface *surface)
{
    for (guint index = 0; index < MIN(surface->routes->len, ROUTES_AT_ONCE); index++) {
        g_autoptr(Step) step = step_new(STEP_REQUEST);
        step->request = plain_request(surface->routes->pdata[index]);
        sequence_append(sequence, step);
    }
}

/* A variation that nginx refuses still makes a rejected reload. */
static Sequence *next_variations(RecordedSearch *search)
{
    if (!search->directives || search->directives->len == 0)
        return next_script(search);
    Sequence *sequence = sequence_new();
    g_autoptr(Step) reload = step_new(STEP_HUP);
    g_autoptr(Step) undo = NULL;
    append_requests(sequence, search->surface);
    for (guint count = 0; count < VARIATIONS; count++) {
        g_autoptr(Step) edit = variation_draw(search->subject, search->directives, &search->random);
        if (!edit)
            continue;
        if (undo)
            sequence_append(sequence, undo);
        g_clear_pointer(&undo, step_unref);
        undo = edit_undoing(edit);
        sequence_append(sequence, edit);
        sequence_append(sequence, reload);
        append_requests(sequence, search->surface);
    }
    return sequence;
}

static Sequence *next_allocations(RecordedSearch *search)
{
    return fail_allocations(search->surface, search->allocations++);
}

static void take_result(const Finished *finished, gpointer data)
{
    campaign_absorb(data, finished->sequence, finished->result);
}

bool recorded_search_submit(RecordedSearch *search, guint job)
{
    static Sequence *(*const sources[])(RecordedSearch *) = {
        next_other, next_twists, next_variations, next_allocations, next_script, next_other};
    Sequence *(*source)(RecordedSearch *) =
        search ? sources[search->turn++ % G_N_ELEMENTS(sources)] : next_other;
    g_autoptr(Sequence) sequence = source(search);
    if (!sequence)
        return false;
    const Order order = {search->campaign->prepared, .trial.kind = TRIAL_SEARCH,
                         .done = take_result, .data = search->campaign};
    pool_submit_to(search->campaign->pool, job, &order, sequence);
    return true;
}
