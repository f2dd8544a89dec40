/* Shares the time between the sources of sequences, by what their sequences cost. */
#include "fuzz/search/scheduler.h"

#include "fuzz/search/script_queue.h"
#include "model/cost.h"
#include "model/generate.h"
#include "model/hash.h"
#include "model/lifecycle.h"

enum {
    /* While there are scripts, they get this many times the time of the random sequences. */
    SCRIPT_SHARES = 4,
    /* Drawing one costs a thousandth of running it. */
    CANDIDATES = 4,
    /* So often one script goes on past a fault. */
    CONTINUATION_LIMIT = 3,
    NO_TICKET = G_MAXINT,
};

/* A sequence that was given while there were scripts. */
typedef struct {
    bool scripted;
    ScriptAccount account;
    guint continuations;
    double charged;
    Sequence *rest; /* that waits for its own turn, or NULL */
} Turn;

struct Scheduler {
    const Surface *surface;
    guint64 seed;
    GQueue *faults;
    ScriptQueue *scripts;
    StateCounts *states; /* of the random sequences, so that each depends only on those before */
    Sequence *random;    /* the next, or NULL if it has not been chosen */
    GArray *turns;       /* of Turn, by ticket */
    GQueue continued;    /* the tickets of those that have a `rest` */
    guint ticket;
    guint64 given;
    guint64 drawn;
    double spent_on_scripts;
    double spent_at_random;
    bool scripts_over;
};

static void turn_clear(gpointer turn)
{
    sequence_free(((Turn *)turn)->rest);
}

Scheduler *scheduler_new(const Surface *surface, guint64 seed, GQueue *faults)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){surface,
                             /* Or seeds that are close would draw the same ones. */
                             hash_mix(0, seed), faults, script_queue_new(surface),
                             state_counts_new(), .turns = g_array_new(false, false, sizeof(Turn))};
    g_array_set_clear_func(scheduler->turns, turn_clear);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    g_queue_free_full(scheduler->faults, (GDestroyNotify)sequence_free);
    script_queue_free(scheduler->scripts);
    state_counts_free(scheduler->states);
    sequence_free(scheduler->random);
    g_array_unref(scheduler->turns);
    g_queue_clear(&scheduler->continued);
    g_free(scheduler);
}

/* Each candidate has a set of step kinds of its own, so the time shifts to the sets that still lead
 * to new states. */
static void choose_random(Scheduler *scheduler, const GPtrArray *avoid)
{
    double best = -1;
    for (guint turn = 0; turn < CANDIDATES; turn++) {
        const Recipe recipe = {hash_mix(scheduler->seed, scheduler->drawn++), .avoid = avoid};
        g_autoptr(Sequence) candidate = generate_sequence(scheduler->surface, &recipe);
        const double worth = state_counts_novelty(scheduler->states, candidate) /
                             sequence_cost(scheduler->surface, candidate);
        if (worth <= best)
            continue;
        best = worth;
        sequence_free(scheduler->random);
        scheduler->random = g_steal_pointer(&candidate);
    }
    state_counts_add(scheduler->states, scheduler->random);
}

static Sequence *give(Scheduler *scheduler, Sequence *sequence, Turn turn)
{
    turn.charged = sequence_cost(scheduler->surface, sequence);
    *(turn.scripted ? &scheduler->spent_on_scripts : &scheduler->spent_at_random) += turn.charged;
    scheduler->ticket = scheduler->turns->len;
    g_array_append_val(scheduler->turns, turn);
    return sequence;
}

static Sequence *next_script(Scheduler *scheduler)
{
    Turn turn = {.scripted = true};
    if (scheduler->continued.length > 0) {
        Turn *earlier = &g_array_index(scheduler->turns, Turn,
                                       GPOINTER_TO_UINT(g_queue_pop_head(&scheduler->continued)));
        Sequence *rest = g_steal_pointer(&earlier->rest);
        turn.account = earlier->account;
        turn.continuations = earlier->continuations + 1;
        script_queue_charge(scheduler->scripts, turn.account,
                            sequence_cost(scheduler->surface, rest));
        return give(scheduler, rest, turn);
    }
    Sequence *sequence = script_queue_next(scheduler->scripts, &turn.account);
    scheduler->scripts_over = !sequence;
    return sequence ? give(scheduler, sequence, turn) : NULL;
}

Sequence *scheduler_next(Scheduler *scheduler, const GPtrArray *avoid)
{
    scheduler->ticket = NO_TICKET;
    if (scheduler->given++ % 2 == 0 && !g_queue_is_empty(scheduler->faults))
        return g_queue_pop_head(scheduler->faults);
    if (!scheduler->random)
        choose_random(scheduler, avoid);
    const double at_random =
        scheduler->spent_at_random + sequence_cost(scheduler->surface, scheduler->random);
    const bool script_due =
        scheduler->continued.length > 0 ||
        (!scheduler->scripts_over && scheduler->spent_on_scripts < SCRIPT_SHARES * at_random);
    Sequence *script = script_due ? next_script(scheduler) : NULL;
    if (script)
        return script;
    Sequence *random = g_steal_pointer(&scheduler->random);
    return scheduler->scripts_over ? random : give(scheduler, random, (Turn){0});
}

guint scheduler_ticket(const Scheduler *scheduler)
{
    return scheduler->ticket;
}

void scheduler_report_time(Scheduler *scheduler, guint ticket, double seconds)
{
    if (ticket == NO_TICKET)
        return;
    const Turn *turn = &g_array_index(scheduler->turns, Turn, ticket);
    const double more = seconds - turn->charged;
    *(turn->scripted ? &scheduler->spent_on_scripts : &scheduler->spent_at_random) += more;
    if (turn->scripted)
        script_queue_charge(scheduler->scripts, turn->account, more);
}

void scheduler_report_end(Scheduler *scheduler, guint ticket, const Sequence *sequence, guint step)
{
    Turn *turn = ticket == NO_TICKET ? NULL : &g_array_index(scheduler->turns, Turn, ticket);
    if (!turn || !turn->scripted || turn->continuations == CONTINUATION_LIMIT ||
        step >= sequence_length(sequence))
        return;
    /* What came before an event may do other harm too, which shows only if nginx lives on. That is
     * tried once, since it may as well do the same harm at each later event. */
    const bool keeps_start = turn->continuations == 0 && !sequence_step(sequence, step)->request;
    g_autoptr(Sequence) later = sequence_copy(sequence);
    guint end = step + 1;
    while (keeps_start && end < sequence_length(sequence) &&
           sequence_step(sequence, end)->kind == sequence_step(sequence, step)->kind)
        end++;
    const guint first = keeps_start ? step : 0;
    sequence_remove(later, first, end - first);
    g_autoptr(Sequence) rest = sequence_without_skipped(later);
    if (sequence_length(rest) == 0)
        return;
    turn->rest = g_steal_pointer(&rest);
    g_queue_push_tail(&scheduler->continued, GUINT_TO_POINTER(ticket));
}
