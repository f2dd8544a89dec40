/* Has nginx test usages and setups. */
#include "fuzz/search/setup_supply.h"

#include "model/avoid.h"
#include "model/modules/discover.h"
#include "prober/modules/tester.h"

#include <string.h>

enum { REPAIRED_AT_ONCE = 6 };

#define NOT_TRIED "the modules' directives were not all tried: %s"

typedef struct {
    UsageTable *table;
    const GPtrArray *modules;
} DiscoveryOrder;

static void discover(ConfigTester *tester, gpointer data)
{
    const DiscoveryOrder *order = data;
    usages_discover(order->table, order->modules, tester);
}

static void note_outcome(Campaign *campaign, const UsageTable *table)
{
    const GPtrArray *commands = campaign->prepared->study->commands;
    g_autoptr(GHashTable) accepted = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) refused = g_string_new(NULL);
    for (guint index = 0; index < table->count; index++)
        if (table->list[index].command && !table->list[index].crashes)
            g_hash_table_add(accepted, (gpointer)table->list[index].command);
    for (guint index = 0; index < commands->len; index++)
        if (!g_hash_table_contains(accepted, commands->pdata[index]))
            g_string_append_printf(refused, "%s%s", refused->len ? ", " : "",
                                   ((const ModuleCommand *)commands->pdata[index])->name);
    campaign->options.say("found ways to use %u of %u directives, in %u tests of a config",
                          g_hash_table_size(accepted), commands->len, table->tests);
    if (refused->len > 0)
        campaign_note(campaign, "nginx refused every try at %s; show how with --directive or -c",
                      refused->str);
    if (table->cut_short)
        campaign_note(campaign,
                      "the search for ways to use directives ended at its limit of %d "
                      "tests or %d usages",
                      DISCOVERY_TEST_LIMIT, USAGE_LIMIT);
}

SetupSupply *setup_supply_new(Campaign *campaign)
{
    const gint64 start = g_get_monotonic_time();
    SetupSupply *supply = g_new(SetupSupply, 1);
    *supply = (SetupSupply){campaign->prepared->target, .table = shared_new(sizeof(UsageTable))};
    DiscoveryOrder order = {supply->table, campaign->prepared->study->facts};
    g_autoptr(GError) error = NULL;
    campaign_show_progress(campaign, "trying directives");
    /* Only --module asks for this. */
    const char *const *given = (const char *const *)supply->target->options->modules;
    const bool failed = !tester_run(supply->target, discover, &order, &error) && !interrupted();
    if (failed && given && *given)
        summary_unjudged(campaign->summary, NOT_TRIED, error->message);
    else if (failed)
        campaign_note(campaign, NOT_TRIED, error->message);
    campaign->summary->spent[SPENT_PREPARING] += seconds_since(start);
    if (!error)
        note_outcome(campaign, supply->table);
    if (supply->table->count > STOCK_COUNT)
        setups_queue_all(supply->table, &supply->first, &supply->later);
    else
        g_clear_pointer(&supply, setup_supply_free);
    return supply;
}

void setup_supply_free(SetupSupply *supply)
{
    g_queue_clear_full(&supply->first, g_free);
    g_queue_clear_full(&supply->later, g_free);
    g_queue_clear_full(&supply->ready, g_free);
    shared_free(supply->table, sizeof(UsageTable));
    g_free(supply);
}

typedef struct {
    const UsageTable *table;
    guint count;
    guint done;
    Setup setups[REPAIRED_AT_ONCE];
} RepairOrder;

static void repair(ConfigTester *tester, gpointer data)
{
    for (RepairOrder *order = data; order->done < order->count; order->done++)
        setup_repair(&order->setups[order->done], order->table, tester);
}

static bool has_module_usage(const Setup *setup)
{
    for (guint index = 0; index < setup->count; index++)
        if (setup->list[index].usage >= STOCK_COUNT)
            return true;
    return false;
}

void setup_supply_repair(SetupSupply *supply, GQueue *queue, bool exhaustive)
{
    RepairOrder *order = shared_new(sizeof(RepairOrder));
    order->table = supply->table;
    for (GList *link = queue->head; link && order->count < REPAIRED_AT_ONCE; link = link->next)
        order->setups[order->count++] = *(const Setup *)link->data;
    tester_run(supply->target, repair, order, NULL);
    for (guint index = 0; index < order->count; index++) {
        g_autofree Setup *whole = g_queue_pop_head(queue);
        const Setup *kept = &order->setups[index];
        if (index >= order->done || !has_module_usage(kept))
            continue;
        Setup *rest = exhaustive ? setup_rest(whole, kept, supply->table) : NULL;
        if (rest)
            g_queue_push_tail(queue, rest);
        g_queue_push_tail(&supply->ready, g_memdup2(kept, sizeof *kept));
    }
    shared_free(order, sizeof(RepairOrder));
}

static bool is_module_directive(const UsageTable *table, const Step *step)
{
    for (guint index = STOCK_COUNT; table && step->verb == EDIT_ADD && index < table->count;
         index++)
        if (g_str_equal(table->list[index].name, step->directive))
            return true;
    return false;
}

static bool setup_has(const Setup *setup, const UsageTable *table, const Step *step)
{
    for (guint index = 0; index < setup->count; index++)
        if (placement_is_added_by(&setup->list[index], table, step))
            return true;
    return false;
}

/* The steps of the bug of which any one may be left out. None if the setup cannot have the bug. */
static Sequence *avoidable(const Sequence *bug, const Setup *setup, const UsageTable *table)
{
    Sequence *steps = sequence_new();
    guint directives = 0;
    guint present = 0;
    for (guint index = 0; index < sequence_length(bug); index++) {
        const Step *step = sequence_step(bug, index);
        const bool adds = step->kind == STEP_EDIT && is_module_directive(table, step);
        const bool has = adds && setup_has(setup, table, step);
        directives += adds;
        present += has;
        /* The same directive is in another location each time. */
        if (has ||
            (step->kind == STEP_EDIT ? step->verb != EDIT_ADD : !(step->request && directives)))
            sequence_append(steps, step);
    }
    if (directives > 0 && present == 0)
        sequence_remove(steps, 0, sequence_length(steps));
    return steps;
}

void setup_avoid(Setup *setup, const UsageTable *table, Sequence *steps, const GPtrArray *bugs,
                 Random *random)
{
    g_autoptr(Sequence) avoided = sequence_new();
    for (guint index = 0; index < bugs->len; index++) {
        g_autoptr(Sequence) bug =
            sequence_parse_lenient(bugs->pdata[index], strlen(bugs->pdata[index]));
        g_autoptr(Sequence) choices = avoidable(bug, setup, table);
        if (sequence_length(choices) == 0)
            continue;
        const Step *step = sequence_step(choices, random_below(random, sequence_length(choices)));
        sequence_append(avoided, step);
        for (guint place = setup->count; place-- > 0;)
            if (placement_is_added_by(&setup->list[place], table, step))
                setup_remove(setup, place);
    }
    for (guint index = sequence_length(steps); index-- > 0;)
        if (avoid_matches(avoided, sequence_step(steps, index)))
            sequence_remove(steps, index, 1);
}
