/* An append-only store in shared memory. */
#include "fuzz/guided/shelf.h"

#include <string.h>

enum { ARENA_WORDS = 1 << 27, BUG_LIMIT = 64, BUG_SIZE = 4096 };

struct Shelf {
    _Atomic guint8 reached[FEATURE_COUNT];
    _Atomic guint tickets[TICKET_COUNT];
    _Atomic guint bug_count;
    char bugs[BUG_LIMIT][BUG_SIZE];
    /* Each entry has a feature of its own, so there are no more entries than features. */
    _Atomic guint entry_count;
    _Atomic gsize places[FEATURE_COUNT]; /* in the arena, from 1; 0 until it is written */
    _Atomic gsize used;
    guint32 arena[ARENA_WORDS];
};

Shelf *shelf_new(void)
{
    return shared_new(sizeof(Shelf));
}

void shelf_free(Shelf *shelf)
{
    shared_free(shelf, sizeof(Shelf));
}

/* With no room, the text still reaches the corpus folder; only the other jobs miss it. */
static void keep(Shelf *shelf, const Entry *head, const GArray *features, const char *text)
{
    const gsize bytes = sizeof *head + features->len * sizeof(guint32) + head->text_length + 1;
    const gsize words = bytes / sizeof(guint32) + 1;
    const gsize place = atomic_fetch_add(&shelf->used, words);
    if (place + words > ARENA_WORDS)
        return;
    Entry *entry = (Entry *)&shelf->arena[place];
    *entry = *head;
    memcpy(entry->features, features->data, features->len * sizeof(guint32));
    memcpy(entry->features + features->len, text, head->text_length + 1);
    shelf->places[shelf->entry_count++] = place + 1;
}

Gain shelf_offer(Shelf *shelf, guint author, const Feedback *feedback, const char *text)
{
    Gain gain = {0};
    g_autoptr(GArray) fresh = g_array_new(false, false, sizeof(guint32));
    for (guint32 feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!feedback->features[feature] || shelf->reached[feature] ||
            atomic_exchange(&shelf->reached[feature], 1))
            continue;
        g_array_append_val(fresh, feature);
        gain.edges += feature < FEATURES_MATCHES;
        gain.module_steps += feature >= FEATURES_MODULES && feature < FEATURES_MODEL;
    }
    gain.features = fresh->len;
    const bool favoured = (gain.edges || gain.module_steps) && !feedback->cut_short;
    if (fresh->len > 0)
        keep(shelf, &(Entry){author, favoured, fresh->len, (guint)strlen(text)}, fresh, text);
    return gain;
}

const Entry *shelf_entry(const Shelf *shelf, guint index)
{
    const gsize place = index < FEATURE_COUNT ? shelf->places[index] : 0;
    return place ? (const Entry *)&shelf->arena[place - 1] : NULL;
}

const char *entry_text(const Entry *entry)
{
    return (const char *)(entry->features + entry->feature_count);
}

guint shelf_take_ticket(Shelf *shelf, Ticket ticket)
{
    return shelf->tickets[ticket]++;
}

void shelf_set_bugs(Shelf *shelf, const GPtrArray *bugs)
{
    for (guint index = shelf->bug_count; index < MIN(bugs->len, BUG_LIMIT); index++) {
        g_strlcpy(shelf->bugs[index], g_ptr_array_index(bugs, index), BUG_SIZE);
        shelf->bug_count++;
    }
}

void shelf_get_bugs(const Shelf *shelf, GPtrArray *bugs)
{
    while (bugs->len < shelf->bug_count)
        g_ptr_array_add(bugs, g_strdup(shelf->bugs[bugs->len]));
}
