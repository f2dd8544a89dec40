/* Makes candidates: drops chunks, steps and pairs, joins repeats, then simplifies what is left. */
#include "model/passes.h"

#include "model/simplify.h"

#include <string.h>

/* Each pass moves `place` on, and returns a candidate or NULL. It is over when `end` is 0. */
typedef Sequence *(*ShrinkPass)(const Sequence *sequence, PassPosition *place,
                                PassPosition *resume);

static Sequence *without(const Sequence *sequence, guint start, guint count)
{
    Sequence *candidate = sequence_copy(sequence);

    sequence_remove(candidate, start, count);
    return candidate;
}

static bool adds_location(const Step *step)
{
    return step->kind == STEP_EDIT && step->verb == EDIT_ADD && step->value &&
           *step->value == '/' && g_str_equal(step->directive, "location");
}

/* Whether the step adds the same location as `adding`, edits it, or asks for it. */
static bool bears_on(const Step *step, const Step *adding)
{
    g_autofree char *path = g_strndup(adding->value, strcspn(adding->value, " {"));
    g_autofree char *block = g_strconcat(" > location ", path, NULL);
    return step == adding || (step->block && strstr(step->block, block)) ||
           (step->request && g_str_has_prefix(step->request->path, path));
}

/* A search tries a directive in each of many added locations, and mostly one is to blame. Its steps
 * are spread over the whole sequence, so no chunk holds all the others. */
static Sequence *keep_one_location(const Sequence *sequence, PassPosition *place,
                                   PassPosition *resume)
{
    const Step *kept = sequence_step(sequence, --place->end);
    *resume = *place;
    if (!adds_location(kept))
        return NULL;
    g_autoptr(Sequence) candidate = sequence_copy(sequence);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *other = sequence_step(sequence, index);
        for (guint next = other != kept && adds_location(other) ? sequence_length(candidate) : 0;
             next-- > 0;)
            if (bears_on(sequence_step(candidate, next), other))
                sequence_remove(candidate, next, 1);
    }
    return sequence_length(candidate) < sequence_length(sequence) ? g_steal_pointer(&candidate)
                                                                  : NULL;
}

/* Halves, then quarters, down to single steps. The last step is most often the one that fails, so
 * it goes only by itself. */
static Sequence *drop_chunk(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    const guint length = sequence_length(sequence);

    if (place->size == 0)
        place->size = MAX(length / 2, 1);
    if (place->size > 1 && place->end == length && length > 1)
        place->end--;
    const guint count = MIN(place->size, place->end);
    Sequence *candidate = without(sequence, place->end - count, count);

    place->end -= count;
    if (place->end == 0 && place->size > 1) {
        place->size = (place->size + 1) / 2;
        place->end = length;
    }
    *resume = *place;
    return candidate;
}

static bool are_partners(const Step *first, const Step *second)
{
    const KindSet opens = kind_row(first->kind)->needs;
    const KindSet closes = kind_row(second->kind)->needs;

    if (kind_takes(first->kind, ARG_CONNECTION) && kind_takes(second->kind, ARG_CONNECTION))
        return first->connection == second->connection;
    return first->kind == second->kind || (opens & KIND_BIT(second->kind)) ||
           (closes & KIND_BIT(first->kind));
}

/* Steps that undo each other can only go together: with a neighbour, or with their next partner. */
static Sequence *drop_pair(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    const guint first = place->end - 1;
    const bool with_partner = place->option > 0;
    guint second = first + 1;

    place->option = !with_partner;
    place->end -= with_partner;
    *resume = (PassPosition){.pass = place->pass, .begun = true, .end = first};
    while (with_partner && second < sequence_length(sequence) &&
           !are_partners(sequence_step(sequence, first), sequence_step(sequence, second)))
        second++;
    if (second >= sequence_length(sequence))
        return NULL;
    Sequence *candidate = without(sequence, second, 1);
    sequence_remove(candidate, first, 1);
    return candidate;
}

/* A first step may be there only to keep the edit after it from shaping the boot. A later request
 * can do that too, and is then made again at the end of the run. */
static Sequence *lead_with_request(const Sequence *sequence, PassPosition *place,
                                   PassPosition *resume)
{
    const guint index = --place->end;

    *resume = *place;
    if (index < 2 || sequence_step(sequence, index)->kind != STEP_REQUEST ||
        kind_has(sequence_step(sequence, 0)->kind, TRAIT_EDITS) ||
        !kind_has(sequence_step(sequence, 1)->kind, TRAIT_EDITS))
        return NULL;
    Sequence *candidate = without(sequence, index, 1);
    sequence_replace(candidate, 0, sequence_step(sequence, index));
    return candidate;
}

static bool is_repeat(const Step *first, const Step *second)
{
    if (first->kind != second->kind || !kind_takes(first->kind, ARG_TIMES) || first->at)
        return false;
    g_autoptr(Step) copy = step_copy(first);
    copy->times = second->times;
    return step_compare(copy, second) == 0;
}

/* A run of one step becomes that step with `times`. */
static Sequence *join_repeats(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    const guint last = --place->end;
    g_autoptr(Step) joined = step_copy(sequence_step(sequence, last));

    while (place->end > 0 && is_repeat(sequence_step(sequence, place->end - 1), joined) &&
           joined->times + sequence_step(sequence, place->end - 1)->times <= TIMES_LIMIT)
        joined->times += sequence_step(sequence, --place->end)->times;
    *resume = *place;
    if (place->end == last)
        return NULL;
    Sequence *candidate = without(sequence, place->end, last - place->end);
    sequence_replace(candidate, place->end, joined);
    return candidate;
}

static Sequence *simplify(const Sequence *sequence, PassPosition *place, PassPosition *resume,
                          bool everywhere)
{
    const guint index = place->end - 1;
    const Step *step = sequence_step(sequence, index);
    g_autoptr(GPtrArray) options = simpler_steps(step, place->aspect);

    if (place->option >= options->len) {
        place->option = 0;
        place->aspect = (place->aspect + 1) % ASPECT_COUNT;
        place->end -= place->aspect == 0;
        return NULL;
    }
    const Step *simpler = options->pdata[place->option++];
    Sequence *candidate = sequence_copy(sequence);
    for (guint other = 0; other < sequence_length(sequence); other++)
        if (everywhere ? step_compare(sequence_step(sequence, other), step) == 0 : other == index)
            sequence_replace(candidate, other, simpler);
    *resume = *place;
    resume->option = 0;
    return candidate;
}

/* A request that is made twice often matters only as long as both are the same. */
static Sequence *simplify_alike(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    return simplify(sequence, place, resume, true);
}

static Sequence *simplify_one(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    return simplify(sequence, place, resume, false);
}

/* Each hold takes the lowest free number, from 1. */
static Sequence *renumber(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    g_autoptr(Sequence) applied = sequence_without_skipped(sequence);
    guint numbers[CONNECTION_LIMIT] = {0};
    State state;

    state_init(&state, applied);
    for (guint index = 0; index < sequence_length(applied); index++) {
        if (!kind_takes(sequence_step(applied, index)->kind, ARG_CONNECTION))
            continue;
        g_autoptr(Step) step = step_copy(sequence_step(applied, index));
        guint *number = &numbers[step->connection];
        if (step->kind == STEP_HOLD)
            for (*number = 1; *number && state.held[*number];)
                *number = (*number + 1) % CONNECTION_LIMIT;
        step->connection = *number;
        state_apply(&state, step);
        sequence_replace(applied, index, step);
    }
    place->end = 0;
    *resume = *place;
    return g_steal_pointer(&applied);
}

static const ShrinkPass passes[] = {keep_one_location, drop_chunk,   drop_pair,
                                    lead_with_request, join_repeats, simplify_alike,
                                    simplify_one,      renumber};

Sequence *next_candidate(const Sequence *sequence, PassPosition *place, PassPosition *resume)
{
    while (place->pass < G_N_ELEMENTS(passes)) {
        place->end = MIN(place->begun ? place->end : G_MAXUINT, sequence_length(sequence));
        place->begun = true;
        if (place->end == 0) {
            *place = (PassPosition){.pass = place->pass + 1};
            continue;
        }
        g_autoptr(Sequence) candidate = passes[place->pass](sequence, place, resume);
        if (candidate)
            return sequence_without_skipped(candidate);
    }
    return NULL;
}
