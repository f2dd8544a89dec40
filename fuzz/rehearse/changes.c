/* Finds the changes of behaviour. Every request goes to both servers, and again on other boots if
 * any reply differs. Similar changes are grouped, and each group's smallest request must then show
 * its change on several more boots, so that nothing is listed which only varies by chance. */
#include "fuzz/rehearse/parts.h"

#include "oracles/behaviour.h"

#include <string.h>

enum { SEARCH_ROUNDS = 2, CONFIRMING_ROUNDS = 6, SHOWN_LENGTH = 160, SHOWN_BEFORE = 30 };

typedef struct {
    char *what;
    GPtrArray *probes; /* that show it, the smallest first */
} ChangeGroup;

/* For each side, the answers of each round: an array of arrays of Behaviour. */
typedef struct {
    GPtrArray *sides[SIDE_COUNT];
    bool cut_short;
} AnswerRounds;

static void group_free(ChangeGroup *group)
{
    g_free(group->what);
    g_ptr_array_unref(group->probes);
    g_free(group);
}

static AnswerRounds rounds_new(void)
{
    AnswerRounds rounds = {0};
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        rounds.sides[side] = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    return rounds;
}

static void rounds_clear(AnswerRounds *rounds)
{
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        g_ptr_array_unref(rounds->sides[side]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AnswerRounds, rounds_clear)

static void ask_each(RehearsalBoot *boot, const GPtrArray *probes)
{
    const MoveSide side = boot_side(boot);
    for (guint i = 0; i < probes->len && !boot->trouble; i++) {
        const Probe *probe = probes->pdata[i];
        g_ptr_array_add(boot->answers, session_inquire(boot->session, &boot->state, probe, side));
        if (session_server(boot->session)->broken && !boot_wait(boot, 0)) {
            g_autofree char *cause = boot->trouble;
            boot->trouble = g_strdup_printf("at %s, %s", probe->text, cause);
        }
    }
}

static void move_and_ask(RehearsalBoot *boot, const GPtrArray *probes)
{
    if (move_make(boot))
        ask_each(boot, probes);
}

/* The new server is the one that the move leaves, or else the one that a restart would. */
static bool add_round(const Rehearser *rehearser, const GPtrArray *probes, guint round,
                      AnswerRounds *rounds, GError **error)
{
    for (MoveSide side = 0; side < SIDE_COUNT && !rounds->cut_short; side++) {
        const bool moves = side == SIDE_NEW && rehearser->goes_through;
        const BootOrder order = {moves ? move_and_ask : ask_each, probes, moves ? SIDE_OLD : side,
                                 round};
        g_auto(BootOutcome) outcome = {0};
        if (!boot_run(rehearser, &order, &outcome, error))
            return false;
        const char *trouble = outcome.no_start ? outcome.no_start : outcome.trouble;
        rounds->cut_short = trouble != NULL;
        if (trouble && side == SIDE_NEW)
            rehearsal_say(rehearser->result, LINES_FAILURES, "after the move, %s", trouble);
        else if (trouble)
            summary_unjudged(rehearser->summary, "before the move, %s", trouble);
        else
            g_ptr_array_add(rounds->sides[side], g_steal_pointer(&outcome.answers));
    }
    return true;
}

static GPtrArray *changes_at(const AnswerRounds *rounds, guint index)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new();
    g_autoptr(GPtrArray) after = g_ptr_array_new();
    GPtrArray *const samples[SIDE_COUNT] = {before, after};
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        for (guint round = 0; round < rounds->sides[side]->len; round++)
            g_ptr_array_add(samples[side],
                            ((GPtrArray *)rounds->sides[side]->pdata[round])->pdata[index]);
    return behaviour_compare(samples);
}

/* A new status in an edited location is that edit's own doing, and is listed by itself. */
static char *group_key(const AspectChange *change, const Probe *probe)
{
    g_autofree char *common = aspect_change_key(change, probe->request->path);
    GString *key = g_string_new(common);
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        if (probe->at_edit && probe->locations[side] && g_str_equal(change->what, SEEN_STATUS))
            g_string_append_printf(key, "\n%s", probe->locations[side]->pattern);
    return g_string_free(key, false);
}

static char *pair_of_values(const char *what, const char *one, const char *other)
{
    const bool ordered = strcmp(one, other) < 0;
    return g_strjoin("\n", what, ordered ? one : other, ordered ? other : one, NULL);
}

static void note_noise(GHashTable *noise, Behaviour *first, const Behaviour *again)
{
    GHashTableIter next;
    gpointer what = NULL;
    gpointer value = NULL;
    g_hash_table_iter_init(&next, first);
    while (g_hash_table_iter_next(&next, &what, &value)) {
        const char *other = behaviour_get(again, what);
        if (other && !g_str_equal(value, other))
            g_hash_table_add(noise, pair_of_values(what, value, other));
    }
}

/* One config may give either of two values, as with split_clients, and several boots may then agree
 * by chance. So such a pair is no change for any request to that location. */
static GHashTable *noise_by_location(const GPtrArray *probes, const AnswerRounds *rounds)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < probes->len; i++) {
        gpointer location = (gpointer)((const Probe *)probes->pdata[i])->locations[SIDE_NEW];
        if (!g_hash_table_contains(all, location))
            g_hash_table_insert(all, location,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
        for (MoveSide side = 0; side < SIDE_COUNT; side++) {
            GPtrArray *const *answers = (GPtrArray *const *)rounds->sides[side]->pdata;
            for (guint round = 1; round < rounds->sides[side]->len; round++)
                note_noise(g_hash_table_lookup(all, location), answers[0]->pdata[i],
                           answers[round]->pdata[i]);
        }
    }
    return all;
}

static bool is_noise(GHashTable *noise, const Probe *probe, const AspectChange *change)
{
    g_autofree char *pair = pair_of_values(change->what, change->before, change->after);
    return g_hash_table_contains(g_hash_table_lookup(noise, probe->locations[SIDE_NEW]), pair);
}

static GPtrArray *group_changes(const GPtrArray *probes, const AnswerRounds *rounds)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) noise = noise_by_location(probes, rounds);
    for (guint i = 0; i < probes->len; i++) {
        g_autoptr(GPtrArray) changes = changes_at(rounds, i);
        for (guint next = 0; next < changes->len; next++) {
            const AspectChange *change = changes->pdata[next];
            if (is_noise(noise, probes->pdata[i], change))
                continue;
            g_autofree char *key = group_key(change, probes->pdata[i]);
            ChangeGroup *group = g_hash_table_lookup(by_key, key);
            if (!group) {
                group = g_new(ChangeGroup, 1);
                *group = (ChangeGroup){g_strdup(change->what), g_ptr_array_new()};
                g_ptr_array_add(groups, group);
                g_hash_table_insert(by_key, g_steal_pointer(&key), group);
            }
            g_ptr_array_add(group->probes, probes->pdata[i]);
        }
    }
    return groups;
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte & 0x80;
}

/* A long value is shown from a little before where it differs. No word is cut, since part of a
 * secret would not be recognised and hidden. */
static char *excerpt(const char *value, const char *other)
{
    gsize start = 0;
    while (strlen(value) > SHOWN_LENGTH && value[start] && value[start] == other[start])
        start++;
    start -= MIN(start, SHOWN_BEFORE);
    while (start > 0 && is_word_byte(value[start - 1]))
        start--;
    gsize length = strnlen(value + start, SHOWN_LENGTH);
    while (is_word_byte(value[start + length]))
        length++;
    return g_strdup_printf("%s%.*s%s", start ? "..." : "", (int)length, value + start,
                           value[start + length] ? "..." : "");
}

static GPtrArray *other_places(const ChangeGroup *group)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < group->probes->len && !g_str_has_prefix(group->what, SEEN_LISTENER);
         i++) {
        const Probe *probe = group->probes->pdata[i];
        char *place = g_strdup_printf("%p %p", (const void *)probe->locations[SIDE_OLD],
                                      (const void *)probe->locations[SIDE_NEW]);
        if (g_hash_table_add(places, place) && i > 0)
            g_ptr_array_add(texts, g_strdup(probe->text));
    }
    return texts;
}

static void list_change(const Rehearser *rehearser, const ChangeGroup *group,
                        const AspectChange *seen, const Behaviour *after)
{
    const Probe *smallest = group->probes->pdata[0];
    const bool explained = g_str_equal(seen->what, SEEN_STATUS) && *seen->after >= '4';
    BehaviourChange *change = g_new(BehaviourChange, 1);
    *change = (BehaviourChange){g_strdup(smallest->text),
                                g_strdup(seen->what),
                                excerpt(seen->before, seen->after),
                                excerpt(seen->after, seen->before),
                                explained ? g_strdup(behaviour_get(after, SEEN_LOGGED)) : NULL,
                                aspect_change_effect(seen),
                                other_places(group)};
    g_ptr_array_add(rehearser->result->changes, change);
    for (guint i = 0; i < group->probes->len; i++)
        unreached_note_change(rehearser, group->probes->pdata[i], group->what);
}

static int by_effect(gconstpointer first, gconstpointer second)
{
    return (int)(*(const BehaviourChange *const *)first)->effect -
           (int)(*(const BehaviourChange *const *)second)->effect;
}

/* `index` is that of the group's smallest request in the rounds. */
static void list_if_repeated(const Rehearser *rehearser, const ChangeGroup *group,
                             const AnswerRounds *rounds, guint index)
{
    const GPtrArray *answers = rounds->sides[SIDE_NEW]->pdata[0];
    g_autoptr(GPtrArray) changes = changes_at(rounds, index);
    const guint listed = rehearser->result->changes->len;
    for (guint i = 0; i < changes->len; i++)
        if (g_str_equal(((const AspectChange *)changes->pdata[i])->what, group->what))
            list_change(rehearser, group, changes->pdata[i], answers->pdata[index]);
    if (rehearser->result->changes->len == listed)
        g_ptr_array_add(rehearser->summary->notes,
                        g_strdup_printf("%s: the %s differed, but not on every boot",
                                        ((const Probe *)group->probes->pdata[0])->text,
                                        group->what));
}

static bool confirm(const Rehearser *rehearser, const GPtrArray *groups, GError **error)
{
    /* The groups are in the order of their smallest requests. */
    g_autoptr(GPtrArray) probes = g_ptr_array_new();
    g_autofree guint *indices = g_new(guint, groups->len);
    for (guint i = 0; i < groups->len; i++) {
        Probe *smallest = ((const ChangeGroup *)groups->pdata[i])->probes->pdata[0];
        if (probes->len == 0 || probes->pdata[probes->len - 1] != smallest)
            g_ptr_array_add(probes, smallest);
        indices[i] = probes->len - 1;
    }
    g_auto(AnswerRounds) rounds = rounds_new();
    for (guint round = 0; round < CONFIRMING_ROUNDS; round++)
        if (!add_round(rehearser, probes, round, &rounds, error))
            return false;
    for (guint i = 0; i < groups->len && !rounds.cut_short; i++)
        list_if_repeated(rehearser, groups->pdata[i], &rounds, indices[i]);
    g_ptr_array_sort(rehearser->result->changes, by_effect);
    return true;
}

bool changes_find(Rehearser *rehearser, GError **error)
{
    g_auto(AnswerRounds) rounds = rounds_new();
    g_autoptr(GPtrArray) groups = NULL;
    for (guint round = 0; round < SEARCH_ROUNDS && (!groups || groups->len > 0); round++) {
        if (!add_round(rehearser, rehearser->probes, round, &rounds, error))
            return false;
        if (rounds.cut_short)
            return true;
        g_clear_pointer(&groups, g_ptr_array_unref);
        groups = group_changes(rehearser->probes, &rounds);
    }
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        rehearser->answers[side] = g_ptr_array_ref(rounds.sides[side]->pdata[0]);
    rehearser->result->requests = rehearser->probes->len;
    return groups->len == 0 || confirm(rehearser, groups, error);
}
