/* A figure is suspect from its second new high, and only in the process that it belongs to. */
#include "tests/oracles/fixtures.h"

#include "oracles/growth.h"

enum { WINDOWS = 6, BUCKET = 7 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Growth, growth_free)

typedef struct {
    const char *name;
    gint64 values[WINDOWS];
    const char *suspect; /* an x for each window in which it is */
} Course;

static const Course courses[] = {
    {"flat", {5, 5, 5, 5, 5, 5}, "......"},
    {"warm-up", {5, 9, 9, 9, 9, 9}, "......"},
    {"falling", {9, 8, 7, 6, 5, 4}, "......"},
    {"sawtooth", {5, 9, 5, 9, 5, 9}, "......"},
    {"steady-leak", {5, 6, 7, 8, 9, 10}, "..xxxx"},
    {"rare-leak", {5, 6, 6, 6, 6, 7}, ".....x"},
    {"leak-under-a-sawtooth", {5, 9, 6, 10, 7, 11}, "...x.x"},
};

static void show(Observation *seen, gint64 *buckets, Figure figure, gint64 value)
{
    g_array_set_size(seen->processes, 0);
    g_array_set_size(seen->zones, 0);
    Process *worker = add_process(seen, 10, ROLE_WORKER, buckets);
    if (figure == FIGURE_SLAB)
        add_zone(seen, "zone", value);
    else
        worker->figures[figure] = value;
    if (figure == FIGURE_HEAP)
        buckets[BUCKET] = value;
}

static void test_course(gconstpointer data)
{
    const Course *course = data;
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++) {
        g_autoptr(Growth) growth = growth_new();
        g_autoptr(Observation) seen = observation_new();
        gint64 buckets[HEAP_BUCKETS] = {0};
        char suspect[WINDOWS + 1] = {0};
        for (guint window = 0; window < WINDOWS; window++) {
            g_autoptr(GArray) rises = g_array_new(false, false, sizeof(Rise));
            show(seen, buckets, figure, course->values[window]);
            growth_observe(growth, seen, 0, window, rises);
            suspect[window] = rises->len ? 'x' : '.';
            g_assert_cmpuint(rises->len, <=, 1);
            if (rises->len)
                g_assert_cmpint(g_array_index(rises, Rise, 0).figure, ==, figure);
        }
        g_assert_cmpstr(suspect, ==, course->suspect);
    }
}

/* Each makes the observation of one window, and returns the lineage. */
typedef guint (*Scene)(Observation *seen, gint64 *buckets, int window);

static guint larger_successors(Observation *seen, gint64 *buckets, int window)
{
    add_process(seen, 10 + window, ROLE_WORKER, buckets)->figures[FIGURE_MAPPED] = window;
    return 0;
}

static guint draining_worker(Observation *seen, gint64 *buckets, int window)
{
    Process *worker = add_process(seen, 10, ROLE_WORKER, buckets);
    worker->exiting = true;
    worker->figures[FIGURE_DESCRIPTORS] = window;
    return 0;
}

static guint first_reading_is_late(Observation *seen, gint64 *buckets, int window)
{
    add_process(seen, 10, ROLE_WORKER, buckets)->figures[FIGURE_POOL] =
        window == 0 ? UNREAD : MIN(window, 2);
    return 0;
}

static guint heap_is_not_counted(Observation *seen, gint64 *buckets, int window)
{
    (void)buckets;
    (void)window;
    add_process(seen, 10, ROLE_WORKER, NULL)->figures[FIGURE_HEAP] = UNREAD;
    return 0;
}

static guint sites_warm_up_in_turn(Observation *seen, gint64 *buckets, int window)
{
    buckets[window] = 100;
    add_process(seen, 10, ROLE_WORKER, buckets)->figures[FIGURE_HEAP] = 100 * (window + 1);
    return 0;
}

static guint leak_beside_a_shrinking_cache(Observation *seen, gint64 *buckets, int window)
{
    buckets[0] = 1000 - 100 * window;
    buckets[BUCKET] = window;
    add_process(seen, 10, ROLE_WORKER, buckets)->figures[FIGURE_HEAP] = buckets[0] + window;
    return 0;
}

static guint descriptors_handed_down(Observation *seen, gint64 *buckets, int window)
{
    add_process(seen, 10 + window, ROLE_MASTER, buckets)->figures[FIGURE_DESCRIPTORS] = 8 + window;
    return window;
}

static guint clean_upgrades(Observation *seen, gint64 *buckets, int window)
{
    add_process(seen, 10 + window, ROLE_MASTER, buckets)->figures[FIGURE_DESCRIPTORS] = 8;
    add_zone(seen, "zone", 100 * window);
    return window;
}

static guint one_leak_among_changing_workers(Observation *seen, gint64 *buckets, int window)
{
    add_process(seen, 2, ROLE_MASTER, buckets)->figures[FIGURE_MAPPED] = window;
    add_process(seen, 10 + window, ROLE_WORKER, buckets);
    return 0;
}

typedef struct {
    const char *name;
    Scene scene;
    guint rises;
    Rise last;
} Story;

static const Story stories[] = {
    {"larger-successors", larger_successors},
    {"draining-worker", draining_worker},
    {"first-reading-is-late", first_reading_is_late},
    {"heap-is-not-counted", heap_is_not_counted},
    {"sites-warm-up-in-turn", sites_warm_up_in_turn},
    {"clean-upgrades", clean_upgrades},
    {"shrinking-cache", leak_beside_a_shrinking_cache, 4, {FIGURE_HEAP, ROLE_WORKER, BUCKET, 4}},
    {"handed-down", descriptors_handed_down, 4, {FIGURE_DESCRIPTORS, ROLE_MASTER, 0, 4}},
    {"changing-workers", one_leak_among_changing_workers, 4, {FIGURE_MAPPED, ROLE_MASTER, 0, 4}},
};

static void test_story(gconstpointer data)
{
    const Story *story = data;
    g_autoptr(Growth) growth = growth_new();
    g_autoptr(GArray) rises = g_array_new(false, false, sizeof(Rise));
    gint64 buckets[HEAP_BUCKETS] = {0};
    for (int window = 0; window < WINDOWS; window++) {
        g_autoptr(Observation) seen = observation_new();
        const guint lineage = story->scene(seen, buckets, window);
        growth_observe(growth, seen, lineage, window, rises);
    }
    g_assert_cmpuint(rises->len, ==, story->rises);
    if (rises->len == 0)
        return;
    const Rise *last = &g_array_index(rises, Rise, rises->len - 1);
    g_assert_cmpint(last->figure, ==, story->last.figure);
    g_assert_cmpint(last->role, ==, story->last.role);
    g_assert_cmpuint(last->key, ==, story->last.key);
    g_assert_cmpuint(last->previous, ==, story->last.previous);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    ADD_ROWS("/course", courses, test_course)
    ADD_ROWS("/story", stories, test_story)
    return g_test_run();
}
