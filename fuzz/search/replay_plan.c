/* Works through a queue of variants of one file. */
#include "fuzz/search/replay_plan.h"

#include "model/signature.h"
#include "model/simplify.h"
#include "oracles/table.h"

#include <string.h>

enum {
    /* How far from its saved place, to each side, a fault is tried. */
    NEIGHBOUR_LIMIT = 128,
    OMISSION_LIMIT = 32,
    /* So many more runs may be unjudged than judged, since a point can be reached by chance. */
    SPARE_RUNS = 2,
};

typedef struct {
    Sequence *sequence;
    const Step *moved; /* the file's step whose fault it has elsewhere, or NULL */
    guint omitted;     /* steps */
    guint wanted;      /* runs */
    guint judged;
    guint unjudged;
    bool continued; /* the steps after a known crash of its have been queued */
} ReplayVariant;

struct ReplayPlan {
    const Sequence *sequence;
    const Facts *facts;
    const Catalog *catalog;
    const char *sought;
    GQueue variants; /* of ReplayVariant; the head is being run */
    bool shown;      /* a run has failed with the file's own signature */
    char *doubt;
    GPtrArray *caveats;
    /* Of the last run, until replay_plan_next() has taken it into account. */
    GArray *failures; /* of Failure, or NULL */
    char *obstacle;   /* why it was not judged, or NULL */
    bool stepped;
    bool counted_out; /* the step that was to lose an allocation made too few */
};

static void variant_free(gpointer variant)
{
    sequence_free(((ReplayVariant *)variant)->sequence);
    g_free(variant);
}

/* Takes the variant's sequence. */
static void enqueue(ReplayPlan *plan, ReplayVariant variant)
{
    g_queue_push_tail(&plan->variants, g_memdup2(&variant, sizeof variant));
}

static void set_doubt(ReplayPlan *plan, const char *why)
{
    if (!plan->doubt)
        plan->doubt = g_strdup(why);
}

ReplayPlan *replay_plan_new(const Sequence *sequence, const Facts *facts, const Catalog *catalog,
                            guint repeat, const char *sought)
{
    ReplayPlan *plan = g_new(ReplayPlan, 1);
    *plan = (ReplayPlan){sequence, facts, catalog, sought,
                         .caveats = g_ptr_array_new_with_free_func(g_free)};
    const guint needed = facts->signature ? runs_to_see(facts->reproduced, facts->attempts) : 1;
    enqueue(plan, (ReplayVariant){sequence_copy(sequence), .wanted = repeat ? repeat : needed});
    return plan;
}

void replay_plan_free(ReplayPlan *plan)
{
    g_queue_clear_full(&plan->variants, variant_free);
    g_clear_pointer(&plan->failures, g_array_unref);
    g_ptr_array_unref(plan->caveats);
    g_free(plan->obstacle);
    g_free(plan->doubt);
    g_free(plan);
}

/* ---- Moved faults ---- */

/* A leak is shown by the same fault several times over, so all steps like `step` move together. */
static void enqueue_moved(ReplayPlan *plan, const Step *step, const Step *moved, guint wanted)
{
    if (step_compare(step, moved) == 0)
        return;
    Sequence *sequence = sequence_copy(plan->sequence);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        if (step_compare(sequence_step(sequence, index), step) == 0)
            sequence_replace(sequence, index, moved);
    }
    enqueue(plan, (ReplayVariant){sequence, step, .wanted = wanted});
}

static void note_too_many(ReplayPlan *plan, const Step *step)
{
    g_ptr_array_add(plan->caveats,
                    g_strdup_printf("the fault of line %u was tried at no more than %d places to "
                                    "each side of its own",
                                    step->line, NEIGHBOUR_LIMIT));
}

static void move_allocation(ReplayPlan *plan, const Step *step, guint wanted)
{
    const guint first = step->count > NEIGHBOUR_LIMIT ? step->count - NEIGHBOUR_LIMIT : 1;
    if (first > 1)
        note_too_many(plan, step);
    for (guint count = first; count <= MIN(step->count + NEIGHBOUR_LIMIT, ALLOCATION_LIMIT);
         count++) {
        g_autoptr(Step) moved = step_copy(step);
        moved->count = count;
        enqueue_moved(plan, step, moved, wanted);
    }
}

static void move_point(ReplayPlan *plan, const Step *step, guint wanted)
{
    g_autoptr(GArray) neighbours = catalog_neighbours(plan->catalog, step->at);
    guint own = 0;
    for (guint index = 0; index < neighbours->len; index++) {
        if (g_str_equal(g_array_index(neighbours, Candidate, index).point, step->at))
            own = index;
    }
    const guint first = own > NEIGHBOUR_LIMIT ? own - NEIGHBOUR_LIMIT : 0;
    const guint end = MIN(neighbours->len, own + NEIGHBOUR_LIMIT + 1);
    if (end - first < neighbours->len)
        note_too_many(plan, step);
    for (guint index = first; index < end; index++) {
        g_autoptr(Step) moved = step_copy(step);
        g_free(moved->at);
        moved->at = g_strdup(g_array_index(neighbours, Candidate, index).point);
        enqueue_moved(plan, step, moved, wanted);
    }
}

/* A function that gains or loses a call renumbers the others, and still has its bug. An `expect`
 * holds only for the steps as they were written. */
static void move_faults(ReplayPlan *plan, guint wanted)
{
    g_autoptr(GHashTable) moved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (sequence_has_expect(plan->sequence))
        return;
    for (guint index = 0; index < sequence_length(plan->sequence); index++) {
        const Step *step = sequence_step(plan->sequence, index);
        if ((step->at || step->kind == STEP_FAILALLOC) && g_hash_table_add(moved, step_print(step)))
            (step->at ? move_point : move_allocation)(plan, step, wanted);
    }
}

/* ---- After a run ---- */

void replay_plan_report(ReplayPlan *plan, const RunResult *result)
{
    const ReplayVariant *variant = g_queue_peek_head(&plan->variants);
    plan->failures = g_array_new(false, false, sizeof(Failure));
    g_array_append_vals(plan->failures, result->failures, result->failure_count);
    plan->stepped = false;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        plan->stepped |= result->steps[kind] > 0;
    plan->counted_out = variant->moved && !variant->moved->at && !result->error[0];
    for (guint index = 0; plan->counted_out && index < result->chosen_count; index++) {
        const guint step = result->chosen[index].step;
        plan->counted_out = step_compare(sequence_step(plan->sequence, step), variant->moved) != 0;
    }
    g_free(plan->obstacle);
    plan->obstacle = NULL;
    if (result->error[0])
        plan->obstacle = g_strdup(result->error);
    else if (result->unjudged[0])
        plan->obstacle = g_strdelimit(g_strchomp(g_strdup(result->unjudged)), "\n", ';');
    else if (!plan->stepped && result->failure_count == 0)
        plan->obstacle =
            g_strdup(sequence_length(variant->sequence) ? "none of its steps applies to this target"
                                                        : "it has no steps");
}

/* Queues the variant without the step at which the failure ended it. Returns why that cannot stand
 * for the whole, or NULL. */
static const char *continue_after(ReplayPlan *plan, ReplayVariant *variant, const Failure *failure)
{
    const Step *fatal = sequence_step(variant->sequence, failure->step);
    if (variant->omitted == OMISSION_LIMIT)
        return "and it has more such steps than are left out";
    if (sequence_has_expect(variant->sequence) && (!fatal->request || fatal->request->expect))
        return "and an expect= may depend on that step";
    if (variant->continued)
        return NULL;
    variant->continued = true;
    guint first = failure->step;
    while (first > 0 && kind_has(sequence_step(variant->sequence, first - 1)->kind, TRAIT_ARMS))
        first--;
    Sequence *rest = sequence_copy(variant->sequence);
    sequence_remove(rest, first, failure->step + 1 - first);
    enqueue(plan,
            (ReplayVariant){rest, .omitted = variant->omitted + 1, .wanted = variant->wanted});
    g_ptr_array_add(
        plan->caveats,
        g_strdup_printf("%s ends it at line %u, so the later steps ran without that one",
                        failure->signature, fatal->line));
    return NULL;
}

/* For a failure that has ended the run, and is no new finding. */
static void take_early_end(ReplayPlan *plan, ReplayVariant *variant, const Failure *failure,
                           bool real)
{
    const bool hides_steps = failure->step + 1 < sequence_length(variant->sequence);
    const char *why = NULL;
    if (!plan->stepped && sequence_length(variant->sequence) > 0)
        why = "before its first step";
    else if (hides_steps)
        why = real ? continue_after(plan, variant, failure) : "before its last step";
    if (!why && plan->facts->signature && !plan->shown && variant->omitted == 0 &&
        failure->step < sequence_length(variant->sequence))
        why = "where its own bug might have shown";
    if (why || hides_steps) {
        g_free(plan->obstacle);
        plan->obstacle = why ? g_strdup_printf("%s ends it, %s", failure->signature, why) : NULL;
    }
}

/* Returns whether the variant needs no more runs. */
static bool count_run(ReplayPlan *plan, ReplayVariant *variant, bool by_chance)
{
    if (!plan->obstacle)
        return ++variant->judged >= variant->wanted || plan->shown;
    const guint spare = variant->moved || (variant->wanted == 1 && !by_chance) ? 0 : SPARE_RUNS;
    if (++variant->unjudged <= variant->judged + spare)
        return false;
    if (!variant->moved)
        set_doubt(plan, plan->obstacle);
    return true;
}

static void note_rarity(ReplayPlan *plan, guint runs)
{
    const Facts *facts = plan->facts;
    const double chance = miss_chance(facts->reproduced, facts->attempts, runs);
    if (chance >= REPLAY_MISS_CHANCE)
        g_ptr_array_add(plan->caveats,
                        g_strdup_printf("after %u runs, its bug may have been missed %.0f times in "
                                        "100; --repeat asks for more",
                                        runs, 100 * chance));
}

static void retire(ReplayPlan *plan)
{
    ReplayVariant *variant = g_queue_pop_head(&plan->variants);
    const Step *moved = variant->moved;
    if (!moved && variant->omitted == 0 && plan->facts->signature && !plan->shown) {
        if (!plan->doubt)
            note_rarity(plan, variant->judged);
        move_faults(plan, plan->facts->attempts > 0 ? variant->wanted : 1);
    }
    const ReplayVariant *next = g_queue_peek_head(&plan->variants);
    if (moved && !moved->at && !plan->counted_out && (!next || next->moved != moved))
        note_too_many(plan, moved);
    while (plan->counted_out && (next = g_queue_peek_head(&plan->variants)) && next->moved == moved)
        variant_free(g_queue_pop_head(&plan->variants));
    variant_free(variant);
}

/* Whether it needs no more proof: triage has accepted it, or will never be asked. */
static bool is_accepted(const ReplayPlan *plan, const Summary *summary, const Failure *failure)
{
    return summary_finding(summary, failure->signature) ||
           (plan->sought && !failure_matches(failure, plan->sought));
}

const Sequence *replay_plan_next(ReplayPlan *plan, const Summary *summary)
{
    g_autoptr(GArray) failures = g_steal_pointer(&plan->failures);
    ReplayVariant *variant = g_queue_peek_head(&plan->variants);
    const Failure *fatal = NULL;
    for (guint index = 0; failures && index < failures->len; index++) {
        const Failure *failure = &g_array_index(failures, Failure, index);
        const Finding *finding = summary_finding(summary, failure->signature);
        if (finding && summary_fails_on(summary, finding)) {
            g_queue_clear_full(&plan->variants, variant_free);
            g_ptr_array_set_size(plan->caveats, 0);
            g_clear_pointer(&plan->doubt, g_free);
            return NULL;
        }
        plan->shown |= is_accepted(plan, summary, failure) && plan->facts->signature &&
                       failure_matches(failure, plan->facts->signature);
        if (nature_row(failure->nature)->ends_sequence)
            fatal = failure;
    }
    const bool real = fatal && (failure_is_own_proof(fatal) || is_accepted(plan, summary, fatal));
    if (fatal && !variant->moved)
        take_early_end(plan, variant, fatal, real);
    if (failures && count_run(plan, variant, fatal && !real))
        retire(plan);
    variant = g_queue_peek_head(&plan->variants);
    return variant ? variant->sequence : NULL;
}

const char *replay_plan_doubt(const ReplayPlan *plan)
{
    if (plan->doubt || plan->variants.length == 0)
        return plan->doubt;
    return "the replay ended before it had all the runs that it needs";
}

const GPtrArray *replay_plan_caveats(const ReplayPlan *plan)
{
    return plan->caveats;
}
