/* Compares this ngxfuzz with the last release. The two take turns at the same work, with one job.
 */
#include "tests/bench/bench.h"

#include "fuzz/report/json_fields.h"
#include "prober/host/files.h"
#include "prober/host/scratch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define RELEASE "2ed4078"
#define CONFIGS SOURCE_ROOT "/tests/configs/speed"

enum {
    TRIES = 3,
    REPLAYED_FILES = 12,
    SEARCH_SECONDS = 30,
    REGEX_LOCATIONS = 4000,
    BUG_SECONDS = 5,
    /* All of them take four minutes by themselves. */
    BUG_SAMPLE = 3,
    EVENT_TRIES = 15,
    BOOTED_FILES = 40,
};

typedef enum { OLD, NEW, SIDES } Side;

static const char *released;

static void use(Side side)
{
    program_use(side == OLD ? released : NULL);
}

/* The caller frees what it printed. */
static char *output_of(const char *const *command)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *said = NULL;
    char *output = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &said,
                      &status, &error))
        give_up("cannot run %s: %s", command[0], error->message);
    if (status != 0)
        give_up("%s %s failed:\n%s%s", command[0], command[1], output, said);
    return output;
}

#define RUN(...) g_free(output_of((const char *const[]){__VA_ARGS__, NULL}))

/* It stays in the build folder for the next time. */
static const char *build_release(void)
{
    static const char folder[] = BUILD_ROOT "/release-" RELEASE;
    static const char program[] = BUILD_ROOT "/release-" RELEASE "/build/ngxfuzz";
    if (g_file_test(program, G_FILE_TEST_IS_EXECUTABLE))
        return program;
    (void)fprintf(stderr, "bench: building %s from the git history\n", RELEASE);
    g_autofree char *archive = g_canonicalize_filename("release.tar", NULL);
    g_autofree char *build = g_path_get_dirname(program);
    remove_tree(folder);
    g_mkdir_with_parents(folder, 0777);
    RUN("git", "-C", SOURCE_ROOT, "archive", "-o", archive, RELEASE);
    RUN("tar", "-xf", archive, "-C", folder);
    RUN("meson", "setup", build, folder);
    RUN("ninja", "-C", build, "ngxfuzz");
    return program;
}

static void print_ratio(const char *measure, const char *unit, const double figures[SIDES],
                        double ratio, Bound bound, double limit)
{
    Row row = {.measure = measure, .figure = ratio, .unit = "×", .bound = bound, .limit = limit};
    g_snprintf(row.baseline, sizeof row.baseline, RELEASE ": %.3g %s", figures[OLD], unit);
    g_snprintf(row.ours, sizeof row.ours, "%.3g %s", figures[NEW], unit);
    print_row(&row);
}

static void copy_config(const char *name)
{
    g_autofree char *path = g_build_filename(CONFIGS, name, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        give_up("cannot read %s", path);
    write_file("nginx.conf", text);
}

/* The release writes them, so that both know every step. */
static void compare_replay(void)
{
    double seconds[SIDES];
    double steps[SIDES];
    copy_config("proxy-cache-tls.conf");
    g_mkdir_with_parents("generated", 0777);
    use(OLD);
    for (guint seed = 1; seed <= REPLAYED_FILES; seed++) {
        g_autoptr(Run) run =
            program_run(0, "generate --seed %u -c nginx.conf -o generated/%u.seq", seed, seed);
        run_require(run, EXIT_CLEAN);
    }
    for (Side side = 0; side < SIDES; side++) {
        use(side);
        g_autoptr(Run) run = program_run(0, "replay generated -c nginx.conf --jobs 1");
        run_require(run, EXIT_CLEAN);
        seconds[side] = run->seconds;
        steps[side] = run_steps(run);
    }
    if (steps[NEW] < steps[OLD])
        give_up("the release ran %.0f steps, and this ngxfuzz %.0f", steps[OLD], steps[NEW]);
    print_ratio("speed of `replay` with a proxy, a cache and TLS", "s", seconds,
                seconds[OLD] / seconds[NEW], AT_LEAST, 1.5);
}

/* Signatures have changed since, so this ngxfuzz says what the old finding's sequence shows. */
static bool is_reported(json_object *old_finding, const char *summary)
{
    const char *sequence = get_text(old_finding, "sequence");
    g_autoptr(Run) run = program_run(0, "replay old-out/%s -c nginx.conf --jobs 1 --repeat 5",
                                     strstr(sequence, "findings/"));
    json_object *finding = NULL;
    for (gsize index = 0; (finding = get_item(run->summary, "findings", index)); index++) {
        g_autoptr(json_object) quoted = json_object_new_string(get_text(finding, "signature"));
        const char *text = json_object_to_json_string(quoted);
        g_autofree char *signature = g_strndup(text + 1, strlen(text) - 2);
        if (g_str_equal(get_text(finding, "oracle"), get_text(old_finding, "oracle")) &&
            strstr(summary, signature))
            return true;
    }
    (void)fprintf(stderr, "bench: only the release reports %s\n",
                  get_text(old_finding, "signature"));
    return false;
}

static guint count_findings(const Run *run)
{
    guint count = 0;
    while (get_item(run->summary, "findings", count))
        count++;
    return count;
}

static void compare_findings(void)
{
    Run *runs[SIDES];
    double rates[SIDES];
    copy_config("publish-subscribe.conf");
    for (Side side = 0; side < SIDES; side++) {
        use(side);
        runs[side] =
            program_run(0, "run -c nginx.conf --seed 1 --jobs 1 --time %d", SEARCH_SECONDS);
        run_require(runs[side], EXIT_FINDING);
        rates[side] = run_steps(runs[side]) / runs[side]->seconds;
        if (side == OLD && rename("ngxfuzz-out", "old-out") != 0)
            give_up("cannot keep the release's results");
    }
    print_ratio("speed of a search that meets faults in nchan", "steps/s", rates,
                rates[NEW] / rates[OLD], AT_LEAST, 5);
    const char *summary = json_object_to_json_string(runs[NEW]->summary);
    const guint count = count_findings(runs[OLD]);
    guint reported = 0;
    for (guint index = 0; index < count; index++)
        reported += is_reported(get_item(runs[OLD]->summary, "findings", index), summary);
    Row row = {.measure = "share of the release's findings there that it reports too",
               .figure = (double)reported / count,
               .unit = "×",
               .bound = AT_LEAST,
               .limit = 1};
    g_snprintf(row.baseline, sizeof row.baseline, RELEASE ": %u findings", count);
    g_snprintf(row.ours, sizeof row.ours, "%u of those, %u in all", reported,
               count_findings(runs[NEW]));
    print_row(&row);
    run_free(runs[OLD]);
    run_free(runs[NEW]);
}

static double start_up(Side side, guint locations, guint tries, double *megabytes)
{
    g_autoptr(GString) conf = g_string_new("events {}\nhttp { server { listen 80;\n");
    for (guint index = 0; index < locations; index++)
        g_string_append_printf(
            conf, "location ~ ^/section%u/([a-z]+)/(\\d+)\\.html$ { return 200 %u; }\n", index,
            index);
    write_file("nginx.conf", g_string_append(conf, "} }\n")->str);
    write_file("one.seq", "request GET /section7/a/1.html expect=200\n");
    use(side);
    double seconds[TRIES];
    for (guint turn = 0; turn < tries; turn++) {
        g_autoptr(Run) run = program_run(0, "replay one.seq -c nginx.conf --jobs 1");
        run_require(run, EXIT_CLEAN);
        seconds[turn] = run->seconds;
        *megabytes = run->peak_megabytes;
    }
    return median(seconds, tries);
}

static void print_growth(const char *measure, const char *unit, double small, double large)
{
    Row row = {.measure = measure, .figure = large / small, .unit = "×", .limit = 12};
    g_snprintf(row.baseline, sizeof row.baseline, "4,000: %.3g %s", small, unit);
    g_snprintf(row.ours, sizeof row.ours, "%.3g %s", large, unit);
    print_row(&row);
}

static void compare_start_up(void)
{
    double small = 0;
    double large = 0;
    double seconds[SIDES];
    seconds[OLD] = start_up(OLD, REGEX_LOCATIONS, 1, &small);
    seconds[NEW] = start_up(NEW, REGEX_LOCATIONS, TRIES, &small);
    print_ratio("speed of start-up with 4,000 regex locations", "s", seconds,
                seconds[OLD] / seconds[NEW], AT_LEAST, 5);
    const double longer = start_up(NEW, 10 * REGEX_LOCATIONS, TRIES, &large);
    print_growth("its time with 40,000", "s", seconds[NEW], longer);
    print_growth("its memory with 40,000", "MB", small, large);
}

static void compare_bugs_of(guint every)
{
    static const char list[] = RELEASE ":tests/planted/bugs.def";
    g_autofree char *old_list =
        output_of((const char *const[]){"git", "-C", SOURCE_ROOT, "show", list, NULL});
    g_autoptr(GPtrArray) names = planted_bug_names();
    g_autofree double *seconds = g_new(double, SIDES * names->len);
    guint listed = 0;
    guint count = 0;
    for (guint index = 0; index < names->len; index++) {
        g_autofree char *row = g_strdup_printf("BUG(%s,", (const char *)names->pdata[index]);
        if (!strstr(old_list, row) || listed++ % every != 0)
            continue;
        for (Side side = 0; side < SIDES; side++) {
            use(side);
            seconds[side * names->len + count] =
                planted_bug_seconds(names->pdata[index], BUG_SECONDS);
        }
        (void)fprintf(stderr, "bench: %s: %.2f s, and %.2f s in the release\n",
                      (const char *)names->pdata[index], seconds[NEW * names->len + count],
                      seconds[OLD * names->len + count]);
        count++;
    }
    const double medians[SIDES] = {median(seconds, count), median(seconds + names->len, count)};
    if (isinf(medians[OLD]))
        give_up("the release found under half of the bugs within %d seconds", BUG_SECONDS);
    g_autofree char *measure =
        g_strdup_printf("median time to find %u of the release's %u planted bugs", count, listed);
    print_ratio(measure, "s", medians, medians[NEW] / medians[OLD], AT_MOST, 1);
}

static void compare_some_bugs(void)
{
    compare_bugs_of(BUG_SAMPLE);
}

static void compare_all_bugs(void)
{
    compare_bugs_of(1);
}

typedef struct {
    const char *measure;
    const char *steps;
    guint times;
    guint files;       /* with more than one, the whole replay is timed, and else its steps alone */
    const char *first; /* a step before them, or NULL */
} EventRow;

static double event_ms(const EventRow *event)
{
    g_autoptr(Run) run = program_run(0, "replay events -c nginx.conf --jobs 1");
    run_require(run, EXIT_CLEAN);
    const double seconds = event->files > 1
                               ? run->seconds - run_number(run, "/seconds_spent/preparing")
                               : run_number(run, "/seconds_spent/reloading") +
                                     run_number(run, "/seconds_spent/other_steps");
    return 1000 * seconds / event->times / event->files;
}

/* Plain nginx is the same for both, so this is also how their ratios to it compare. */
static void compare_events(void)
{
    static const EventRow events[] = {
        {"time of a checked request", "request GET /\n", 2000, 1, NULL},
        {"the same after a reload, so that replies are kept for a twin", "request GET /\n", 2000, 1,
         "hup\n"},
        {"time of a checked reload", "hup\n", 100, 1, NULL},
        {"time of a checked kill", "kill\n", 200, 1, NULL},
        {"time of a checked upgrade", "usr2\ncommit\n", 25, 1, NULL},
        {"time of a fresh sandbox, boot and stop", "request GET /\n", 1, BOOTED_FILES, NULL},
    };
    write_file("nginx.conf", "worker_processes 1;\nevents {}\n"
                             "http { access_log off; server { listen 80; return 200 ok; } }\n");
    for (const EventRow *event = events; event < events + G_N_ELEMENTS(events); event++) {
        g_autofree char *repeated = repeat_text(event->steps, event->times);
        g_autofree char *steps = g_strconcat(event->first ? event->first : "", repeated, NULL);
        remove_tree("events");
        g_mkdir_with_parents("events", 0777);
        for (guint file = 0; file < event->files; file++) {
            g_autofree char *name = g_strdup_printf("events/%u.seq", file);
            write_file(name, steps);
        }
        double times[SIDES][EVENT_TRIES];
        for (guint turn = 0; turn < EVENT_TRIES * SIDES; turn++) {
            use(turn % SIDES);
            times[turn % SIDES][turn / SIDES] = event_ms(event);
        }
        /* The machine's speed drifts, so each run is compared with the one just before it. */
        double ratios[EVENT_TRIES];
        for (guint turn = 0; turn < EVENT_TRIES; turn++)
            ratios[turn] = times[NEW][turn] / times[OLD][turn];
        const double medians[SIDES] = {median(times[OLD], EVENT_TRIES),
                                       median(times[NEW], EVENT_TRIES)};
        print_ratio(event->measure, "ms", medians, median(ratios, EVENT_TRIES), AT_MOST, 1.15);
    }
}

static const struct {
    const char *name;
    void (*compare)(void);
    bool on_request;
} parts[] = {
    {"replay", compare_replay},           {"findings", compare_findings},
    {"start-up", compare_start_up},       {"bugs", compare_some_bugs},
    {"all-bugs", compare_all_bugs, true}, {"events", compare_events},
};

void measure_release(GStrv arguments)
{
    const bool given = arguments[0] && g_str_equal(arguments[0], "--built") && arguments[1];
    const char *const *named = (const char *const *)arguments + (given ? 2 : 0);
    for (const char *const *name = named; *name; name++) {
        gsize index = 0;
        while (index < G_N_ELEMENTS(parts) && !g_str_equal(parts[index].name, *name))
            index++;
        if (index == G_N_ELEMENTS(parts))
            give_up("release has no part \"%s\"", *name);
    }
    if (given && !g_path_is_absolute(arguments[1]))
        give_up("--built takes the absolute path of the release's ngxfuzz");
    released = given ? arguments[1] : build_release();
    /* Neither is to be timed while it builds its locales. */
    write_file("locales.seq", "locale tr_TR.UTF-8\nlocale de_DE.UTF-8\n");
    for (Side side = 0; side < SIDES; side++) {
        use(side);
        g_autoptr(Run) run = program_run(0, "replay locales.seq");
        run_require(run, EXIT_CLEAN);
    }
    for (gsize index = 0; index < G_N_ELEMENTS(parts); index++) {
        if (named[0] ? g_strv_contains(named, parts[index].name) : !parts[index].on_request)
            parts[index].compare();
    }
}
