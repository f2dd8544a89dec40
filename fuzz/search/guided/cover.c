/* A greedy cover of the features. */
#include "fuzz/search/guided/cover.h"

void cover_entry_note_run(CoverEntry *entry, const guint8 *reached, guint size)
{
    const bool first = entry->runs++ == 0;
    GArray *steady = g_array_new(false, false, sizeof(guint));
    for (guint index = 0; index < (first ? size : entry->feature_count); index++) {
        const guint feature = first ? index : entry->features[index];
        if (reached[feature])
            g_array_append_val(steady, feature);
    }
    cover_entry_clear(entry);
    entry->feature_count = steady->len;
    entry->features = (guint *)g_array_free(steady, false);
}

void cover_entry_set_aside(CoverEntry *entry)
{
    cover_entry_clear(entry);
    *entry = (CoverEntry){.pinned = true, .runs = COVER_RUNS};
}

bool cover_entry_needs_run(const CoverEntry *entry)
{
    return entry->runs == 0 || (entry->kept && entry->runs < COVER_RUNS);
}

void cover_entry_clear(CoverEntry *entry)
{
    g_clear_pointer(&entry->features, g_free);
    entry->feature_count = 0;
}

/* Whether it reaches a feature that exactly `count` of the kept sequences reach. */
static bool has_feature_held_by(const CoverEntry *entry, const int *holders, int count)
{
    for (guint index = 0; index < entry->feature_count; index++) {
        if (holders[entry->features[index]] == count)
            return true;
    }
    return false;
}

static void set_kept(CoverEntry *entry, int *holders, bool kept)
{
    entry->kept = kept;
    for (guint index = 0; index < entry->feature_count; index++)
        holders[entry->features[index]] += kept ? 1 : -1;
}

/* Keeps each sequence that adds a feature, and then drops those that later ones made needless. */
void cover_choose(GArray *entries, guint size)
{
    g_autofree int *holders = g_new0(int, size);
    for (guint index = 0; index < entries->len; index++) {
        CoverEntry *entry = &g_array_index(entries, CoverEntry, index);
        entry->kept = false;
        if (entry->pinned || has_feature_held_by(entry, holders, 0))
            set_kept(entry, holders, true);
    }
    for (guint index = entries->len; index-- > 0;) {
        CoverEntry *entry = &g_array_index(entries, CoverEntry, index);
        if (entry->kept && !entry->pinned && !has_feature_held_by(entry, holders, 1))
            set_kept(entry, holders, false);
    }
}
