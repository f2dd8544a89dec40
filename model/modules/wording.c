/* nginx's messages guide the search for arguments as coverage guides a fuzzer: a try that is
 * refused in new words has got further, so the search goes on from there too. */
#include "model/modules/wording.h"

#include "model/modules/arguments.h"

#include <string.h>

enum { ATTEMPT_LIMIT = 12, NEED_LIMIT = 16, UNBLAMED_VALUES = 6 };

#define LACKING                                                                                    \
    "zone|not found|unknown|no |not |requires|must|missing|first|before|without|only|should|after"

/* How likely a usage is to be what nginx's message asks for. */
typedef enum {
    FIT_NONE,
    FIT_POSSIBLE,
    FIT_DECLARES,  /* it may declare the name that the directive uses */
    FIT_AKIN,      /* it is of the stock module that the directive builds on */
    FIT_MENTIONED, /* the message has its name */
} Fit;

/* The wordings that differ in one thing from one that nginx refused. */
typedef struct {
    GArray *changes; /* of Wording */
    guint next;
} Attempt;

bool discovery_has_room(Discovery *discovery)
{
    UsageTable *table = discovery->table;
    table->cut_short |= table->count + 1 >= USAGE_LIMIT || table->tests >= DISCOVERY_TEST_LIMIT;
    return !table->cut_short;
}

ConfigOutcome discovery_test(const Discovery *discovery, guint index, char **message)
{
    Setup setup;
    setup.count = 0;
    setup_add(&setup, discovery->table, index,
              innermost_context(discovery->table->list[index].contexts), 1);
    discovery->table->tests++;
    return setup_test(&setup, discovery->table, discovery->tester, message);
}

Usage *wording_draft(const Discovery *discovery, const Wording *wording)
{
    const ModuleCommand *command = discovery->command;
    Usage *usage = &discovery->table->list[discovery->table->count];
    *usage = (Usage){command,
                     .opens = wording->body != NULL,
                     .contexts = command_contexts(command),
                     .need = wording->need,
                     .also = wording->also,
                     .inside = wording->inside};
    g_strlcpy(usage->name, command->name, sizeof usage->name);
    g_strlcpy(usage->body, wording->body ? wording->body : "", sizeof usage->body);
    for (guint index = 0; index < wording->count; index++) {
        g_strlcat(usage->arguments, index > 0 ? "\t" : "", sizeof usage->arguments);
        g_strlcat(usage->arguments, wording->values[index], sizeof usage->arguments);
    }
    return usage;
}

bool wording_try(Discovery *discovery, const Wording *wording, char **message)
{
    if (!discovery_has_room(discovery))
        return false;
    Usage *usage = wording_draft(discovery, wording);
    if (!g_hash_table_add(discovery->tried,
                          g_strdup_printf("%s{%s}%d %d %d", usage->arguments, usage->body,
                                          usage->need, usage->also, usage->inside)))
        return false;
    const ConfigOutcome outcome = discovery_test(discovery, discovery->table->count, message);
    usage->crashes = outcome == TEST_CRASHED;
    discovery->table->count += outcome == TEST_ACCEPTED || (usage->crashes && !discovery->crashed);
    discovery->crashed |= usage->crashes;
    if (outcome == TEST_ACCEPTED)
        g_hash_table_add(discovery->used, (gpointer)discovery->command);
    return outcome == TEST_ACCEPTED;
}

static bool mentions(const char *message, const char *word)
{
    for (const char *at = message; *word && (at = strstr(at, word)); at++) {
        const char after = at[strlen(word)];
        if ((at == message || !(g_ascii_isalnum(at[-1]) || at[-1] == '_')) &&
            !g_ascii_isalnum(after) && after != '_')
            return true;
    }
    return false;
}

/* A bit for each position whose value the message has. */
static guint blamed_positions(const Wording *wording, const char *message)
{
    guint blamed = 0;
    for (guint index = 0; index < wording->count; index++) {
        const char *value = wording->values[index];
        const char *option = strchr(value, '=');
        if (mentions(message, value + (*value == '$')) || (option && mentions(message, option + 1)))
            blamed |= 1U << index;
    }
    return blamed;
}

/* What the message says apart from the values. The caller frees it. */
static char *gist_of(const Wording *wording, const char *message)
{
    GString *gist = g_string_new(NULL);
    bool quoted = false;
    for (const char *at = message; *at; at++) {
        quoted ^= *at == '"';
        if (!quoted)
            g_string_append_c(gist, *at);
    }
    for (guint index = 0; index < wording->count; index++)
        if (mentions(gist->str, wording->values[index]))
            g_string_replace(gist, wording->values[index], "", 0);
    g_string_append_printf(gist, " %u", blamed_positions(wording, message));
    return g_string_free(gist, false);
}

static Fit fit_of(const Discovery *discovery, guint index, const char *message)
{
    const Usage *usage = &discovery->table->list[index];
    const ModuleCommand *command = discovery->command;
    const bool first = index == 0 || !g_str_equal(usage[-1].name, usage->name);
    const bool declares = strstr(usage->arguments, "sample") != NULL;
    if (!usage->contexts || usage->crashes || usage->reads_variable || usage->sets_variable ||
        usage->command == command ||
        (usage->command && usage->command->family != command->family &&
         usage->command->family != FAMILY_CORE))
        return FIT_NONE;
    if (mentions(message, usage->name) && (first || declares))
        return FIT_MENTIONED;
    if (!usage->command) {
        const gsize word = strcspn(usage->name, "_");
        const bool akin = strncmp(usage->name, command->name, word + 1) == 0;
        return akin || (index == STOCK_CERTIFICATE && strstr(command->name, "ssl")) ? FIT_AKIN
                                                                                    : FIT_POSSIBLE;
    }
    if (usage->command->setter)
        return FIT_NONE;
    return declares ? FIT_DECLARES : first ? FIT_POSSIBLE : FIT_NONE;
}

/* A module's own zones are called "sample", but each of nginx's caches has another name. */
static Wording with_need(const Discovery *discovery, Wording wording, guint need)
{
    const char *zone = strstr(discovery->table->list[need].arguments, "keys_zone=");
    g_autofree char *name = zone ? g_strdup(strchr(zone, '=') + 1) : NULL;
    for (guint index = 0; name && index < wording.count; index++)
        if (g_str_equal(wording.values[index], "sample"))
            wording.values[index] = g_intern_string(g_strdelimit(name, ":", '\0'));
    *(wording.need == NO_USAGE ? &wording.need : &wording.also) = (int)need;
    return wording;
}

static void add_needs(const Discovery *discovery, GArray *changes, Wording wording,
                      const char *message, Fit most, Fit least)
{
    guint added = 0;
    const int blamed = g_bit_nth_lsf(blamed_positions(&wording, message), -1);
    if (blamed >= 0 && strstr(message, "zone") && !strchr(wording.values[blamed], '='))
        wording.values[blamed] = "sample";
    for (Fit wanted = most; wanted >= least; wanted--) {
        for (guint index = 0; index < discovery->table->count && added < NEED_LIMIT; index++) {
            if (fit_of(discovery, index, message) != wanted)
                continue;
            const Wording changed = with_need(discovery, wording, index);
            g_array_append_val(changes, changed);
            added++;
        }
    }
}

static Attempt attempt_from(const Discovery *discovery, const Wording *wording, const char *message)
{
    GArray *changes = g_array_new(false, false, sizeof(Wording));
    const guint blamed = blamed_positions(wording, message);
    const bool lacking =
        wording->also == NO_USAGE && g_regex_match_simple(LACKING, message, G_REGEX_CASELESS, 0);
    if (lacking)
        add_needs(discovery, changes, *wording, message, FIT_MENTIONED, FIT_DECLARES);
    for (guint value = 0; value < discovery->values->len; value++) {
        for (guint position = 0; position < wording->count; position++) {
            Wording changed = *wording;
            changed.values[position] = discovery->values->pdata[value];
            /* A message may quote one argument and mean another. */
            if (!blamed || blamed & 1U << position || value < UNBLAMED_VALUES)
                g_array_append_val(changes, changed);
        }
    }
    if (lacking)
        add_needs(discovery, changes, *wording, message, FIT_POSSIBLE, FIT_POSSIBLE);
    return (Attempt){changes, 0};
}

static void attempt_clear(gpointer attempt)
{
    g_array_unref(((Attempt *)attempt)->changes);
}

/* The attempt that has had the fewest tries, and of those the newest; or NULL. */
static Attempt *next_attempt(const GArray *attempts)
{
    Attempt *best = NULL;
    for (guint index = 0; index < attempts->len; index++) {
        Attempt *attempt = &g_array_index(attempts, Attempt, index);
        if (attempt->next < attempt->changes->len && (!best || attempt->next <= best->next))
            best = attempt;
    }
    return best;
}

bool wording_search(Discovery *discovery, GArray *seeds, guint tries, Wording *found)
{
    g_autoptr(GArray) attempts = g_array_new(false, false, sizeof(Attempt));
    g_autoptr(GHashTable) gists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const guint end = discovery->table->tests + tries;
    g_array_set_clear_func(attempts, attempt_clear);
    g_array_append_vals(attempts, &(Attempt){seeds, 0}, 1);
    while (discovery->table->tests < end && discovery_has_room(discovery)) {
        Attempt *first = &g_array_index(attempts, Attempt, 0);
        Attempt *attempt = first->next < seeds->len ? first : next_attempt(attempts);
        if (!attempt)
            break;
        g_autofree char *message = NULL;
        *found = g_array_index(attempt->changes, Wording, attempt->next++);
        if (wording_try(discovery, found, &message))
            return true;
        if (!message || attempts->len == ATTEMPT_LIMIT || strstr(message, "unknown \"v_") ||
            !g_hash_table_add(gists, gist_of(found, message)))
            continue;
        const Attempt further = attempt_from(discovery, found, message);
        g_array_append_val(attempts, further);
    }
    return false;
}
