/* Sets up a target for running, and works out what can be checked on it. */
#include "fuzz/engine/rig.h"

#include "fuzz/engine/runner.h"
#include "model/error.h"
#include "prober/embed.h"
#include "prober/host/files.h"
#include "prober/host/locales.h"
#include "prober/host/strace.h"

#include "fuzz/engine/baseline-stamp.h"

enum {
    BASELINE_SIZE_LIMIT = 1 << 20,
    /* About ten times what an ordinary config takes. It is CPU time, so load hardly counts. */
    SLOW_READING_MS = 70,
};

EMBED_FILE(shipped_baseline, "corpus/syscalls.txt")

static void rule_out(Rig *rig, OracleId oracle, const char *why)
{
    if (!rig->unavailable[oracle])
        rig->unavailable[oracle] = g_strdup(why);
}

static void choose_locales(Rig *rig)
{
    static const char *const names[] = {"tr_TR.UTF-8", "de_DE.UTF-8"};
    locales_add_to_plan(rig->target->plan);
    for (gsize index = 0; index < G_N_ELEMENTS(names); index++) {
        g_autoptr(GError) error = NULL;
        if (locales_can_provide(names[index], &error))
            g_ptr_array_add(rig->target->surface->locales, g_strdup(names[index]));
        else if (rig->target->surface->locales->len == 0)
            rule_out(rig, ORACLE_LOCALE, error->message);
    }
}

static bool load_baseline(Rig *rig, GError **error)
{
    const TargetOptions *options = rig->target->options;
    if (options->syscalls) {
        gsize length = 0;
        g_autofree char *text =
            file_read_text(options->syscalls, BASELINE_SIZE_LIMIT, &length, error);
        rig->baseline = text ? baseline_parse(text, length, options->syscalls, error) : NULL;
        return rig->baseline && strace_available(error);
    }
    g_autoptr(GError) missing = NULL;
    if (!rig->target->embedded || rig->target->binary.sanitized) {
        rule_out(
            rig, ORACLE_SYSCALLS,
            "there is no baseline; record one with `ngxfuzz syscalls` and give it to --syscalls");
    } else if (!strace_available(&missing)) {
        rule_out(rig, ORACLE_SYSCALLS, missing->message);
    } else {
        g_autoptr(GBytes) text = shipped_baseline();
        rig->baseline = baseline_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text),
                                       "the shipped baseline", error);
        return rig->baseline != NULL;
    }
    return true;
}

Rig *rig_new(const TargetOptions *options, KindSet kinds, GError **error)
{
    g_autoptr(Rig) rig = g_new0(Rig, 1);
    rig->notes = g_ptr_array_new_with_free_func(g_free);
    rig->background = g_array_new(false, false, sizeof(Background));
    rig->calibration = shared_new(sizeof(Calibration));
    rig->memo = memo_new();
    rig->real_timing = options->timing == TIMING_REAL;
    rig->target = target_prepare(options, error);
    if (!rig->target)
        return NULL;
    rig->known =
        known_list_load(rig->target->binary.version, (const char *const *)options->known, error);
    if (!rig->known || !load_baseline(rig, error))
        return NULL;
    choose_locales(rig);

    Surface *surface = rig->target->surface;
    surface->kinds = kinds;
    rig->catalog = catalog_new(rig->target);
    catalog_offer(rig->catalog, surface);
    /* A module makes calls of its own, so the shipped baseline judges it only when asked to. */
    const bool extended = (options->modules && options->modules[0]) ||
                          (options->directives && options->directives[0]);
    if (!rig->baseline || (extended && !options->syscalls))
        surface->kinds &= ~KIND_BIT(STEP_TRACE);
    return g_steal_pointer(&rig);
}

static void rule_out_by_calibration(Rig *rig)
{
    const Calibration *calibration = rig->calibration;
    const Target *target = rig->target;
    if (target->binary.sanitized)
        rule_out(rig, ORACLE_HEAP,
                 "nginx is built with AddressSanitizer, so live bytes cannot be counted; "
                 "LeakSanitizer's reports stand in");
    else if (!calibration->heap_counted && calibration->understood)
        g_ptr_array_add(rig->notes,
                        g_strdup("nginx has an allocator of its own, so the heap oracle "
                                 "goes by the master's resident size, which is coarse"));
    if (!target_config(target, NULL)->has_http) {
        rule_out(rig, ORACLE_O1, "the config has no http block, so there is no Date header");
        rule_out(rig, ORACLE_O2, "the config has no http block, so there is no keepalive");
    }
    if (calibration->understood && calibration->zone_count == 0 && target->configs->len == 1) {
        rule_out(rig, ORACLE_C5, "the config has no shared zone");
        rule_out(rig, ORACLE_SLAB, "the config has no shared zone");
    }
    if (target->upstreams->len == 0)
        rule_out(rig, ORACLE_UPSTREAM, "the config has no upstream");
}

/* A module's directive declares a zone if the boot shows one of that very name. Others may have
 * names that change at each reload. */
static void learn_zones(Rig *rig)
{
    GPtrArray *declared = target_config(rig->target, NULL)->zones;
    for (guint index = 0; index < rig->calibration->zone_count; index++) {
        const char *name = rig->calibration->zones[index].name;
        if (g_ptr_array_find_with_equal_func(rig->target->surface->words, name, g_str_equal,
                                             NULL) &&
            !g_ptr_array_find_with_equal_func(declared, name, g_str_equal, NULL))
            g_ptr_array_add(declared, g_strdup(name));
    }
}

bool rig_calibrate(Rig *rig, GError **error)
{
    net_preload(&rig->target->credentials);
    (void)faketime_library();
    g_autoptr(Runner) runner = runner_new(rig, error);
    if (!runner)
        return false;
    const Outcome *outcome = runner_run(runner, RUN_MAIN, &(Assignment){.work = calibrate});
    if (!outcome->judgement.booted)
        return fail(error, ERROR_INPUT, "%s", outcome->judgement.error);

    const Calibration *calibration = rig->calibration;
    for (guint index = 0; index < calibration->usual_count; index++) {
        rig->usual[index] = calibration->usual[index];
        g_ptr_array_add(rig->notes, g_strdup_printf("a quiet boot already shows %s, so that is "
                                                    "not reported",
                                                    calibration->usual[index]));
    }
    g_array_append_vals(rig->background, calibration->background, calibration->background_count);
    rig->target->surface->slow = calibration->reading_ms >= SLOW_READING_MS;
    learn_zones(rig);
    rule_out_by_calibration(rig);
    return true;
}

void rig_free(Rig *rig)
{
    g_clear_pointer(&rig->target, target_free);
    g_clear_pointer(&rig->catalog, catalog_free);
    g_clear_pointer(&rig->known, known_list_free);
    g_clear_pointer(&rig->baseline, baseline_free);
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++)
        g_free(rig->unavailable[oracle]);
    g_ptr_array_unref(rig->notes);
    g_array_unref(rig->background);
    shared_free(rig->calibration, sizeof(Calibration));
    memo_free(rig->memo);
    g_free(rig);
}

bool rig_is_settled(const Rig *rig, const char *signature)
{
    return memo_has(rig->memo, hash_text(0, signature)) || known_list_match(rig->known, signature);
}

void rig_settle(Rig *rig, const char *signature)
{
    memo_add(rig->memo, hash_text(0, signature));
}
