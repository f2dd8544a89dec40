/* What goes on growing is a leak, and each is named by its own site. */
#include "tests/oracles/fixtures.h"

#include "oracles/leak.h"

#include <string.h>

enum { SAMPLES = 4, WATCHED = 10, SITE = GAUGE_BUCKETS + 1, OTHER_SITE = GAUGE_BUCKETS + 2 };

typedef struct {
    const char *name;
    guint gauge;
    gint64 values[SAMPLES]; /* after 0, 20, 60 and 140 repetitions */
    bool climbs;
} Curve;

static const Curve curves[] = {
    {"flat", SITE, {9, 9, 9, 9}, false},
    {"falling", SITE, {900, 800, 600, 200}, false},
    {"one-byte-each-time", SITE, {0, 20, 60, 140}, true},
    {"once-in-twenty", FIGURE_DESCRIPTORS, {8, 9, 11, 15}, true},
    {"leak-after-a-warm-up", SITE, {0, 60, 100, 180}, true},
    {"warm-up", SITE, {0, 4096, 4096, 4096}, false},
    {"cache-that-fills", SITE, {0, 2000, 6000, 6400}, false},
    {"one-late-step", SITE, {0, 0, 0, 4096}, false},
    {"zone", GAUGE_ZONES + 3, {0, 1280, 3840, 8960}, true},
    {"heap-total-alone", FIGURE_HEAP, {0, 20, 60, 140}, false},
    {"resident-drift", FIGURE_RESIDENT, {0, 81920, 245760, 573440}, false},
    {"resident-loss", FIGURE_RESIDENT, {0, 20 << 16, 60 << 16, 140 << 16}, true},
};

static void test_curve(gconstpointer data)
{
    static const guint repeats[SAMPLES] = {0, 20, 60, 140};
    const Curve *curve = data;
    Sample samples[SAMPLES] = {0};
    for (guint index = 0; index < SAMPLES; index++) {
        samples[index].repeats = repeats[index];
        samples[index].gauges[curve->gauge] = curve->values[index];
    }
    Climb climb;
    bool climbs = climb_start(&climb, &samples[0], &samples[1]);
    for (guint index = 2; index < SAMPLES; index++)
        climbs = climb_continue(&climb, &samples[index - 1], &samples[index]);
    g_assert_cmpint(climbs, ==, curve->climbs);
}

static void test_sample_sums_one_role(void)
{
    static const gint64 buckets[HEAP_BUCKETS] = {[1] = 10};
    g_autoptr(Observation) seen = observation_new();
    add_process(seen, 2, ROLE_MASTER, buckets)->figures[FIGURE_DESCRIPTORS] = 100;
    add_process(seen, 3, ROLE_WORKER, buckets)->figures[FIGURE_DESCRIPTORS] = 7;
    add_process(seen, 4, ROLE_WORKER, buckets)->figures[FIGURE_DESCRIPTORS] = 8;
    add_process(seen, 5, ROLE_WORKER, buckets)->exiting = true;
    add_process(seen, 6, ROLE_WORKER, NULL)->figures[FIGURE_HEAP] = UNREAD;
    add_zone(seen, "zone", 64);
    Sample sample;
    sample_take(seen, ROLE_WORKER, 5, &sample);
    g_assert_cmpint(sample.gauges[FIGURE_DESCRIPTORS], ==, 15);
    g_assert_cmpint(sample.gauges[SITE], ==, 20);
    g_assert_cmpint(sample.gauges[GAUGE_ZONES], ==, 64);
}

typedef struct {
    Figure figure;
    guint gauge;
    gint64 amount;       /* over WATCHED repetitions */
    const char *culprit; /* or NULL for no stack */
    const char *through; /* an allocator that it called, or NULL */
    const char *target;
} Held;

typedef struct {
    const char *name;
    struct {
        guint gauge;
        double rate;
    } rates[2];
    Held held[3];
    const char *places; /* of the leaks, in order */
    const char *message;
} Case;

static const Case cases[] = {
    {"nothing-climbs", {{0}}, {{FIGURE_HEAP, SITE, 480, "fill"}}, ""},
    {"one-site",
     {{SITE, 48}},
     {{FIGURE_HEAP, SITE, 480, "lose"}},
     "lose",
     "the master loses 48 bytes at every reload"},
    {"one-byte", {{SITE, 1}}, {{FIGURE_HEAP, SITE, 10, "lose"}}, "lose", "loses 1 byte at"},
    {"two-sites",
     {{SITE, 8}, {OTHER_SITE, 72}},
     {{FIGURE_HEAP, SITE, 80, "small"}, {FIGURE_HEAP, OTHER_SITE, 720, "large"}},
     "large small"},
    {"two-sizes-from-one-site",
     {{SITE, 8}, {OTHER_SITE, 72}},
     {{FIGURE_HEAP, SITE, 80, "lose"}, {FIGURE_HEAP, OTHER_SITE, 720, "lose"}},
     "lose",
     "80 bytes"},
    {"beside-a-full-cache",
     {{SITE, 8}},
     {{FIGURE_HEAP, SITE, 80, "lose"}, {FIGURE_HEAP, OTHER_SITE, 9000, "cache"}},
     "lose"},
    {"no-stack", {{SITE, 8}}, {{0}}, "unknown", "8 bytes"},
    {"cycle-pool-is-one-bug",
     {{SITE, 16384}, {FIGURE_POOL, 16000}},
     {{FIGURE_HEAP, SITE, 163840, "grow", "ngx_palloc"}},
     "cycle-pool"},
    {"heap-beside-the-cycle-pool",
     {{SITE, 8}, {FIGURE_POOL, 64}},
     {{FIGURE_HEAP, SITE, 80, "lose", "ngx_alloc"}},
     "cycle-pool lose"},
    {"pool-of-its-own",
     {{SITE, 512}},
     {{FIGURE_HEAP, SITE, 5120, "lose", "ngx_create_pool"}},
     "lose"},
    {"descriptor-beside-a-replaced-one",
     {{FIGURE_DESCRIPTORS, 1}},
     {{FIGURE_DESCRIPTORS, 0, 10, "lose", NULL, "/dev/null"}, {FIGURE_DESCRIPTORS, 0, 1, "log"}},
     "lose",
     "1 descriptor (/dev/null)"},
    {"descriptor-past-the-agent",
     {{FIGURE_DESCRIPTORS, 0.5}},
     {{FIGURE_DESCRIPTORS, 0, 2, NULL, NULL, "socket:[123]"},
      {FIGURE_DESCRIPTORS, 0, 3, NULL, NULL, "socket:[456]"}},
     "socket:",
     "about 0.50 descriptors (socket) at"},
    {"pipe-without-its-inode",
     {{FIGURE_DESCRIPTORS, 1}},
     {{FIGURE_DESCRIPTORS, 0, 10, "lose", NULL, "pipe:[4711]"}},
     "lose",
     "1 descriptor (pipe) at"},
    {"descriptor-with-no-inode",
     {{FIGURE_DESCRIPTORS, 1}},
     {{FIGURE_DESCRIPTORS, 0, 10, "lose", NULL, "anon_inode:[eventfd]"}},
     "lose",
     "(anon_inode:[eventfd])"},
    {"mapping",
     {{FIGURE_MAPPED, 4096}},
     {{FIGURE_MAPPED, 0, 40960, "map"}},
     "map",
     "mapped memory"},
    {"zone", {{GAUGE_ZONES + 1, 64}}, {{0}}, "second", "the zone \"second\" loses 64 bytes"},
    {"resident", {{FIGURE_RESIDENT, 65536}}, {{0}}, "resident-size", "coarse"},
};

static void push_frame(Stack *stack, const char *function)
{
    if (!function)
        return;
    stack->culprit = stack->depth++;
    stack->frames[stack->culprit].exact = true;
    g_strlcpy(stack->frames[stack->culprit].function, function, sizeof stack->frames->function);
}

static GArray *holdings_of(const Case *row)
{
    GArray *holdings = g_array_new(false, false, sizeof(Holding));
    for (const Held *held = row->held; held->amount; held++) {
        Holding holding = {.figure = held->figure,
                           .bucket = held->gauge ? held->gauge - GAUGE_BUCKETS : 0,
                           .bytes = held->amount,
                           .count = held->amount};
        g_strlcpy(holding.target, held->target ? held->target : "", sizeof holding.target);
        push_frame(&holding.stack, held->through);
        push_frame(&holding.stack, held->culprit);
        g_array_append_val(holdings, holding);
    }
    return holdings;
}

static void test_case(gconstpointer data)
{
    const Case *row = data;
    Climb climb = {0};
    for (gsize index = 0; index < G_N_ELEMENTS(row->rates); index++)
        climb.rates[row->rates[index].gauge] += row->rates[index].rate;
    g_autoptr(Observation) seen = observation_new();
    add_zone(seen, "first", 0);
    add_zone(seen, "second", 0);
    g_autoptr(GArray) holdings = holdings_of(row);
    g_autoptr(GArray) leaks = judge_leaks(&(LeakEvidence){.role = ROLE_MASTER,
                                                          .event = {"reload", 1},
                                                          .climb = &climb,
                                                          .holdings = holdings,
                                                          .watched = WATCHED,
                                                          .zones = seen->zones});
    g_autoptr(GString) places = g_string_new(NULL);
    for (guint index = 0; index < leaks->len; index++) {
        const Verdict *verdict = &g_array_index(leaks, Leak, index).verdict;
        g_assert_cmpint(verdict->ruling, ==, RULING_FAIL);
        g_string_append_printf(places, "%s%s", index ? " " : "", verdict->place);
        if (row->message && !strstr(verdict->message, row->message))
            g_assert_cmpstr(verdict->message, ==, row->message);
    }
    g_assert_cmpstr(places->str, ==, row->places);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    ADD_ROWS("/curve", curves, test_curve)
    ADD_ROWS("/naming", cases, test_case)
    g_test_add_func("/sample", test_sample_sums_one_role);
    return g_test_run();
}
