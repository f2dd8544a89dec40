/* Makes the twins of a sequence. */
#include "model/twin.h"

#include "model/kinds.h"
#include "model/state.h"

enum { PERTURBING_WAIT_MS = 50 };

typedef struct {
    Twin *twin;
    State state; /* after the twin's steps so far */
    bool perturbed;
    bool spares_workers;
} TwinWriter;

static TwinWriter writer_new(const Sequence *sequence, Probes probes, bool perturbed)
{
    TwinWriter writer = {g_new(Twin, 1), .perturbed = perturbed};
    *writer.twin =
        (Twin){sequence_new(), g_array_new(false, false, sizeof(guint)), .probes = probes};
    writer.twin->sequence->boot_conf = sequence->boot_conf;
    state_init(&writer.state, sequence);
    return writer;
}

static void stay_on(TwinWriter *writer, const char *conf)
{
    writer->twin->sequence->boot_conf = conf;
    state_init(&writer->state, writer->twin->sequence);
}

bool omission_has_no_reloads(const Omission *omission)
{
    return omission->kinds & kinds_with(TRAIT_READS_CONFIG) && !omission->readings;
}

static TwinWriter writer_without(const Sequence *sequence, const Omission *omission, Probes probes,
                                 bool perturbed)
{
    TwinWriter writer = writer_new(sequence, probes, perturbed);
    writer.spares_workers = omission->spares_workers;
    if (omission_has_no_reloads(omission))
        stay_on(&writer, omission->conf);
    return writer;
}

/* For a twin that boots on this config, and has no probes. */
static TwinWriter writer_on(const Sequence *sequence, const char *conf)
{
    TwinWriter writer = writer_new(sequence, PROBES_NONE, false);
    stay_on(&writer, conf);
    return writer;
}

static bool is_omitted(const Omission *omission, const Sequence *sequence, guint index)
{
    if (index >= sequence_length(sequence))
        return false;
    const StepKind kind = sequence_step(sequence, index)->kind;
    if (kind_has(kind, TRAIT_EDITS) && omission_has_no_reloads(omission))
        return true;
    return omission->kinds & KIND_BIT(kind) &&
           (!omission->readings || omission->readings[index] == READING_REJECTED);
}

static void keep(TwinWriter *writer, const Step *step, guint origin)
{
    sequence_append(writer->twin->sequence, step);
    g_array_append_val(writer->twin->origins, origin);
    state_apply(&writer->state, step);
}

/* Adds a step that the original lacks. `fields` borrows what it points to. */
static void add(TwinWriter *writer, Step fields)
{
    fields.times = MAX(fields.times, 1);
    fields.after = -1;
    g_autoptr(Step) step = step_copy(&fields);
    keep(writer, step, NO_ORIGIN);
}

static void add_reload(TwinWriter *writer)
{
    /* A plain reload would read the edits that are still to land. */
    const State *state = &writer->state;
    const char *conf = state->master.conf || !state->edited ? state->master.conf : CONF_UNEDITED;
    add(writer, (Step){.kind = STEP_HUP, .conf = (char *)conf});
}

static void add_request(TwinWriter *writer, const Step *like)
{
    Request request = *like->request;
    request.expect = 0;
    add(writer, (Step){.kind = STEP_REQUEST, .request = &request});
}

/* A first step's locale is that of the boot, so it has to stay first. */
static void add_locale(TwinWriter *writer, const Sequence *sequence)
{
    if (sequence_step(sequence, 0)->locale)
        add(writer, *sequence_step(sequence, 0));
}

/* A kill ends what is in flight, and brings a worker with fresh state. */
static void imitate_kill(TwinWriter *writer)
{
    for (guint connection = 0; writer->state.held_count > 0; connection++) {
        if (writer->state.held[connection] != PHASE_NONE)
            add(writer, (Step){.kind = STEP_ABORT, .connection = connection});
    }
    add_reload(writer);
}

/* Invariants are asked after each event, so a wait of no length takes its place. */
static void omit(TwinWriter *writer, const Step *step)
{
    static char plain_locale[] = "C";
    if (kind_has(step->kind, TRAIT_IDLE_IN_TWIN))
        add(writer, (Step){.kind = step->kind, .locale = step->locale ? plain_locale : NULL});
    else if (kind_has(step->kind, TRAIT_GRACEFUL | TRAIT_HOSTILE) && !step->at)
        add(writer, (Step){.kind = STEP_WAIT});
    if (!writer->perturbed)
        return;
    if (step->kind == STEP_KILL && !writer->spares_workers)
        imitate_kill(writer);
    add(writer, (Step){.kind = STEP_WAIT, .milliseconds = PERTURBING_WAIT_MS});
}

static void copy_steps(TwinWriter *writer, const Sequence *sequence, const Omission *omission)
{
    State original;
    state_init(&original, sequence);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        /* What a stopped server is never asked, its twin is not asked either. */
        if (original.stopped && !state_allows(&original, step))
            continue;
        state_apply(&original, step);
        if (is_omitted(omission, sequence, index)) {
            omit(writer, step);
            continue;
        }
        /* A failure must not fall on the step after the one that it was meant for. */
        if ((step->kind == STEP_FAILALLOC || step->kind == STEP_FAULT) &&
            is_omitted(omission, sequence, index + 1))
            continue;
        if (writer->perturbed && step->kind == STEP_HOLD)
            add_request(writer, step);
        keep(writer, step, index);
        if (writer->perturbed && step->kind == STEP_REQUEST)
            add_request(writer, step);
    }
}

Twin *twin_omitting(const Sequence *sequence, Omission omission)
{
    TwinWriter writer = writer_without(sequence, &omission, sequence_probes(sequence), false);
    copy_steps(&writer, sequence, &omission);
    return writer.twin;
}

Twin *twin_perturbed(const Sequence *sequence, Omission omission, bool reloads)
{
    TwinWriter writer = writer_without(
        sequence, &omission, sequence_probes(sequence) ? PROBES_AROUND_REST : PROBES_NONE, true);
    writer.twin->date_shift = DATE_SHIFT_ALL_FIELDS;
    if (sequence_length(sequence) && !is_omitted(&omission, sequence, 0))
        add_locale(&writer, sequence);
    if (reloads)
        add_reload(&writer);
    copy_steps(&writer, sequence, &omission);
    return writer.twin;
}

Twin *twin_reloading_more(const Sequence *sequence)
{
    TwinWriter writer = writer_new(sequence, sequence_probes(sequence), false);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        if (step->kind == STEP_HUP && !step->at)
            add(&writer, (Step){.kind = STEP_HUP, .conf = step->conf, .broken = step->broken});
        keep(&writer, step, index);
    }
    return writer.twin;
}

Twin *twin_staying_on(const Sequence *sequence, const char *conf)
{
    TwinWriter writer = writer_on(sequence, conf);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        g_autoptr(Step) step = step_copy(sequence_step(sequence, index));
        if (kind_takes(step->kind, ARG_CONF)) {
            g_free(step->conf);
            step->conf = g_strdup(conf);
        }
        if (!kind_has(step->kind, TRAIT_EDITS))
            keep(&writer, step, index);
    }
    return writer.twin;
}

Twin *twin_resting_longer(const Sequence *sequence)
{
    TwinWriter writer = writer_new(sequence, sequence_probes(sequence), false);
    writer.twin->skips_waits = true;
    copy_steps(&writer, sequence, &(Omission){0});
    add(&writer, (Step){.kind = STEP_WAIT, .milliseconds = (gint64)WAIT_STEP_LIMIT * 1000});
    return writer.twin;
}

Twin *twin_waiting(const Sequence *sequence)
{
    TwinWriter writer = writer_new(sequence, sequence_probes(sequence), false);
    writer.twin->skips_waits = true;
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        if (step->kind != STEP_CLOCK) {
            keep(&writer, step, index);
            continue;
        }
        omit(&writer, step);
        if (step->seconds > 0)
            add(&writer, (Step){.kind = STEP_WAIT,
                                .milliseconds = step->seconds * 1000,
                                .times = step->times});
    }
    return writer.twin;
}

Twin *twin_with_traffic(const Sequence *sequence, Omission omission, guint last, guint count)
{
    g_autoptr(Sequence) start = sequence_copy(sequence);
    if (last < sequence_length(start))
        sequence_remove(start, last + 1, sequence_length(start) - last - 1);
    TwinWriter writer = writer_without(sequence, &omission, PROBES_NONE, false);
    copy_steps(&writer, start, &omission);
    if (writer.state.traffic)
        add(&writer, (Step){.kind = STEP_WAIT, .times = count});
    return writer.twin;
}

Twin *twin_repeating(const Sequence *sequence, const char *conf, guint index, guint count)
{
    TwinWriter writer = writer_on(sequence, conf);
    add_locale(&writer, sequence);
    g_autoptr(Step) whole = step_new(STEP_REQUEST);
    whole->request = request_copy(sequence_step(sequence, index)->request);
    whole->request->expect = 0;
    while (count-- > 0)
        keep(&writer, whole, index);
    return writer.twin;
}

Twin *twin_of_step(const Sequence *sequence, const char *conf, guint index)
{
    TwinWriter writer = writer_on(sequence, conf);
    add_locale(&writer, sequence);
    g_autoptr(Step) once = step_copy(sequence_step(sequence, index));
    once->times = 1;
    keep(&writer, once, index);
    return writer.twin;
}

void twin_end_after(Twin *twin, guint last)
{
    State state;
    state_init(&state, twin->sequence);
    const guint length = sequence_length(twin->sequence);
    guint end = 0;
    for (; end < length; end++) {
        const guint origin = twin_origin(twin, end);
        const Step *step = sequence_step(twin->sequence, end);
        if (origin != NO_ORIGIN && origin > last && state.held_count == 0)
            break;
        state_apply(&state, step);
    }
    sequence_remove(twin->sequence, end, length - end);
    g_array_set_size(twin->origins, end);
    twin->probes = PROBES_NONE;
}

void twin_free(Twin *twin)
{
    sequence_free(twin->sequence);
    g_array_unref(twin->origins);
    g_free(twin);
}

guint twin_origin(const Twin *twin, guint index)
{
    if (!twin)
        return index;
    return index < twin->origins->len ? g_array_index(twin->origins, guint, index) : NO_ORIGIN;
}

bool twin_passes_over(const Twin *twin, guint index)
{
    return twin && twin_origin(twin, index) < twin->late_start &&
           twin->late_kinds & KIND_BIT(sequence_step(twin->sequence, index)->kind);
}

Probes sequence_probes(const Sequence *sequence)
{
    return sequence_kinds(sequence) & kinds_with(TRAIT_LASTING) ? PROBES_AFTER_REST : PROBES_NONE;
}
