/* A list of shared steps. */
#include "model/sequence.h"

Sequence *sequence_new(void)
{
    Sequence *sequence = g_new0(Sequence, 1);

    sequence->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_unref);
    return sequence;
}

Sequence *sequence_new_like(const Sequence *sequence)
{
    Sequence *empty = sequence_new();

    empty->target = g_strdup(sequence->target);
    empty->poison = sequence->poison;
    empty->boot_conf = sequence->boot_conf;
    return empty;
}

Sequence *sequence_copy(const Sequence *sequence)
{
    Sequence *copy = sequence_new_like(sequence);

    for (guint index = 0; index < sequence_length(sequence); index++)
        sequence_append(copy, sequence_step(sequence, index));
    return copy;
}

void sequence_free(Sequence *sequence)
{
    if (!sequence)
        return;
    g_ptr_array_unref(sequence->steps);
    g_free(sequence->target);
    g_free(sequence);
}

void sequence_append(Sequence *sequence, const Step *step)
{
    g_ptr_array_add(sequence->steps, step_ref(step));
}

void sequence_extend(Sequence *sequence, const Sequence *more)
{
    for (guint index = 0; index < sequence_length(more); index++)
        sequence_append(sequence, sequence_step(more, index));
}

void sequence_insert(Sequence *sequence, guint index, const Step *step)
{
    g_ptr_array_insert(sequence->steps, (gint)index, step_ref(step));
}

void sequence_replace(Sequence *sequence, guint index, const Step *step)
{
    Step *replaced = sequence->steps->pdata[index];

    sequence->steps->pdata[index] = step_ref(step);
    step_unref(replaced);
}

void sequence_remove(Sequence *sequence, guint index, guint count)
{
    if (count > 0)
        g_ptr_array_remove_range(sequence->steps, index, count);
}

guint sequence_length(const Sequence *sequence)
{
    return sequence->steps->len;
}

const Step *sequence_step(const Sequence *sequence, guint index)
{
    return sequence->steps->pdata[index];
}

KindSet sequence_kinds(const Sequence *sequence)
{
    KindSet kinds = 0;

    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        kinds |= KIND_BIT(step->kind) | (step->at ? KIND_CRASHPOINTS : 0);
    }
    return kinds;
}

bool sequence_has_expect(const Sequence *sequence)
{
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Request *request = sequence_step(sequence, index)->request;
        if (request && request->expect)
            return true;
    }
    return false;
}

bool sequence_names_config(const Sequence *sequence)
{
    for (guint index = 0; index < sequence_length(sequence); index++) {
        if (sequence_step(sequence, index)->conf)
            return true;
    }
    return false;
}
