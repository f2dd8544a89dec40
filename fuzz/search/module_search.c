/* Keeps the setups and sequences that have reached new code, and takes turns between ways to go on
 * from them. */
#include "fuzz/search/module_search.h"

#include "fuzz/search/setup_entry.h"
#include "fuzz/search/setup_supply.h"
#include "model/generate.h"
#include "model/modules/visits.h"
#include "prober/target/edited.h"

#include <string.h>

enum {
    /* If the user has said how to use the modules, this search gets one turn in so many. */
    TURNS = 4,
    /* Otherwise it gets all turns but one in so many. */
    PLAIN_TURNS = 8,
    KEPT_LIMIT = 1024,
    MUTATED_AT_ONCE = 6,
    RETRIES = 2,
};

typedef struct {
    SetupEntry *entry;
    Sequence *steps; /* without the setup's edits */
} EntrySequence;

typedef struct {
    SetupEntry *entry;
    guint edits;
} RunningEntry;

struct ModuleSearch {
    Campaign *campaign;
    Vocabulary *vocabulary;
    SetupSupply *supply; /* NULL if the user has said how to use the modules */
    Random random;
    GPtrArray *entries; /* of SetupEntry: those that are kept */
    GQueue scripted;    /* of SetupEntry: those that are to get every script, and learn nothing */
    GPtrArray *corpus;  /* of EntrySequence */
    GQueue due;         /* of EntrySequence: to run before anything random */
    RunningEntry *running; /* for each job */
    bool ready_are_opening;
    bool has_scripted;
    guint turn;
    guint own_turn;
    guint words; /* the vocabulary's next request */
};

/* Takes the steps. */
static EntrySequence *entry_sequence_new(SetupEntry *entry, Sequence *steps)
{
    return g_memdup2(&(EntrySequence){g_rc_box_acquire(entry), steps}, sizeof(EntrySequence));
}

static void entry_sequence_free(EntrySequence *item)
{
    setup_entry_unref(item->entry);
    sequence_free(item->steps);
    g_free(item);
}

static SetupEntry *entry_new(const ModuleSearch *search, const Setup *setup)
{
    return setup_entry_new(search->campaign->prepared->target->surface, search->vocabulary, setup,
                           setup ? search->supply->table : NULL);
}

static void keep(ModuleSearch *search, SetupEntry *entry)
{
    if (entry->kept || search->entries->len == KEPT_LIMIT)
        return;
    entry->kept = true;
    g_ptr_array_add(search->entries, g_rc_box_acquire(entry));
}

ModuleSearch *module_search_new(Campaign *campaign)
{
    const PreparedTarget *prepared = campaign->prepared;
    const Target *target = prepared->target;
    if (!prepared->study)
        return NULL;
    ModuleSearch *search = g_new(ModuleSearch, 1);
    *search = (ModuleSearch){
        campaign,
        vocabulary_new(prepared->study->facts),
        .random = random_new(campaign->options.seed),
        .entries = g_ptr_array_new_with_free_func((GDestroyNotify)setup_entry_unref),
        .corpus = g_ptr_array_new_with_free_func((GDestroyNotify)entry_sequence_free),
        .running = g_new0(RunningEntry, pool_size(campaign->pool))};
    if (target->embedded && !(target->options->directives && target->options->directives[0]) &&
        (target->surface->kinds & KIND_BIT(STEP_EDIT)))
        search->supply = setup_supply_new(campaign);
    SetupEntry *plain = entry_new(search, NULL);
    keep(search, plain);
    if (!search->supply)
        g_queue_push_tail(&search->due,
                          entry_sequence_new(plain, visit_routes(plain->surface, search->vocabulary,
                                                                 &search->words)));
    setup_entry_unref(plain);
    return search;
}

void module_search_free(ModuleSearch *search)
{
    for (guint job = 0; job < pool_size(search->campaign->pool); job++)
        g_clear_pointer(&search->running[job].entry, setup_entry_unref);
    g_free(search->running);
    g_queue_clear_full(&search->due, (GDestroyNotify)entry_sequence_free);
    g_queue_clear_full(&search->scripted, (GDestroyNotify)setup_entry_unref);
    g_ptr_array_unref(search->corpus);
    g_ptr_array_unref(search->entries);
    g_clear_pointer(&search->supply, setup_supply_free);
    vocabulary_free(search->vocabulary);
    g_free(search);
}

/* ---- Learning ---- */

static void learn(ModuleSearch *search, SetupEntry *entry, const Finished *finished, guint edits)
{
    if (entry->scripted)
        return;
    const guint learnt = setup_entry_learn(entry, search->campaign->prepared->target, finished);
    if (learnt > 0 && (finished->result->fresh_marks > 0 || entry->kept))
        g_queue_push_tail(&search->due,
                          entry_sequence_new(entry, disturb_routes(entry->surface, learnt)));
    if (finished->result->fresh_marks == 0)
        return;
    keep(search, entry);
    Sequence *steps = sequence_copy(finished->sequence);
    sequence_remove(steps, 0, edits);
    if (search->corpus->len == KEPT_LIMIT)
        g_ptr_array_remove_index(search->corpus, 0);
    g_ptr_array_add(search->corpus, entry_sequence_new(entry, steps));
}

void module_search_observe(ModuleSearch *search, const Finished *finished)
{
    if (search && !search->supply)
        learn(search, search->entries->pdata[0], finished, 0);
}

static bool has_ended_early(const RunResult *result)
{
    return run_result_fatal_failure(result) || result->error[0];
}

static Sequence *first_visit(const ModuleSearch *search, const SetupEntry *entry)
{
    return visit_routes(entry->surface, search->vocabulary, &(guint){0});
}

/* One directive's crash must not hide the others. The next try leaves out what triage has blamed;
 * if that does not help, the setup is split. */
static void try_again(ModuleSearch *search, SetupEntry *entry)
{
    if (entry->retries++ < RETRIES) {
        entry->opening = true;
        g_queue_push_head(&search->due, entry_sequence_new(entry, first_visit(search, entry)));
        return;
    }
    for (guint which = 0; which < 2; which++) {
        Setup *half = setup_half(&entry->setup, search->supply->table, which);
        if (half)
            g_queue_push_tail(&search->supply->later, half);
    }
}

static void take_result(const Finished *finished, gpointer data)
{
    ModuleSearch *search = data;
    RunningEntry *running = &search->running[finished->job];
    SetupEntry *entry = running->entry;
    campaign_absorb(search->campaign, finished->sequence, finished->result);
    learn(search, entry, finished, running->edits);
    if (entry->opening) {
        entry->opening = false;
        if (has_ended_early(finished->result))
            try_again(search, entry);
    }
    g_clear_pointer(&running->entry, setup_entry_unref);
}

/* ---- Choosing ---- */

/* Half of the time one of the last few, which have had the fewest turns. */
static gpointer draw_from(ModuleSearch *search, const GPtrArray *list)
{
    const guint among = random_chance(&search->random, 50) ? MIN(list->len, 4) : list->len;
    return list->pdata[list->len - 1 - random_below(&search->random, among)];
}

static SetupEntry *draw_entry(ModuleSearch *search)
{
    SetupEntry *entry = draw_from(search, search->entries);
    return search->supply && !entry->setup.count && search->entries->len > 1
               ? search->entries->pdata[1]
               : entry;
}

static void supply_setups(ModuleSearch *search)
{
    SetupSupply *supply = search->supply;
    GQueue mutated = G_QUEUE_INIT;
    GQueue *queue = supply->first.length > 0 ? &supply->first
                    : supply->later.length > 0 && random_chance(&search->random, 70)
                        ? &supply->later
                        : &mutated;
    for (guint count = 0; queue == &mutated && count < MUTATED_AT_ONCE; count++) {
        g_queue_push_tail(queue, g_memdup2(&draw_entry(search)->setup, sizeof(Setup)));
        setup_mutate(queue->tail->data, supply->table, &search->random);
    }
    search->ready_are_opening = queue != &mutated;
    setup_supply_repair(supply, queue, search->ready_are_opening);
    g_queue_clear_full(&mutated, g_free);
}

static bool sets_variable(const Setup *setup, const UsageTable *table)
{
    for (guint index = 0; index < setup->count; index++)
        if (table->list[setup->list[index].usage].sets_variable)
            return true;
    return false;
}

/* A joint setup gets every script. If there is none, because no directive can stand in an outer
 * block, the last setup of the queue `first` takes its place. */
static void plan_more_for(ModuleSearch *search, SetupEntry *entry)
{
    const SetupSupply *supply = search->supply;
    const bool joint = entry->setup.joint ||
                       (!search->has_scripted && supply->first.length + supply->ready.length == 0);
    if (joint || sets_variable(&entry->setup, supply->table))
        g_queue_push_tail(&search->due, entry_sequence_new(
                                            entry, try_values(entry->surface, search->vocabulary)));
    if (!joint)
        return;
    SetupEntry *scripted = entry_new(search, &entry->setup);
    search->has_scripted = scripted->scripted = true;
    g_queue_push_tail(&search->scripted, scripted);
}

/* Each of these returns NULL if it has nothing to offer. */

static EntrySequence *next_setup(ModuleSearch *search)
{
    if (!search->supply) {
        SetupEntry *plain = search->entries->pdata[0];
        return entry_sequence_new(plain,
                                  visit_routes(plain->surface, search->vocabulary, &search->words));
    }
    if (search->supply->ready.length == 0)
        supply_setups(search);
    g_autofree Setup *setup = g_queue_pop_head(&search->supply->ready);
    if (!setup)
        return NULL;
    SetupEntry *entry = entry_new(search, setup);
    entry->opening = search->ready_are_opening;
    if (entry->opening)
        plan_more_for(search, entry);
    EntrySequence *item = entry_sequence_new(
        entry, entry->opening ? first_visit(search, entry)
                              : visit_routes(entry->surface, search->vocabulary, &search->words));
    setup_entry_unref(entry);
    return item;
}

static EntrySequence *next_due(ModuleSearch *search)
{
    return g_queue_pop_head(&search->due);
}

/* A bug may need any event, so the setups with the most directives take turns through all scripts.
 */
static EntrySequence *next_joint_script(ModuleSearch *search)
{
    SetupEntry *entry = g_queue_pop_head(&search->scripted);
    Sequence *steps = entry ? generate_scripted(entry->surface, entry->scripts++) : NULL;
    if (steps)
        g_queue_push_tail(&search->scripted, entry);
    else if (entry)
        setup_entry_unref(entry);
    return steps ? entry_sequence_new(entry, steps) : NULL;
}

/* The first setups have every directive once, so they get the most. */
static EntrySequence *next_script(ModuleSearch *search)
{
    const guint others = search->entries->len - 1;
    if (!search->supply || others == 0)
        return NULL;
    const guint among = random_magnitude(&search->random, g_bit_storage(others));
    SetupEntry *entry =
        search->entries->pdata[1 + random_below(&search->random, MIN(among, others))];
    Sequence *steps = generate_scripted(entry->surface, entry->scripts++);
    return steps ? entry_sequence_new(entry, steps) : NULL;
}

static EntrySequence *next_allocations(ModuleSearch *search)
{
    SetupEntry *entry = draw_entry(search);
    Sequence *steps =
        search->supply ? fail_allocations(entry->surface, entry->allocations++) : NULL;
    return steps ? entry_sequence_new(entry, steps) : NULL;
}

static EntrySequence *next_mutant(ModuleSearch *search)
{
    if (search->corpus->len == 0)
        return NULL;
    const EntrySequence *parent = draw_from(search, search->corpus);
    return entry_sequence_new(parent->entry, mutate_sequence(parent->entry->surface, parent->steps,
                                                             random_next(&search->random)));
}

static EntrySequence *next_random(ModuleSearch *search)
{
    SetupEntry *entry = draw_entry(search);
    return entry_sequence_new(
        entry, generate_sequence(entry->surface, &(Recipe){.seed = random_next(&search->random)}));
}

static EntrySequence *choose(ModuleSearch *search)
{
    static EntrySequence *(*const sources[])(ModuleSearch *) = {
        next_joint_script, next_due,          next_setup,        next_joint_script,
        next_allocations,  next_script,       next_joint_script, next_setup,
        next_random,       next_joint_script, next_due,          next_setup,
        next_joint_script, next_allocations,  next_script,       next_joint_script,
        next_setup,        next_mutant};
    const SetupSupply *supply = search->supply;
    const EntrySequence *due = g_queue_peek_head(&search->due);
    EntrySequence *item = NULL;
    if (due && (!supply || due->entry->opening))
        item = next_due(search);
    else if (supply &&
             (supply->first.length > 0 ||
              (search->ready_are_opening && search->own_turn == 0 && supply->ready.length)))
        item = next_setup(search);
    while (!item)
        item = sources[search->own_turn++ % G_N_ELEMENTS(sources)](search);
    return item;
}

bool module_search_submit(ModuleSearch *search, guint job)
{
    if (!search)
        return false;
    const guint turn = search->turn++;
    if (search->supply ? turn % PLAIN_TURNS == 0 : turn % TURNS != TURNS - 1)
        return false;
    Campaign *campaign = search->campaign;
    EntrySequence *item = choose(search);
    const UsageTable *table = search->supply ? search->supply->table : NULL;
    g_autofree Setup *setup = g_memdup2(&item->entry->setup, sizeof(Setup));
    setup_avoid(setup, table, item->steps, campaign->avoid, &search->random);
    g_autoptr(Sequence) sequence =
        setup->count > 0
            ? setup_edits(setup, table, target_editable_tree(campaign->prepared->target))
            : sequence_new();
    g_clear_pointer(&search->running[job].entry, setup_entry_unref);
    search->running[job] = (RunningEntry){g_rc_box_acquire(item->entry), sequence_length(sequence)};
    sequence_extend(sequence, item->steps);
    entry_sequence_free(item);
    const Order order = {campaign->prepared, .trial.kind = TRIAL_SEARCH, .done = take_result,
                         .data = search};
    pool_submit_to(campaign->pool, job, &order, sequence);
    return true;
}
