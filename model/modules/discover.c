/* Goes through the directives and variables, and varies each wording that nginx has taken. */
#include "model/modules/discover.h"

#include "model/modules/arguments.h"

#include <string.h>

enum {
    FIRST_TRIES = 160, /* for one number of arguments, while the directive has no usage */
    FURTHER_TRIES = 40,
    FURTHER_COUNTS = 2, /* of arguments, once it has one */
    FREE_VALUES = 3,
    PASS_LIMIT = 3,
};

#define NONSENSE "zq9x"

/* Tries each value at one position, but only one for each option. */
static void sweep(Discovery *discovery, Wording wording, guint position, const GPtrArray *values,
                  guint most)
{
    const char *taken = "";
    for (guint index = 0; index < MIN(values->len, most); index++) {
        const char *value = wording.values[position] = values->pdata[index];
        const char *sign = strchr(taken, '=');
        if (!(sign && strncmp(value, taken, (gsize)(sign - taken) + 1) == 0) &&
            wording_try(discovery, &wording, NULL))
            taken = value;
    }
}

static bool takes_any_word(Discovery *discovery, Wording wording, guint position)
{
    if (!discovery_has_room(discovery))
        return false;
    wording.values[position] = NONSENSE;
    wording_draft(discovery, &wording);
    return discovery_test(discovery, discovery->table->count, NULL) == TEST_ACCEPTED;
}

/* Each keyword is another path through the module. Returns whether the last argument may be any
 * word, as further ones then may too. */
static bool vary(Discovery *discovery, const Wording *wording, guint first)
{
    const ModuleCommand *command = discovery->command;
    g_autoptr(GPtrArray) own = arguments_of_setter(command);
    g_autoptr(GPtrArray) suggested = arguments_suggested(command);
    bool any = false;
    for (guint position = first; position < wording->count; position++) {
        if (g_str_has_prefix(wording->values[position], OWN_VARIABLE))
            continue;
        any = !command->setter && takes_any_word(discovery, *wording, position);
        if (any && first > 0)
            continue;
        if (any && suggested->len == 0) {
            words_add(suggested, argument_usual(command, 1));
            words_add(suggested, argument_usual(command, 2));
            words_add(suggested, "on");
        }
        sweep(discovery, *wording, position, suggested, FREE_VALUES);
        sweep(discovery, *wording, position, own, any ? 2 * FREE_VALUES : G_MAXUINT);
    }
    g_autoptr(GPtrArray) bodies = wording->body ? bodies_suggested(command) : g_ptr_array_new();
    for (guint index = 0; index < bodies->len; index++) {
        Wording changed = *wording;
        changed.body = bodies->pdata[index];
        if (wording_try(discovery, &changed, NULL))
            discovery->table->list[discovery->table->count - 1].leads = true;
    }
    return any;
}

/* `shorter` is a wording that nginx took, or one with no arguments. */
static GArray *seeds_for(const Discovery *discovery, const Wording *shorter, guint count)
{
    const ModuleCommand *command = discovery->command;
    g_autoptr(GPtrArray) suggested = arguments_suggested(command);
    g_autofree char *defined = g_strconcat(OWN_VARIABLE, command->name, NULL);
    GArray *seeds = g_array_new(false, false, sizeof(Wording));
    Wording usual = *shorter;
    for (usual.count = 0; usual.count < count; usual.count++)
        usual.values[usual.count] = argument_usual(command, usual.count);
    Wording hinted = usual;
    for (guint index = 0; index < MIN(count, suggested->len); index++)
        hinted.values[command->setter ? index : count - 1 - index] = suggested->pdata[index];
    Wording longer = usual;
    memcpy(longer.values, shorter->values, shorter->count * sizeof *longer.values);
    Wording defining = hinted;
    defining.values[0] = g_intern_string(defined);
    const Wording *const each[] = {shorter->count > 0 ? &longer : &hinted, &usual, &defining};
    /* What a shorter form needed, this one may do without. */
    for (gsize index = 0; index < (count > 0 && !command->setter ? 3U : 2U); index++) {
        Wording alone = *each[index];
        alone.need = alone.also = NO_USAGE;
        g_array_append_val(seeds, alone);
        g_array_append_vals(seeds, each[index], 1);
    }
    return seeds;
}

static bool is_misplaced(Discovery *discovery, const Wording *wording)
{
    g_autofree char *message = NULL;
    wording_draft(discovery, wording);
    discovery_test(discovery, discovery->table->count, &message);
    return message && (strstr(message, "is not allowed here") || strstr(message, "unknown direct"));
}

/* The innermost of the module's own blocks that has a place for the command. */
static bool find_block(Discovery *discovery, Wording *wording)
{
    for (guint index = discovery->table->count;
         index-- > STOCK_COUNT && discovery_has_room(discovery);) {
        const Usage *usage = &discovery->table->list[index];
        wording->inside = (int)index;
        if (usage->opens && !usage->crashes && usage[-1].command != usage->command &&
            !is_misplaced(discovery, wording))
            return true;
    }
    return false;
}

/* The search may have changed a name that was never at fault, but others will ask for "sample". */
static void restore_name(Discovery *discovery, Wording *found)
{
    UsageTable *table = discovery->table;
    Wording named = *found;
    named.values[0] = argument_usual(discovery->command, 0);
    g_autoptr(GPtrArray) suggested = arguments_suggested(discovery->command);
    const guint own = table->count - 1;
    if (found->count < 2 || suggested->len > 0 ||
        g_str_has_prefix(found->values[0], OWN_VARIABLE) || !wording_try(discovery, &named, NULL))
        return;
    table->list[own] = table->list[--table->count];
    *found = named;
}

static bool has_crashed(const UsageTable *table, const ModuleCommand *command)
{
    for (guint index = STOCK_COUNT; index < table->count; index++)
        if (table->list[index].command == command && table->list[index].crashes)
            return true;
    return false;
}

static void discover_command(Discovery *discovery, const ModuleCommand *command)
{
    g_autoptr(GPtrArray) values = arguments_all(command);
    g_autoptr(GPtrArray) bodies = command->type & COMMAND_BLOCK ? bodies_suggested(command) : NULL;
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Wording best = {.body = bodies ? bodies->pdata[0] : NULL,
                    .need = NO_USAGE,
                    .also = NO_USAGE,
                    .inside = NO_USAGE};
    discovery->command = command;
    discovery->values = values;
    discovery->tried = tried;
    discovery->crashed = has_crashed(discovery->table, command);
    if (command_contexts(command) == IN(OWN) && !find_block(discovery, &best))
        return;
    guint further = 0;
    for (guint count = 0, counts = 0; count <= MOST_ARGUMENTS && counts <= FURTHER_COUNTS + 1;
         count++) {
        const bool used = g_hash_table_contains(discovery->used, command);
        if (!command_takes(command, count) ||
            (used && (command->setter || further++ >= FURTHER_COUNTS)))
            continue;
        counts++;
        Wording found;
        if (!wording_search(discovery, seeds_for(discovery, &best, count),
                            used ? FURTHER_TRIES : FIRST_TRIES, &found))
            continue;
        Usage *usage = &discovery->table->list[discovery->table->count - 1];
        restore_name(discovery, &found);
        const bool adds_nothing = vary(discovery, &found, best.count) && used;
        usage->leads = !adds_nothing || found.need != best.need;
        if (adds_nothing)
            break;
        best = found;
    }
}

/* Keeps the usage if nginx accepts it. */
static bool try_variable(Discovery *discovery, Usage usage, const char *name, const char *arguments)
{
    UsageTable *table = discovery->table;
    if (!discovery_has_room(discovery))
        return false;
    g_strlcpy(usage.name, name, sizeof usage.name);
    g_strlcpy(usage.arguments, arguments, sizeof usage.arguments);
    table->list[table->count] = usage;
    const bool accepted = discovery_test(discovery, table->count, NULL) == TEST_ACCEPTED;
    table->count += accepted;
    return accepted;
}

/* A module may add its variables only once a config has used its handler. */
static int first_handler(const UsageTable *table)
{
    for (guint index = STOCK_COUNT; index < table->count; index++)
        if (usage_is_handler(&table->list[index]))
            return (int)index;
    return NO_USAGE;
}

static void discover_variable(Discovery *discovery, const char *name, Context context)
{
    const bool http = context == CONTEXT_LOCATION;
    const bool is_prefix = g_str_has_suffix(name, "_");
    const char *reader = http ? HTTP_READER : STREAM_READER;
    g_autofree char *reading =
        g_strconcat(http ? HTTP_READING : STREAM_READING, "$", name, is_prefix ? "a" : "", NULL);
    Usage usage = {.reads_variable = true,
                   .contexts = CONTEXT_BIT(context),
                   .need = NO_USAGE,
                   .also = NO_USAGE};
    if (!try_variable(discovery, usage, reader, reading)) {
        usage.need = http ? first_handler(discovery->table) : NO_USAGE;
        if (usage.need == NO_USAGE || !try_variable(discovery, usage, reader, reading))
            return;
    }
    /* nginx lets a config set only those that are the module's input, such as a key. */
    g_autofree char *setting = g_strconcat("$", name, "\t$arg_a", NULL);
    usage.reads_variable = false;
    usage.sets_variable = true;
    if (http && !is_prefix)
        try_variable(discovery, usage, "set", setting);
}

static void discover_variables(Discovery *discovery, const ModuleFacts *module)
{
    bool stream = false;
    for (guint index = 0; index < module->commands->len; index++)
        stream |= ((const ModuleCommand *)module->commands->pdata[index])->family == FAMILY_STREAM;
    for (guint index = 0; index < module->variables->len; index++)
        discover_variable(discovery, module->variables->pdata[index],
                          stream ? CONTEXT_STREAM_SERVER : CONTEXT_LOCATION);
}

/* Blocks and declarations come first, since others may need them. */
static int by_depth(gconstpointer first, gconstpointer second)
{
    const ModuleCommand *const pair[] = {*(ModuleCommand *const *)first,
                                         *(ModuleCommand *const *)second};
    int depths[2];
    for (gsize index = 0; index < G_N_ELEMENTS(pair); index++)
        depths[index] = 2 * (int)innermost_context(command_contexts(pair[index])) +
                        !(pair[index]->type & COMMAND_BLOCK);
    return depths[0] - depths[1];
}

/* Takes away the contexts of those that this nginx was built without. */
static void check_stock_usages(const Discovery *discovery)
{
    UsageTable *table = discovery->table;
    for (guint index = 0; index < STOCK_COUNT; index++)
        if (!(table->list[index].contexts & IN(MAIL_SERVER)) &&
            discovery_test(discovery, index, NULL) != TEST_ACCEPTED)
            table->list[index].contexts = 0;
}

static void discover_commands(Discovery *discovery, const GPtrArray *modules)
{
    GHashTable *used = discovery->used;
    g_autoptr(GPtrArray) commands = g_ptr_array_new();
    for (guint index = 0; index < modules->len; index++)
        g_ptr_array_extend(commands, ((const ModuleFacts *)modules->pdata[index])->commands, NULL,
                           NULL);
    g_ptr_array_sort(commands, by_depth);
    /* A directive that has failed gets another turn if others have succeeded since. */
    g_autofree guint *known_at = g_new0(guint, commands->len + 1);
    for (guint pass = 0; pass < PASS_LIMIT; pass++) {
        for (guint index = 0; index < commands->len; index++) {
            if (g_hash_table_contains(used, commands->pdata[index]) ||
                (pass > 0 && known_at[index] == g_hash_table_size(used)))
                continue;
            discover_command(discovery, commands->pdata[index]);
            known_at[index] = g_hash_table_size(used);
        }
    }
}

void usages_discover(UsageTable *table, const GPtrArray *modules, ConfigTester *tester)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    Discovery discovery = {table, tester, .used = used};
    usage_table_init(table);
    check_stock_usages(&discovery);
    discover_commands(&discovery, modules);
    for (guint index = 0; index < modules->len; index++)
        discover_variables(&discovery, modules->pdata[index]);
}
