/* Packs usages into setups, and mutates those. A boot costs far more than a request, so a setup
 * tries something else in each of its slots. */
#include "model/modules/compose.h"

#include "model/modules/arguments.h"

#include <string.h>

enum {
    SLOTS = 10,
    OUTER_LIMIT = 10, /* placements outside the slots, where each is tried alone */
    TOGETHER = 24,    /* the same where they are tried together */
    HANDLERS_BESIDE = 4,
    GROWTH_LIMIT = 40,
    FEW_USAGES = 100, /* then there is time to try each in two places */
    INPUT_LIMIT = 6,
    DRAWS = 16,
    VARIABLES_EACH = 12,
};

#define IN_HTTP (IN(HTTP) | IN(SERVER) | IN(LOCATION) | IN(IF))

/* Whether no earlier usage of its directive works. One that crashes nginx does not count. */
static bool is_first(const UsageTable *table, guint index)
{
    const Usage *usage = &table->list[index];
    return !usage->crashes && (!usage->command || usage[-1].command != usage->command ||
                               (usage[-1].crashes && usage[-2].command != usage->command));
}

static bool is_inherited(const Usage *usage)
{
    return usage->contexts & (IN(HTTP) | IN(STREAM) | IN(MAIL) | IN(MAIN) | IN(EVENTS) | IN(OWN));
}

static void add_content(Setup *setup, const UsageTable *table, int content, guint slot)
{
    if (!setup_add(setup, table, (guint)content, CONTEXT_LOCATION, slot))
        setup_add(setup, table, STOCK_FILES, CONTEXT_LOCATION, slot);
}

static void add_in_new_slot(Setup *setup, const UsageTable *table, guint index, StockUsage content)
{
    const Usage *usage = &table->list[index];
    const Context context = innermost_context(usage->contexts);
    const guint slot = usage->contexts & IN_SLOTS ? setup_slots(setup) + 1 : 1;
    const int own = usage_content(usage);
    if (context == CONTEXT_LOCATION || context == CONTEXT_IF)
        add_content(setup, table, own == NO_USAGE ? (int)content : own, slot);
    setup_add(setup, table, index, context, slot);
}

static guint count_outer(const Setup *setup)
{
    guint count = 0;
    for (guint index = 0; index < setup->count; index++)
        count += !(CONTEXT_BIT(setup->list[index].context) & IN_SLOTS);
    return count;
}

typedef struct {
    const UsageTable *table;
    GQueue *queue;
    Setup *setup;  /* that is being filled */
    guint handler; /* the last that went beside outer directives */
} SetupPacker;

static bool has_usage(const Setup *setup, guint usage)
{
    for (guint index = 0; index < setup->count; index++)
        if (setup->list[index].usage == usage)
            return true;
    return false;
}

static void add_handlers(SetupPacker *packer, guint most)
{
    const UsageTable *table = packer->table;
    for (guint turn = 0, added = 0; turn < table->count && added < most; turn++) {
        const guint index = packer->handler = (packer->handler + 1) % table->count;
        if (!usage_is_handler(&table->list[index]) || !is_first(table, index) ||
            has_usage(packer->setup, index))
            continue;
        add_in_new_slot(packer->setup, table, index, STOCK_FILES);
        added++;
    }
}

/* A directive of an outer block shows only in what is served below it. Scripts dwell on the first
 * three routes, so those are one of each kind. */
static void add_traffic(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    Setup *setup = packer->setup;
    ContextSet outer = 0;
    for (guint index = 0; index < setup->count; index++)
        outer |= CONTEXT_BIT(setup->list[index].context);
    if (!(outer & (IN(HTTP) | IN(SERVER) | IN(MAIN) | IN(EVENTS))))
        return;
    add_handlers(packer, 1);
    add_content(setup, table, STOCK_FILES, setup_slots(setup) + 1);
    add_content(setup, table, STOCK_PROXY, setup_slots(setup) + 1);
    add_handlers(packer, HANDLERS_BESIDE - 1);
}

static void flush(SetupPacker *packer)
{
    if (!packer->setup)
        return;
    add_traffic(packer);
    g_queue_push_tail(packer->queue, g_steal_pointer(&packer->setup));
}

static Setup *room_in(SetupPacker *packer, guint outer_limit)
{
    if (packer->setup &&
        (setup_slots(packer->setup) >= SLOTS || count_outer(packer->setup) >= outer_limit ||
         packer->setup->count >= GROWTH_LIMIT))
        flush(packer);
    if (!packer->setup)
        packer->setup = g_new0(Setup, 1);
    return packer->setup;
}

/* A filter may treat a file and an upstream's reply differently. */
static void pack_alone(SetupPacker *packer, guint index, bool twice)
{
    const Usage *usage = &packer->table->list[index];
    add_in_new_slot(room_in(packer, OUTER_LIMIT), packer->table, index, STOCK_FILES);
    if (twice && usage->contexts & IN(LOCATION) && !usage_is_handler(usage) &&
        usage_content(usage) == NO_USAGE)
        add_in_new_slot(packer->setup, packer->table, index, STOCK_PROXY);
}

static void pack_together(SetupPacker *packer, guint index)
{
    const Usage *usage = &packer->table->list[index];
    setup_add(room_in(packer, TOGETHER), packer->table, index,
              (Context)g_bit_nth_lsf(usage->contexts, -1), 1);
    packer->setup->joint = true;
}

/* They are read wherever the module has been at work. */
static void add_variables(Setup *setup, const UsageTable *table, guint *next)
{
    const guint slots = MAX(setup_slots(setup), 1);
    for (guint turn = 0, added = 0; turn < table->count && added < VARIABLES_EACH; turn++) {
        const guint index = *next = (*next + 1) % table->count;
        if (table->list[index].reads_variable && table->list[index].need == NO_USAGE)
            setup_add(setup, table, index, innermost_context(table->list[index].contexts),
                      1 + added++ % slots);
    }
}

/* An address, a zone or a file outlives a config, and that is where reloads go wrong. */
static bool names_resource(const Usage *usage)
{
    return strchr(usage->arguments, ':') ||
           (usage->need != NO_USAGE && strstr(usage->arguments, "sample")) ||
           strstr(usage->arguments, SAMPLE_FOLDER);
}

static bool acts_alone(const Usage *usage)
{
    return !usage->command->setter || !is_inherited(usage) || usage->command->type & COMMAND_FLAG ||
           usage->command->words->len > 0;
}

/* Such a variable tells a handler what to do, so each goes beside one, and then all do. */
static void pack_inputs(SetupPacker *packer, guint handler)
{
    const UsageTable *table = packer->table;
    guint inputs[INPUT_LIMIT];
    guint count = 0;
    for (guint index = STOCK_COUNT; index < table->count && count < INPUT_LIMIT; index++)
        if (table->list[index].sets_variable)
            inputs[count++] = index;
    for (guint turn = 0; count > 0 && turn < count + (count > 1); turn++) {
        pack_alone(packer, handler, false);
        for (guint index = 0; index < count; index++)
            if (turn == index || turn == count)
                setup_add(packer->setup, table, inputs[index], CONTEXT_LOCATION,
                          setup_slots(packer->setup));
    }
}

/* The directives that the module parses itself, beginning with those that name a resource. */
static void pack_own_setters(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    for (int lasting = 1; lasting >= 0; lasting--) {
        for (guint index = STOCK_COUNT; index < table->count; index++) {
            const Usage *usage = &table->list[index];
            if (usage->leads && !usage->command->setter && usage->contexts != IN(OWN) &&
                names_resource(usage) == lasting)
                pack_alone(packer, index, table->count < STOCK_COUNT + FEW_USAGES);
        }
    }
    flush(packer);
}

static void pack_inherited(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    packer->handler = 0;
    for (guint index = STOCK_COUNT; index < table->count; index++) {
        const Usage *usage = &table->list[index];
        if (usage->command && is_first(table, index) && is_inherited(usage))
            pack_together(packer, index);
    }
    flush(packer);
}

/* The directives that nginx parses for the module, and that no outer block takes. */
static void pack_stock_setters(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    for (guint index = STOCK_COUNT; index < table->count; index++) {
        const Usage *usage = &table->list[index];
        if (usage->command && is_first(table, index) && usage->command->setter &&
            !is_inherited(usage))
            pack_alone(packer, index, false);
    }
    flush(packer);
}

static void pack_handlers_with_inputs(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    for (guint index = STOCK_COUNT, handlers = 0;
         index < table->count && handlers < HANDLERS_BESIDE; index++) {
        if (usage_is_handler(&table->list[index]) && is_first(table, index)) {
            pack_inputs(packer, index);
            handlers++;
        }
    }
}

static void pack_other_usages(SetupPacker *packer)
{
    const UsageTable *table = packer->table;
    for (guint index = STOCK_COUNT; index < table->count; index++) {
        const Usage *usage = &table->list[index];
        if (!usage->crashes &&
            (usage->command ? !usage->leads && acts_alone(usage) : usage->reads_variable))
            pack_alone(packer, index, false);
    }
    flush(packer);
}

/* nginx does not start on one of these, so each has a setup of its own. */
static void put_crashes_first(const UsageTable *table, GQueue *queue)
{
    for (guint index = STOCK_COUNT; index < table->count; index++) {
        if (!table->list[index].crashes)
            continue;
        Setup *setup = g_new0(Setup, 1);
        add_in_new_slot(setup, table, index, STOCK_FILES);
        g_queue_push_head(queue, setup);
    }
}

void setups_queue_all(const UsageTable *table, GQueue *first, GQueue *later)
{
    SetupPacker packer = {table, .queue = first};
    pack_own_setters(&packer);
    pack_inherited(&packer);
    pack_stock_setters(&packer);
    guint variable = 0;
    for (GList *link = first->head; link; link = link->next)
        add_variables(link->data, table, &variable);
    put_crashes_first(table, first);

    packer.queue = later;
    pack_handlers_with_inputs(&packer);
    pack_other_usages(&packer);
}

Setup *setup_rest(const Setup *whole, const Setup *part, const UsageTable *table)
{
    g_autofree Setup *rest = g_new0(Setup, 1);
    for (guint index = 0; index < whole->count; index++) {
        const guint usage = whole->list[index].usage;
        if (usage >= STOCK_COUNT && !has_usage(part, usage) && !has_usage(rest, usage))
            add_in_new_slot(rest, table, usage, STOCK_FILES);
    }
    if (rest->count == 0)
        return NULL;
    if (count_outer(rest) > 0)
        add_content(rest, table, STOCK_FILES, setup_slots(rest) + 1);
    return g_steal_pointer(&rest);
}

Setup *setup_half(const Setup *setup, const UsageTable *table, guint which)
{
    Setup *half = g_memdup2(setup, sizeof *setup);
    guint seen = 0;
    /* Handlers stay where there are outer directives, which show only through them. */
    const guint outer = count_outer(setup);
    for (guint index = setup->count; index-- > 0;) {
        const Placement *placement = &setup->list[index];
        if (table->list[placement->usage].command &&
            (outer < 2 || !(CONTEXT_BIT(placement->context) & IN_SLOTS)) && seen++ % 2 == which)
            setup_remove(half, index);
    }
    if (seen < 2)
        g_clear_pointer(&half, g_free);
    return half;
}

/* Each directive is as likely as the next, however many usages it has. */
static int draw_usage(const UsageTable *table, Random *random, ContextSet contexts)
{
    for (guint draw = 0; draw < DRAWS * DRAWS; draw++) {
        guint index = random_between(random, STOCK_COUNT, table->count - 1);
        const Usage *usage = &table->list[index];
        guint end = index + 1;
        if (!is_first(table, index) || !(usage->contexts & contexts))
            continue;
        while (usage->command && end < table->count && table->list[end].command == usage->command)
            end++;
        if (random_chance(random, 60))
            index = random_between(random, index, end - 1);
        if (!table->list[index].crashes)
            return (int)index;
    }
    return NO_USAGE;
}

static void change_argument(Placement *placement, const Usage *usage, Random *random)
{
    g_auto(GStrv) arguments = g_strsplit(placement->arguments, "\t", -1);
    if (!usage->command || !arguments[0])
        return;
    g_autoptr(GPtrArray) values = arguments_sensible(usage->command);
    char **changed = &arguments[random_below(random, g_strv_length(arguments))];
    if (g_str_has_prefix(*changed, OWN_VARIABLE))
        return;
    g_free(*changed);
    *changed =
        g_strdup(values->pdata[random_below(random, random_between(random, 1, values->len))]);
    g_autofree char *joined = g_strjoinv("\t", arguments);
    if (strlen(joined) < sizeof placement->arguments)
        g_strlcpy(placement->arguments, joined, sizeof placement->arguments);
}

static void add_drawn(Setup *setup, const UsageTable *table, Random *random, ContextSet wanted,
                      guint slot)
{
    const int index = draw_usage(table, random, wanted);
    if (index == NO_USAGE)
        return;
    const ContextSet allowed = table->list[index].contexts & wanted;
    const bool in_condition = (allowed & IN(IF)) && random_chance(random, 10);
    Placement *placement = setup_add(setup, table, (guint)index,
                                     in_condition ? CONTEXT_IF : innermost_context(allowed), slot);
    if (placement && random_chance(random, 25))
        change_argument(placement, &table->list[index], random);
}

static void mutate_slot(Setup *setup, const UsageTable *table, Random *random, guint slot)
{
    ContextSet present = 0;
    for (guint index = setup->count; index-- > 0;) {
        Placement *placement = &setup->list[index];
        if (placement->slot != slot)
            continue;
        present |= CONTEXT_BIT(placement->context);
        if (placement->usage <= STOCK_PROXY && random_chance(random, 15)) {
            *placement = (Placement){STOCK_FILES + STOCK_PROXY - placement->usage, CONTEXT_LOCATION,
                                     .slot = slot};
            g_strlcpy(placement->arguments, table->list[placement->usage].arguments,
                      USAGE_TEXT_SIZE);
        } else if (placement->usage >= STOCK_COUNT && random_chance(random, 10)) {
            setup_remove(setup, index);
        } else if (random_chance(random, 20)) {
            change_argument(placement, &table->list[placement->usage], random);
        }
    }
    const ContextSet wanted = present & IN_HTTP ? IN(LOCATION) | IN(IF) : IN_SLOTS | IN(OWN);
    for (guint left = random_magnitude(random, 2); left > 0 && present; left--)
        add_drawn(setup, table, random, wanted, slot);
}

void setup_mutate(Setup *setup, const UsageTable *table, Random *random)
{
    setup->joint = false;
    if (table->count == STOCK_COUNT)
        return;
    for (guint draw = 0; draw < DRAWS && setup->count > GROWTH_LIMIT / 2; draw++)
        setup_remove_slot(setup, random_between(random, 1, setup_slots(setup)));
    while (setup->count > GROWTH_LIMIT / 2)
        setup_remove(setup, random_below(random, setup->count));
    const int fresh = draw_usage(table, random, IN_SLOTS);
    if (fresh != NO_USAGE && setup_slots(setup) < 2 * SLOTS)
        add_in_new_slot(setup, table, (guint)fresh,
                        random_chance(random, 50) ? STOCK_FILES : STOCK_PROXY);
    for (guint slot = setup_slots(setup); slot > 0; slot--)
        mutate_slot(setup, table, random, slot);
    for (guint left = random_below(random, 4); left > 0; left--)
        add_drawn(setup, table, random, ~(ContextSet)IN_SLOTS, 1);
    if (random_chance(random, 8))
        setup_add(setup, table, STOCK_TLS, CONTEXT_SERVER, 1);
}
