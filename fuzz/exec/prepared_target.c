/* Sets up a target for running, and works out what can be checked on it. */
#include "fuzz/exec/prepared_target.h"

#include "fuzz/exec/runner.h"
#include "model/arguments.h"
#include "model/error.h"
#include "oracles/table.h"
#include "prober/embed.h"
#include "prober/host/files.h"
#include "prober/host/known_files.h"
#include "prober/host/locales.h"
#include "prober/host/redact.h"
#include "prober/host/strace.h"
#include "prober/target/edited.h"
#include "prober/target/plans.h"

#include "fuzz/exec/baseline-stamp.h"

enum {
    BASELINE_SIZE_LIMIT = 1 << 20,
};

EMBED_FILE(shipped_baseline, "corpus/syscalls.txt")

static void rule_out(PreparedTarget *prepared, OracleId oracle, const char *why)
{
    if (!prepared->unavailable[oracle])
        prepared->unavailable[oracle] = g_strdup(why);
}

static void choose_locales(PreparedTarget *prepared)
{
    static const char *const names[] = {"tr_TR.UTF-8", "de_DE.UTF-8"};
    locales_add_to_plan(prepared->target->plan);
    for (gsize index = 0; index < G_N_ELEMENTS(names); index++) {
        g_autoptr(GError) error = NULL;
        if (locales_can_provide(names[index], &error))
            g_ptr_array_add(prepared->target->surface->locales, g_strdup(names[index]));
        else if (prepared->target->surface->locales->len == 0)
            rule_out(prepared, ORACLE_LOCALE, error->message);
    }
}

static bool load_baseline(PreparedTarget *prepared, GError **error)
{
    const TargetOptions *options = prepared->target->options;
    if (options->syscalls) {
        gsize length = 0;
        g_autofree char *text =
            file_read_text(options->syscalls, BASELINE_SIZE_LIMIT, &length, error);
        prepared->baseline = text ? baseline_parse(text, length, options->syscalls, error) : NULL;
        return prepared->baseline && strace_available(error);
    }
    g_autoptr(GError) missing = NULL;
    if (!prepared->target->embedded || prepared->target->binary.sanitized) {
        rule_out(
            prepared, ORACLE_SYSCALLS,
            "there is no baseline; record one with `ngxfuzz syscalls` and give it to --syscalls");
    } else if (!strace_available(&missing)) {
        rule_out(prepared, ORACLE_SYSCALLS, missing->message);
    } else {
        g_autoptr(GBytes) text = shipped_baseline();
        prepared->baseline = baseline_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text),
                                            "the shipped baseline", error);
        return prepared->baseline != NULL;
    }
    return true;
}

static void allow_each(const GPtrArray *names)
{
    for (guint index = 0; index < names->len; index++)
        redact_allow(names->pdata[index]);
}

/* A finding names the header that is wrong, which every client is told anyway. */
static void allow_header_names(const ConfigTree *tree)
{
    for (guint index = 0; index < tree->directives->len; index++) {
        const Directive *directive = tree->directives->pdata[index];
        const char *first = directive_argument(directive, 0);
        if (directive_is(directive, "add_header") || directive_is(directive, "add_trailer") ||
            directive_is(directive, "more_set_headers")) {
            g_autofree char *name = g_strndup(first, strcspn(first, ": "));
            redact_allow(name);
        }
    }
}

static void redact_config(const Config *config)
{
    const ConfigTree *tree = config->text->tree;
    for (guint index = 0; index < tree->files->len; index++) {
        const ConfigFile *file = tree->files->pdata[index];
        redact_add_config(g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content));
        redact_allow(file->path);
    }
    allow_header_names(tree);
    for (guint index = 0; index < config->listeners->len; index++)
        redact_allow(((const Listener *)config->listeners->pdata[index])->name);
}

void redact_target(const Target *target)
{
    for (guint index = 0; index < target->configs->len; index++)
        redact_config(target->configs->pdata[index]);
    for (guint index = 0; index < target->surface->routes->len + target->surface->alt_routes->len;
         index++)
        redact_allow(surface_route(target->surface, index)->name);
    allow_each(target->stand_ins);
    allow_each(target->warnings);
    allow_each(target->modules);
    redact_allow(target->binary.path);
    redact_allow_program(target->binary.path);
    for (guint index = 0; index < target->modules->len; index++)
        redact_allow_program(target->modules->pdata[index]);
}

static void warn_of_wide_patterns(const GPtrArray *allowed, GPtrArray *notes)
{
    for (guint index = 0; allowed && index < allowed->len; index++) {
        const GRegex *pattern = allowed->pdata[index];
        if (g_regex_match(pattern, "qzx", 0, NULL) && g_regex_match(pattern, "jkw", 0, NULL))
            g_ptr_array_add(notes,
                            g_strdup_printf("the pattern \"%s\" allows every line of the log",
                                            g_regex_get_pattern(pattern)));
    }
}

PreparedTarget *prepared_target_new(const TargetOptions *options, KindSet kinds, GError **error)
{
    g_autoptr(PreparedTarget) prepared = g_new0(PreparedTarget, 1);
    prepared->notes = g_ptr_array_new_with_free_func(g_free);
    prepared->background = g_array_new(false, false, sizeof(Background));
    prepared->calibration = shared_new(sizeof(Calibration));
    prepared->memo = memo_new();
    prepared->real_timing = options->timing == TIMING_REAL;
    redact_add_settings(options->env);
    prepared->target = target_prepare(options, error);
    if (!prepared->target)
        return NULL;
    redact_target(prepared->target);
    prepared->known = known_list_load(prepared->target->binary.version,
                                      (const char *const *)options->known, error);
    if (!prepared->known || !load_baseline(prepared, error))
        return NULL;
    known_list_warn(prepared->known, prepared->notes);
    warn_of_wide_patterns(options->allowed_log, prepared->notes);
    choose_locales(prepared);

    Surface *surface = prepared->target->surface;
    surface->kinds = kinds;
    surface->helpers = options->helpers->len;
    if (kinds & KIND_BIT(STEP_EDIT))
        target_offer_edits(prepared->target);
    surface->outcomes = shared_new(surface->edits->len + 1);
    prepared->catalog = catalog_new(prepared->target);
    catalog_offer(prepared->catalog, surface);
    /* A module makes calls of its own, so the shipped baseline judges it only when asked to. */
    const bool extended = (options->modules && options->modules[0]) ||
                          (options->directives && options->directives[0]);
    if (!prepared->baseline || (extended && !options->syscalls))
        surface->kinds &= ~KIND_BIT(STEP_TRACE);
    return g_steal_pointer(&prepared);
}

static void rule_out_by_calibration(PreparedTarget *prepared)
{
    const Calibration *calibration = prepared->calibration;
    const Target *target = prepared->target;
    if (target->binary.sanitized)
        rule_out(prepared, ORACLE_HEAP,
                 "nginx is built with AddressSanitizer, so live bytes cannot be counted; "
                 "LeakSanitizer's reports stand in");
    else if (!calibration->heap_counted && calibration->understood)
        g_ptr_array_add(prepared->notes,
                        g_strdup("nginx has an allocator of its own, so the heap oracle "
                                 "goes by the master's resident size, which is coarse"));
    const bool has[NEEDS_COUNT] = {
        [NEEDS_NOTHING] = true,
        [NEEDS_HTTP] = target_config(target, NULL)->has_http,
        [NEEDS_ZONE] =
            !calibration->understood || calibration->zone_count > 0 || target->configs->len > 1,
        [NEEDS_UPSTREAM] = target->upstreams->len > 0,
    };
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++) {
        if (!has[oracle_row(oracle)->needs])
            rule_out(prepared, oracle, oracle_row(oracle)->lacking);
    }
}

/* With one name besides localhost, a step for that name is a step for all. */
static void offer_names(const Target *target)
{
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(target->machine->hosts), (GCompareFunc)g_strcmp0);
    for (const GList *name = names; name && g_hash_table_size(target->machine->hosts) > 2;
         name = name->next) {
        if (!g_str_equal(name->data, "localhost") && argument_of(ARG_NAME)->accepts(name->data))
            g_ptr_array_add(target->surface->names, g_strdup(name->data));
    }
}

static void offer_world(PreparedTarget *prepared)
{
    const Calibration *calibration = prepared->calibration;
    Surface *surface = prepared->target->surface;
    if (sandbox_plan_is_on_host(prepared->target->plan)) {
        rule_out(prepared, ORACLE_CERTIFICATE, "there is no sandbox");
        if (surface->kinds & (KIND_BIT(STEP_FILE) | KIND_BIT(STEP_DNS)))
            g_ptr_array_add(prepared->notes,
                            g_strdup("there is no sandbox, so the steps `file` and `dns` are off"));
        return;
    }
    surface->looks_up_names = calibration->looks_up_names;
    offer_names(prepared->target);
    for (guint index = 0; index < MIN(calibration->file_count, OFFERED_FILE_LIMIT); index++) {
        redact_allow(calibration->files[index]);
        g_ptr_array_add(surface->files, g_strdup(calibration->files[index]));
    }
    if (calibration->file_count > OFFERED_FILE_LIMIT)
        g_ptr_array_add(
            prepared->notes,
            g_strdup_printf(
                "`file` steps change only the first %d of the %u files that nginx reads",
                OFFERED_FILE_LIMIT, calibration->file_count));
}

/* Where the boot has crashed too, that says more. */
static void judge_config_test(const PreparedTarget *prepared)
{
    RunResult *warm_up = &prepared->calibration->warm_up;
    const char *crash = prepared->target->test_crash;
    if (!*crash || warm_up->failure_count > 0)
        return;
    const Verdict verdict =
        verdict_of_nature(NATURE_CRASH, verdict_fail("crash", "config-test", "%s", crash));
    run_result_add(warm_up, ORACLE_C2, &verdict, 0);
}

bool prepared_target_calibrate(PreparedTarget *prepared, GError **error)
{
    net_preload(&prepared->target->credentials);
    g_autoptr(Runner) runner = runner_new(prepared, error);
    if (!runner)
        return false;
    const RunOptions run_options = {.work = calibrate, .warms_up = true};
    const RunOutput *output = runner_run(runner, RUN_MAIN, &run_options);
    /* If only the poison keeps nginx from starting, each trial will report that. */
    if (output->result.boot_refused) {
        runner->poison = 0;
        output = runner_run(runner, RUN_MAIN, &run_options);
    }
    if (!output->result.booted)
        return fail(error, ERROR_INPUT, "%s", output->result.error);

    const Calibration *calibration = prepared->calibration;
    for (guint index = 0; index < calibration->usual_count; index++) {
        prepared->usual[index] = calibration->usual[index];
        g_ptr_array_add(prepared->notes,
                        g_strdup_printf("a quiet boot already shows %s, so that is "
                                        "not reported%s",
                                        calibration->usual[index],
                                        calibration->usual_bytes[index] ? " unless it grows" : ""));
    }
    g_array_append_vals(prepared->background, calibration->background,
                        calibration->background_count);
    prepared->target->surface->reading_ms = (guint)calibration->reading_ms;
    for (guint index = 0; index < calibration->zone_count; index++) {
        redact_allow(calibration->zones[index].name);
        prepared->target->memory_bytes += 2 * (guint64)calibration->zones[index].size;
    }
    offer_world(prepared);
    judge_config_test(prepared);
    rule_out_by_calibration(prepared);
    return true;
}

void prepared_target_free(PreparedTarget *prepared)
{
    const Surface *surface = prepared->target ? prepared->target->surface : NULL;
    if (surface && surface->outcomes)
        shared_free(surface->outcomes, surface->edits->len + 1);
    g_clear_pointer(&prepared->target, target_free);
    g_clear_pointer(&prepared->catalog, catalog_free);
    g_clear_pointer(&prepared->study, module_study_free);
    g_clear_pointer(&prepared->known, g_ptr_array_unref);
    g_clear_pointer(&prepared->baseline, baseline_free);
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++)
        g_free(prepared->unavailable[oracle]);
    g_ptr_array_unref(prepared->notes);
    g_array_unref(prepared->background);
    shared_free(prepared->calibration, sizeof(Calibration));
    memo_free(prepared->memo);
    g_free(prepared);
}

bool prepared_target_is_settled(const PreparedTarget *prepared, const Failure *failure)
{
    return memo_has(prepared->memo, hash_text(0, failure->signature)) ||
           known_list_match(prepared->known, failure);
}

void prepared_target_settle(PreparedTarget *prepared, const char *signature)
{
    memo_add(prepared->memo, hash_text(0, signature));
}

void prepared_target_unsettle(PreparedTarget *prepared, const char *signature)
{
    memo_remove(prepared->memo, hash_text(0, signature));
}
