/* Follows a sequence's edits from the main config, and plans each config that nginx may read. */
#include "prober/target/edited.h"

#include "model/config/change.h"
#include "model/config/offers.h"
#include "model/simplify.h"
#include "prober/config/stock.h"
#include "prober/target/preparation.h"

/* Past either of these, the plans are dropped and made again as they are needed. */
enum { KEPT_PLANS = 64, KEPT_DIRECTIVES = 250000 };

/* The edits in force, and what they make of the main config. */
typedef struct {
    Target *target;
    GPtrArray *steps; /* of Step */
    char *name;       /* NULL with no steps */
    const ConfigTree *tree;
    ConfigTree *unplanned; /* the tree, unless a plan owns it */
} EditStack;

/* An edit can change only what the tree shows. So the tree gets the modules that the run has loaded
 * for it, and the number of workers that the run has chosen. */
const ConfigTree *target_editable_tree(Target *target)
{
    MachinePlan *machine = target->machine;
    if (machine->editable)
        return machine->editable;
    const Config *config = target_config(target, NULL);
    const ConfigTree *tree = config->text->tree;
    g_autoptr(Edits) edits = edits_new(tree);
    for (guint i = 0; i < config->text->supplied->len; i++)
        add_load_module(edits, ((const Program *)config->text->supplied->pdata[i])->path);
    g_autofree char *workers = g_strdup_printf("%u", config->workers);
    impose(edits, "worker_processes", workers);
    return machine->editable = config_edited(edits, NULL, NULL);
}

static const Route *first_route(const Target *target, const GArray *indices)
{
    return surface_route(target->surface, g_array_index(indices, guint, 0));
}

/* The two trees have the same blocks in the same order. */
static void match_blocks(const Directive *block, const Directive *editable, GHashTable *found,
                         GHashTable *routes)
{
    const Route *best = g_hash_table_lookup(found, block);
    for (guint i = 0, other = 0; i < block->children->len; i++) {
        const Directive *child = block->children->pdata[i];
        if (!child->children)
            continue;
        while (!((const Directive *)editable->children->pdata[other])->children)
            other++;
        const Directive *same = editable->children->pdata[other++];
        match_blocks(child, same, found, routes);
        const Route *inner = g_hash_table_lookup(routes, same);
        if (inner && (!best || inner->from_module > best->from_module))
            best = inner;
    }
    g_hash_table_insert(routes, (gpointer)editable, (gpointer)best);
}

void target_offer_edits(Target *target)
{
    const ConfigText *text = target_config(target, NULL)->text;
    const ConfigTree *tree = target_editable_tree(target);
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) routes = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    const Location *location = NULL;
    const GArray *indices = NULL;
    g_hash_table_iter_init(&each, text->routes);
    while (g_hash_table_iter_next(&each, (gpointer *)&location, (gpointer *)&indices))
        g_hash_table_insert(found, (gpointer)location->block,
                            (gpointer)first_route(target, indices));
    match_blocks(text->tree->root, tree->root, found, routes);
    offers_list(target->surface, tree,
                &(OfferSources){target->machine->owners, routes, is_stock_directive});
}

static void set_top(EditStack *stack, char *name, const ConfigTree *tree, ConfigTree *unplanned)
{
    g_free(stack->name);
    g_clear_pointer(&stack->unplanned, config_tree_free);
    *stack = (EditStack){stack->target, stack->steps, name, tree, unplanned};
}

static char *name_after(const char *name, const Step *step)
{
    g_autofree char *line = step_print(step);
    g_autofree char *both = g_strconcat(name ? name : "", line, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    return g_strdup_printf("edited-%.16s", digest);
}

static bool push(EditStack *stack, const Step *step, GError **error)
{
    if (stack->steps->len == EDIT_LIMIT)
        return fail(error, ERROR_INPUT, "%d edits are in force, which is the limit", EDIT_LIMIT);
    g_autofree char *name = name_after(stack->name, step);
    const Config *planned = target_config(stack->target, name);
    ConfigTree *made = NULL;
    if (!planned) {
        g_autoptr(Edits) edits = edits_new(stack->tree);
        if (!change_apply(edits, step, stack->target->machine->owners, error) ||
            !(made = config_edited(edits, NULL, error)))
            return false;
    }
    set_top(stack, g_steal_pointer(&name), planned ? planned->text->tree : made, made);
    g_ptr_array_add(stack->steps, (gpointer)step);
    return true;
}

/* An edit that built on one that has gone, goes too. */
static void rebuild(EditStack *stack, const GPtrArray *steps)
{
    g_ptr_array_set_size(stack->steps, 0);
    set_top(stack, NULL, target_editable_tree(stack->target), NULL);
    for (guint i = 0; i < steps->len; i++)
        push(stack, steps->pdata[i], NULL);
}

/* An edit that is in force already is not made twice, so that a repeated step changes nothing. */
static bool take(EditStack *stack, const Step *step, GError **error)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < stack->steps->len; i++) {
        const Step *earlier = stack->steps->pdata[i];
        if (step->verb == EDIT_UNDO ? !change_same_place(earlier, step)
                                    : step_compare(earlier, step) != 0)
            g_ptr_array_add(kept, (gpointer)earlier);
    }
    if (kept->len < stack->steps->len)
        rebuild(stack, kept);
    return step->verb == EDIT_UNDO || push(stack, step, error);
}

/* With other edits in force, a place may be gone by their doing. That is no news to the user. */
static bool fits_main_config(Target *target, const Step *step)
{
    g_autoptr(Edits) edits = edits_new(target_editable_tree(target));
    return change_apply(edits, step, target->machine->owners, NULL);
}

typedef struct {
    EditStack stack;
    Sequence *planned;
    const Config *on_disk; /* NULL for the main config as it is */
} SequencePlanner;

static void mark(SequencePlanner *planner, guint index, const char *obstacle)
{
    g_autoptr(Step) step = step_copy(sequence_step(planner->planned, index));
    const Config *config = planner->on_disk;
    g_free(step->conf);
    step->conf = g_strdup(config ? config->name : CONF_UNEDITED);
    step->broken = config && config->rejection ? BROKEN_SYNTAX : BROKEN_NONE;
    if (obstacle && !step->obstacle)
        step->obstacle = g_strdup(obstacle);
    sequence_replace(planner->planned, index, step);
}

/* Plans what the edits from `first` up to `end` make together, since nothing reads the config
 * between them. If it cannot be had, none of them is made. */
static bool plan_run(SequencePlanner *planner, const Sequence *sequence, guint first, guint end,
                     GError **error)
{
    EditStack *stack = &planner->stack;
    g_autoptr(GPtrArray) before = g_ptr_array_copy(stack->steps, NULL, NULL);
    for (guint index = first; index < end; index++) {
        g_autoptr(GError) gone = NULL;
        const Step *step = sequence_step(sequence, index);
        if (!take(stack, step, &gone) &&
            (stack->steps->len == EDIT_LIMIT || !fits_main_config(stack->target, step)))
            mark(planner, index, gone->message);
    }
    g_autoptr(GError) cause = NULL;
    const Config *config =
        stack->name ? target_plan_edited(stack->target, stack->name, stack->tree, &cause) : NULL;
    if (cause && cause->code != ERROR_INPUT) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (first == 0 && config && config->rejection)
        fail(&cause, ERROR_INPUT, "it is one of the first steps, which shape the boot, and %s",
             config->rejection);
    else if (config && config->rejection &&
             number_of(stack->target->machine, "withheld", config->name))
        fail(&cause, ERROR_INPUT, "only a reload takes the config that it makes; at a boot, %s",
             config->rejection);
    if (cause)
        rebuild(stack, before);
    else
        planner->on_disk = config;
    for (guint index = first; index < end; index++)
        mark(planner, index, cause && index + 1 == end ? cause->message : NULL);
    if (first == 0 && planner->on_disk)
        planner->planned->boot_conf = planner->on_disk->name;
    return true;
}

static void limit_plans(Target *target)
{
    guint64 directives = 0;
    guint count = 0;
    for (guint i = 0; i < target->configs->len; i++) {
        const Config *config = target->configs->pdata[i];
        count += config->edited;
        directives += config->edited ? config->text->tree->directives->len : 0;
    }
    if (count > KEPT_PLANS || directives > KEPT_DIRECTIVES)
        for (; count > 0; count--)
            drop_last_config(target);
}

Sequence *target_plan_sequence(Target *target, const Sequence *sequence, Sandbox *sandbox,
                               GError **error)
{
    g_autoptr(Sequence) planned = sequence_copy(sequence);
    if (!(sequence_kinds(sequence) & KIND_BIT(STEP_EDIT)))
        return g_steal_pointer(&planned);
    limit_plans(target);
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    SequencePlanner planner = {{target, steps, .tree = target_editable_tree(target)},
                               .planned = planned};
    target->machine->sandbox = sandbox;
    bool sound = true;
    for (guint first = 0, end = 0; sound && first < sequence_length(sequence); first = end + 1) {
        for (end = first;
             end < sequence_length(sequence) && sequence_step(sequence, end)->kind == STEP_EDIT;)
            end++;
        sound = end == first || plan_run(&planner, sequence, first, end, error);
    }
    target->machine->sandbox = NULL;
    set_top(&planner.stack, NULL, NULL, NULL);
    return sound ? g_steal_pointer(&planned) : NULL;
}

void target_reject_edited(Target *target, const char *name)
{
    Config *config = (Config *)target_config(target, name);
    if (!config->rejection)
        config->rejection = g_strdup("nginx does not start on the config");
}

void target_withhold_edited(Target *target, const char *name)
{
    set_number(target->machine, "withheld", name, 1);
}
