/* Which sequences `corpus minimize` keeps, with runs that are made up. */
#include "fuzz/search/guided/cover.h"

enum { FEATURES = 128, SEQUENCE_LIMIT = 4 };

typedef struct {
    const char *name;
    /* For each sequence, the features of its runs: a letter each, and a blank between runs. The
     * last run repeats. A run of "!" fails, and "+" in front pins the sequence. */
    const char *sequences[SEQUENCE_LIMIT + 1];
    const char *kept;
    guint runs; /* of all together */
} Case;

static const Case cases[] = {
    {"copies-run-once", {"ab", "ab", "a"}, "k--", COVER_RUNS + 2},
    {"made-needless", {"a", "b", "abc"}, "--k", COVER_RUNS + 2},
    {"each-adds", {"ab", "bc"}, "kk", 2 * COVER_RUNS},
    {"timing-adds-nothing", {"at a", "ab"}, "-k", COVER_RUNS + 2},
    {"timing-up-to-the-last-run", {"at at at at a", "ab"}, "-k", 2 * COVER_RUNS},
    {"timing-in-a-later-run", {"a", "b bt", "t"}, "kkk", 3 * COVER_RUNS},
    {"timing-stands-in-for-none", {"abt ab", "t"}, "kk", 2 * COVER_RUNS},
    {"pinned-stands-in", {"a", "+a"}, "-k", COVER_RUNS + 1},
    {"failing-stands-in-for-none", {"ab !", "a"}, "kk", COVER_RUNS + 2},
};

static void run(CoverEntry *entry, const char *sequence)
{
    g_auto(GStrv) runs = g_strsplit(sequence + entry->pinned, " ", -1);
    const char *letters = runs[MIN(entry->runs, g_strv_length(runs) - 1)];
    guint8 reached[FEATURES] = {0};
    for (const char *letter = letters; *letter; letter++)
        reached[(guchar)*letter] = 1;
    if (g_str_equal(letters, "!"))
        cover_entry_set_aside(entry);
    else
        cover_entry_note_run(entry, reached, FEATURES);
}

static void test_case(gconstpointer data)
{
    const Case *row = data;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(CoverEntry));
    g_array_set_clear_func(entries, (GDestroyNotify)cover_entry_clear);
    for (const char *const *sequence = row->sequences; *sequence; sequence++)
        g_array_append_vals(entries, &(CoverEntry){.pinned = **sequence == '+'}, 1);

    guint runs = 0;
    for (guint round = 0; round < SEQUENCE_LIMIT * COVER_RUNS; round++) {
        for (guint index = 0; index < entries->len; index++) {
            CoverEntry *entry = &g_array_index(entries, CoverEntry, index);
            if (cover_entry_needs_run(entry)) {
                run(entry, row->sequences[index]);
                runs++;
            }
        }
        cover_choose(entries, FEATURES);
    }
    char kept[SEQUENCE_LIMIT + 1] = "";
    for (guint index = 0; index < entries->len; index++)
        kept[index] = g_array_index(entries, CoverEntry, index).kept ? 'k' : '-';
    g_assert_cmpstr(kept, ==, row->kept);
    g_assert_cmpuint(runs, ==, row->runs);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    for (gsize index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autofree char *path = g_strconcat("/cover/", cases[index].name, NULL);
        g_test_add_data_func(path, &cases[index], test_case);
    }
    return g_test_run();
}
