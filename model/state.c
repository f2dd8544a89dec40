/* Runs the state machine whose rules stand in the table of step kinds. */
#include "model/state.h"

#include "model/kinds.h"

void state_init(State *state, const Sequence *sequence)
{
    *state = (State){.has_clock = sequence && (sequence_kinds(sequence) & KIND_BIT(STEP_CLOCK)),
                     .master.conf = sequence ? sequence->boot_conf : NULL};
    state->master.alternative = state->master.conf != NULL;
}

bool state_allows(const State *state, const Step *step)
{
    const KindRow *row = kind_row(step->kind);

    if (state->stopped && !(row->traits & TRAIT_WHILE_STOPPED))
        return false;
    return !row->applies || row->applies(state, step);
}

void state_apply(State *state, const Step *step)
{
    const KindRow *row = kind_row(step->kind);

    /* A signal with a point is only armed, and may never be sent. */
    if (row->apply && !step->at && state_allows(state, step))
        row->apply(state, step);
}

/* A reload reads the main config unless it names another. Any other step stays with that other. */
static bool reads_edits(const State *state, const Step *step)
{
    return kind_takes(step->kind, ARG_CONF) ? !step->conf : !state->master.alternative;
}

const char *state_reads(const State *state, const Step *step)
{
    if (reads_edits(state, step))
        return state->edited;
    if (!kind_takes(step->kind, ARG_CONF))
        return state->master.conf;
    return *step->conf ? step->conf : NULL;
}

bool state_rejects(const State *state, const Step *step)
{
    return kind_has(step->kind, TRAIT_READS_CONFIG) &&
           (step->broken != BROKEN_NONE || (state->edits_rejected && reads_edits(state, step)));
}

bool state_refuse_reload(State *state, const MasterState *kept)
{
    MasterState *master = state->master.lineage == kept->lineage ? &state->master : &state->old;
    if (master->lineage != kept->lineage || master->generation_low <= kept->generation_low)
        return false;
    *master = *kept;
    return true;
}

bool state_is_quiet(const State *state)
{
    return !state->stopped && state->held_count == 0 && !state->traffic &&
           state->upgrade == UPGRADE_NONE;
}

Sequence *sequence_without_skipped(const Sequence *sequence)
{
    Sequence *kept = sequence_new_like(sequence);
    State state;

    state_init(&state, sequence);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        if (state_allows(&state, step))
            sequence_append(kept, step);
        state_apply(&state, step);
    }
    return kept;
}
