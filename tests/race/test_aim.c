/* The pure parts of a race: windows from events, the search against a simulated server, the table.
 */
#include "fuzz/report/race_table.h"
#include "fuzz/search/race/aim.h"

#include <stdlib.h>

enum { WORKER = 10, OTHER_WORKER = 11, MASTER = 1 };

#define OPENS(pid, time)                                                                           \
    {                                                                                              \
        DUTY_OPEN, pid, WHO_WORKER, WHO_ANY, false, time                                           \
    }
#define CLOSES(pid, time)                                                                          \
    {                                                                                              \
        DUTY_CLOSE, pid, WHO_WORKER, WHO_ANY, false, time                                          \
    }
#define PASSES(part, pid, time)                                                                    \
    {                                                                                              \
        DUTY_FIRST_PART + (part), pid, WHO_WORKER, WHO_ANY, false, time                            \
    }
#define KILLS(pid, time)                                                                           \
    {                                                                                              \
        DUTY_FIRST_PART, pid, WHO_WORKER, WHO_ANY, true, time                                      \
    }

typedef struct {
    const char *name;
    RaceEvent events[6];
    guint parts;
    bool hit;
    gint64 distance; /* of the last part */
} WindowCase;

/* clang-format off */
static const WindowCase window_cases[] = {
    {"inside", {OPENS(WORKER, 100), PASSES(0, MASTER, 150), CLOSES(WORKER, 200)}, 1, true, 0},
    {"early", {OPENS(WORKER, 100), PASSES(0, MASTER, 70), CLOSES(WORKER, 200)}, 1, false, -30},
    {"late", {OPENS(WORKER, 100), PASSES(0, MASTER, 260), CLOSES(WORKER, 200)}, 1, false, 60},
    {"nearest-of-two", {OPENS(WORKER, 100), CLOSES(WORKER, 200), PASSES(0, MASTER, 480),
                        OPENS(WORKER, 500), CLOSES(WORKER, 600)}, 1, false, -20},
    {"closed-only-by-its-own", {OPENS(WORKER, 100), CLOSES(OTHER_WORKER, 120),
                                PASSES(0, MASTER, 150), CLOSES(WORKER, 200)}, 1, true, 0},
    {"closed-by-the-master", {OPENS(WORKER, 100), {DUTY_CLOSE, MASTER, WHO_MASTER, WHO_MASTER, false, 120},
                              PASSES(0, OTHER_WORKER, 150)}, 1, false, 30},
    {"not-inside-itself", {OPENS(WORKER, 100), PASSES(0, WORKER, 100), CLOSES(WORKER, 200)}, 1, false, 0},
    {"kill-by-effect", {KILLS(WORKER, 95), OPENS(WORKER, 100)}, 1, true, 0},
    {"kill-outrun", {OPENS(WORKER, 100), KILLS(WORKER, 195), CLOSES(WORKER, 200)}, 1, false, 1},
    {"kill-of-another", {OPENS(WORKER, 100), KILLS(OTHER_WORKER, 150), CLOSES(WORKER, 200)}, 1, false, 1},
    {"all-of", {OPENS(WORKER, 100), PASSES(0, MASTER, 120), PASSES(1, MASTER, 180),
                CLOSES(WORKER, 200)}, 2, true, 0},
    {"all-of-in-two-windows", {OPENS(WORKER, 100), PASSES(0, MASTER, 190), CLOSES(WORKER, 200),
                               OPENS(WORKER, 300), PASSES(1, MASTER, 305), CLOSES(WORKER, 400)}, 2, false, 105},
};
/* clang-format on */

static void test_window(gconstpointer data)
{
    const WindowCase *row = data;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(RaceEvent));
    for (gsize index = 0; index < G_N_ELEMENTS(row->events) && row->events[index].pid; index++)
        g_array_append_val(events, row->events[index]);
    const WindowMeasurement seen = measure_window(events, row->parts, 0);
    g_assert_true(seen.opened);
    g_assert_cmpint(seen.hit, ==, row->hit);
    g_assert_cmpint(seen.parts[row->parts - 1].distance, ==, row->distance);
}

/* A server whose window of 5 µs opens 80 to 100 µs after a request, or 400 µs when it is cold. It
 * gives no cues, so this is the steering alone. A kill before the window leaves no window. */
static bool simulate_trial(Aim *aim, Racer *racers, Random *world)
{
    enum { WIDTH = 5000, COLD = 400000, WARM = 80000, JITTER = 20000, REPLY = 100000 };
    const bool dry_run = aim_choose(aim, racers);
    const gint64 latency = dry_run ? COLD : WARM + random_below(world, JITTER);
    for (guint index = 0; index < 2; index++)
        racers[index].started_at = racers[index].ended_at = racers[index].offset;
    racers[0].ended_at += latency + REPLY;
    if (dry_run)
        racers[1].started_at = racers[1].ended_at = racers[0].ended_at;
    racers[1].victim = WORKER;

    const gint64 opening = racers[0].started_at + latency;
    const gint64 kill = racers[1].started_at;
    const RaceEvent all[] = {KILLS(WORKER, kill), OPENS(WORKER, opening),
                             CLOSES(WORKER, opening + WIDTH)};
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(RaceEvent));
    g_array_append_vals(events, all, 1U + (kill > opening) + (kill > opening + WIDTH));
    const WindowMeasurement seen = measure_window(events, 1, 0);
    aim_learn(aim, racers, &seen);
    return seen.hit;
}

static int by_value(const void *first, const void *second)
{
    return (int)*(const guint *)first - (int)*(const guint *)second;
}

static guint median_first_hit(bool uniform)
{
    enum { SEARCHES = 21, TRIAL_LIMIT = 5000 };
    g_autoptr(Step) request = step_parse("request GET /", NULL);
    g_autoptr(Step) kill = step_new(STEP_KILL);
    guint firsts[SEARCHES];
    for (guint seed = 0; seed < SEARCHES; seed++) {
        Aim aim = {random_new(seed), .racers = 2, .parts = 1, .uniform = uniform};
        Random world = random_new(~seed);
        Racer racers[2] = {{.step = request}, {.step = kill}};
        for (firsts[seed] = 1; firsts[seed] < TRIAL_LIMIT && !simulate_trial(&aim, racers, &world);)
            firsts[seed]++;
    }
    qsort(firsts, SEARCHES, sizeof *firsts, by_value);
    return firsts[SEARCHES / 2];
}

static void test_steering(void)
{
    const guint guided = median_first_hit(false);
    const guint uniform = median_first_hit(true);
    g_test_message("first hit: trial %u guided, %u uniform", guided, uniform);
    g_assert_cmpuint(5 * guided, <=, uniform);
}

static void test_table(void)
{
    enum { COUNT = 1000 };
    g_autofree RaceSample *samples = g_new(RaceSample, COUNT);
    for (guint index = 0; index < COUNT; index++)
        samples[index] = (RaceSample){(gint64)index * 20 - 4000, index % 2 == 0, index % 10 == 0};
    samples[0].offset = -G_GINT64_CONSTANT(3000000000);
    samples[2].offset = G_GINT64_CONSTANT(3000000000);
    g_autoptr(GArray) rows = race_table_rows(samples, COUNT);
    guint64 windows = 0;
    guint64 hits = 0;
    for (guint index = 0; index < rows->len; index++) {
        const RaceRow *row = &g_array_index(rows, RaceRow, index);
        windows += row->windows;
        hits += row->hits;
        if (index > 0)
            g_assert_cmpint(row[-1].offset + row[-1].width, <=, row->offset);
    }
    g_assert_cmpuint(windows, ==, COUNT / 2);
    g_assert_cmpuint(hits, ==, COUNT / 10);
    g_assert_cmpuint(rows->len, <, 30);
    g_autofree char *csv = race_table_csv(rows);
    g_assert_true(g_str_has_prefix(csv, "offset,counts,triggers\n"));
    g_assert_nonnull(g_strrstr(csv, "\n-1000,25,0.2000\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (gsize index = 0; index < G_N_ELEMENTS(window_cases); index++) {
        g_autofree char *path = g_strconcat("/windows/", window_cases[index].name, NULL);
        g_test_add_data_func(path, &window_cases[index], test_window);
    }
    g_test_add_func("/steering", test_steering);
    g_test_add_func("/table", test_table);
    return g_test_run();
}
