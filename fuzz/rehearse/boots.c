/* Boots nginx in a sandbox, runs a piece of the rehearsal there, and brings back what it saw. */
#include "fuzz/rehearse/parts.h"

#include "model/error.h"
#include "oracles/table.h"
#include "prober/host/redact.h"
#include "prober/write_all.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    HANG_MS = 5000,
    /* Every field of the date differs from one round to the next. */
    ROUND_SECONDS = ((400 * 24 + 5) * 60 + 7) * 60 + 11,
    ROUND_PIDS = 3,
};

/* A fault of the machine, why nginx did not start, the trouble, the names, the lines, the figures,
 * and the answers. */
#define BOOT_REPORT "(^ay^ay^ay@aay@aaay(uuut)@aaay)"
#define BOOT_REPORT_TYPE "(ayayayaayaaay(uuut)aaay)"

typedef struct {
    const Rehearser *rehearser;
    const BootOrder *order;
    int report;
} BootCall;

static bool look_for_trouble(RehearsalBoot *boot)
{
    static const OracleId fatal[] = {ORACLE_C2, ORACLE_TRAFFIC};
    const Observation *seen = session_observation(boot->session);
    const Expected expected = {.state = &boot->state};
    for (gsize i = 0; i < G_N_ELEMENTS(fatal) && seen->settled && !boot->trouble; i++) {
        const Verdict verdict = oracle_row(fatal[i])->step(&expected, seen);
        if (verdict.ruling == RULING_FAIL)
            boot->trouble = g_strdup(verdict.message);
    }
    if (!boot->trouble && seen->settled && seen->broken)
        boot->trouble = g_strdup("nginx crashed, or never became idle");
    return !boot->trouble;
}

MoveSide boot_side(const RehearsalBoot *boot)
{
    return boot->state.master.conf ? SIDE_NEW : SIDE_OLD;
}

bool boot_step(RehearsalBoot *boot, Step step)
{
    if (boot->trouble)
        return false;
    const State before = boot->state;
    step.times = 1;
    step.conf = move_config(boot->rehearser->target, SIDE_NEW)->name;
    state_apply(&boot->state, &step);
    if (step.kind == STEP_USR2) {
        boot->state.master.conf = step.conf;
        boot->state.master.alternative = true;
    }
    g_autoptr(GError) error = NULL;
    if (!session_perform(boot->session, &before, &boot->state, &step, step.connection, &error))
        boot->trouble = g_strdup(error->message);
    return look_for_trouble(boot);
}

bool boot_wait(RehearsalBoot *boot, gint64 milliseconds)
{
    if (!boot->trouble)
        session_rest(boot->session, &boot->state, milliseconds);
    return look_for_trouble(boot);
}

static GVariant *pack_texts(const GPtrArray *texts)
{
    static const char *const none[] = {NULL};
    return g_variant_new_bytestring_array(texts->len ? (const char *const *)texts->pdata : none,
                                          texts->len);
}

static GVariant *pack_answers(const GPtrArray *answers)
{
    GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aaay"));
    for (guint i = 0; i < answers->len; i++) {
        g_autoptr(GPtrArray) texts = g_ptr_array_new();
        GHashTableIter next;
        gpointer what = NULL;
        gpointer value = NULL;
        g_hash_table_iter_init(&next, answers->pdata[i]);
        while (g_hash_table_iter_next(&next, &what, &value)) {
            g_ptr_array_add(texts, what);
            g_ptr_array_add(texts, value);
        }
        g_variant_builder_add_value(&all, pack_texts(texts));
    }
    return g_variant_builder_end(&all);
}

static GVariant *pack(const RehearsalBoot *boot, const GError *error)
{
    const Rehearsal *result = boot->result;
    GVariantBuilder lines = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aaay"));
    for (RehearsalLines kind = 0; kind < LINES_COUNT; kind++)
        g_variant_builder_add_value(&lines, pack_texts(result->lines[kind]));
    const bool refused = error && error->code == ERROR_INPUT;
    return g_variant_new(BOOT_REPORT, error && !refused ? error->message : "",
                         refused ? error->message : "", boot->trouble ? boot->trouble : "",
                         pack_texts(boot->names), g_variant_builder_end(&lines), result->in_flight,
                         result->descriptors_at_rest, result->descriptor_peak,
                         result->descriptor_limit, pack_answers(boot->answers));
}

/* Nothing is freed: the process ends here, and its sandbox with it. */
static int boot_inside(const SandboxInside *inside, gpointer data)
{
    const BootCall *call = data;
    const BootOrder *order = call->order;
    const Target *target = call->rehearser->target;
    RehearsalBoot boot = {call->rehearser, .result = rehearsal_new(), .answers = g_ptr_array_new(),
                          .names = g_ptr_array_new()};
    if (order->side == SIDE_NEW)
        boot.state.master.conf = move_config(target, SIDE_NEW)->name;
    /* A restart starts the new binary. The change stays in this process. */
    if (order->side == SIDE_NEW && call->rehearser->upgrades)
        call->rehearser->target->binary = target->machine->next_binary;
    const bool real = target->options->timing == TIMING_REAL;
    const SessionSettings settings = {.server = {.keep_sleeps = real,
                                                 .wall_shift = (gint64)order->round * ROUND_SECONDS,
                                                 .pid_shift = order->round * ROUND_PIDS,
                                                 .hang_ms = HANG_MS,
                                                 .boot_ms = HANG_MS},
                                      .at_boot = boot.state};
    g_autoptr(GError) error = NULL;
    boot.session = session_start(target, inside, &settings, &error);
    if (boot.session && look_for_trouble(&boot) && order->work)
        order->work(&boot, order->probes);
    g_autoptr(GVariant) report = g_variant_ref_sink(pack(&boot, error));
    return !write_all(call->report, g_variant_get_data(report), g_variant_get_size(report));
}

static GPtrArray *unpack_answers(GVariant *packed)
{
    GPtrArray *answers = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (gsize i = 0; i < g_variant_n_children(packed); i++) {
        g_autofree const char **texts = NULL;
        g_variant_get_child(packed, i, "^a&ay", &texts);
        Behaviour *behaviour = behaviour_new();
        for (const char **text = texts; text[0] && text[1]; text += 2)
            behaviour_set(behaviour, text[0], g_strdup(text[1]));
        g_ptr_array_add(answers, behaviour);
    }
    return answers;
}

static void unpack_lines(Rehearsal *result, GVariant *packed)
{
    for (RehearsalLines kind = 0; kind < LINES_COUNT; kind++) {
        g_autofree const char **lines = NULL;
        g_variant_get_child(packed, kind, "^a&ay", &lines);
        for (const char **line = lines; *line; line++)
            rehearsal_say(result, kind, "%s", *line);
    }
}

static bool unpack(GVariant *report, Rehearsal *result, BootOutcome *outcome, GError **error)
{
    g_autofree char *fault = NULL;
    g_autoptr(GVariant) packed_names = NULL;
    g_autoptr(GVariant) lines = NULL;
    g_autoptr(GVariant) answers = NULL;
    Rehearsal seen = {0};
    g_variant_get(report, BOOT_REPORT, &fault, &outcome->no_start, &outcome->trouble, &packed_names,
                  &lines, &seen.in_flight, &seen.descriptors_at_rest, &seen.descriptor_peak,
                  &seen.descriptor_limit, &answers);
    if (!*outcome->no_start)
        g_clear_pointer(&outcome->no_start, g_free);
    if (!*outcome->trouble)
        g_clear_pointer(&outcome->trouble, g_free);
    outcome->answers = unpack_answers(answers);
    g_autofree const char **names = g_variant_get_bytestring_array(packed_names, NULL);
    for (const char **name = names; *name; name++)
        redact_allow(*name);
    unpack_lines(result, lines);
    result->in_flight += seen.in_flight;
    result->descriptors_at_rest = MAX(result->descriptors_at_rest, seen.descriptors_at_rest);
    result->descriptor_peak = MAX(result->descriptor_peak, seen.descriptor_peak);
    result->descriptor_limit = MAX(result->descriptor_limit, seen.descriptor_limit);
    return !*fault || fail(error, ERROR_SYSTEM, "%s", fault);
}

bool boot_run(const Rehearser *rehearser, const BootOrder *order, BootOutcome *outcome,
              GError **error)
{
    BootCall call = {rehearser, order, memfd_create("rehearsal", MFD_CLOEXEC)};
    if (call.report < 0)
        return fail_errno(error, "cannot make a file in memory");
    int status = 0;
    /* Every wait inside has a bound of its own. */
    const bool ran = sandbox_run(rehearser->sandbox, boot_inside, &call, -1, &status, error);
    g_autoptr(GMappedFile) file =
        ran && status == 0 ? g_mapped_file_new_from_fd(call.report, false, NULL) : NULL;
    close(call.report);
    if (!file)
        return ran && fail(error, ERROR_SYSTEM, "the fuzzer's own process in the sandbox failed");
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autoptr(GVariant) report =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(BOOT_REPORT_TYPE), bytes, true));
    return unpack(report, rehearser->result, outcome, error);
}

void boot_outcome_clear(BootOutcome *outcome)
{
    g_free(outcome->no_start);
    g_free(outcome->trouble);
    g_clear_pointer(&outcome->answers, g_ptr_array_unref);
}
