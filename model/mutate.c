/* Mutation and crossover on whole steps, for a coverage-guided fuzzer. */
#include "model/generate.h"

#include "model/draw.h"
#include "model/shrink.h"

#include <string.h>

enum {
    LENGTH_LIMIT = 64, /* short sequences run more often, and each step is changed more often */
    RELOAD_LIMIT = 8,
    REQUEST_LIMIT = 64,
    RUN_LIMIT = 6,
    ROUTE_SEARCH_LIMIT = 256,
    ATTEMPT_LIMIT = 16,
};

static guint any_index(Swarm *swarm, const Sequence *sequence)
{
    return random_below(&swarm->random, sequence_length(sequence));
}

/* A place for a new step. The end is favoured: the steps before it still reach the coverage for
 * which the sequence was kept. */
static guint any_gap(Swarm *swarm, const Sequence *sequence)
{
    const guint length = sequence_length(sequence);

    return random_chance(&swarm->random, 35) ? length : random_below(&swarm->random, length + 1);
}

static guint any_run(Swarm *swarm, const Sequence *sequence, guint start)
{
    const guint left = sequence_length(sequence) - start;

    return random_chance(&swarm->random, 50)
               ? 1
               : random_between(&swarm->random, 1, MIN(left, RUN_LIMIT));
}

static void enter_state(Swarm *swarm, const Sequence *sequence, guint index)
{
    state_init(&swarm->state, sequence);
    for (guint before = 0; before < index; before++)
        state_apply(&swarm->state, sequence_step(sequence, before));
}

static void insert_run(Sequence *into, guint gap, const Sequence *from, guint start, guint count)
{
    for (guint offset = 0; offset < count; offset++)
        sequence_insert(into, gap + offset, sequence_step(from, start + offset));
}

/* The route whose path is the longest start of the request's, or else any. */
static const Route *route_of(Swarm *swarm, const Request *request)
{
    const GPtrArray *routes = swarm->surface->routes;
    const Route *best = draw_route(swarm);
    gsize longest = 0;

    for (guint index = 0; index < MIN(routes->len, ROUTE_SEARCH_LIMIT); index++) {
        const Route *route = routes->pdata[index];
        const Request *plain = route->request;
        const gsize length = strcspn(plain->path, "?");
        if (length > longest && strncmp(plain->path, request->path, length) == 0 &&
            !g_strcmp0(plain->host, request->host) && !g_strcmp0(plain->listen, request->listen) &&
            protocol_has(plain->proto, PROTOCOL_QUIC) ==
                protocol_has(request->proto, PROTOCOL_QUIC)) {
            best = route;
            longest = length;
        }
    }
    return best;
}

/* The index of a step that has a request to change, or the length if there is none. */
static guint any_request(Swarm *swarm, const Sequence *sequence)
{
    const guint length = sequence_length(sequence);
    const guint start = any_index(swarm, sequence);

    for (guint offset = 0; swarm->route_count > 0 && offset < length; offset++)
        if (sequence_step(sequence, (start + offset) % length)->request)
            return (start + offset) % length;
    return length;
}

static void insert_step(Swarm *swarm, Sequence *sequence)
{
    const guint gap = any_gap(swarm, sequence);
    guint weights[STEP_KIND_COUNT];

    /* Flatter than the generator's mix: coverage, not frequency, decides what is kept. */
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        weights[kind] = swarm->usable & KIND_BIT(kind) ? MIN(kind_row(kind)->weight, 30) + 4 : 0;
    enter_state(swarm, sequence, gap);
    for (guint kind;
         (kind = random_weighted(&swarm->random, weights, STEP_KIND_COUNT)) < STEP_KIND_COUNT;
         weights[kind] = 0) {
        g_autoptr(Step) step = draw_step(swarm, kind);
        if (state_allows(&swarm->state, step)) {
            sequence_insert(sequence, gap, step);
            return;
        }
    }
}

static void splice_generated(Swarm *swarm, Sequence *sequence)
{
    Recipe recipe = {.seed = random_next(&swarm->random)};

    recipe.steps = random_between(&swarm->random, 2, RUN_LIMIT);
    g_autoptr(Sequence) fresh = generate_sequence(swarm->surface, &recipe);
    insert_run(sequence, any_gap(swarm, sequence), fresh, 0, sequence_length(fresh));
}

static void delete_run(Swarm *swarm, Sequence *sequence)
{
    const guint start = any_index(swarm, sequence);

    sequence_remove(sequence, start, any_run(swarm, sequence, start));
}

static void replace_step(Swarm *swarm, Sequence *sequence)
{
    sequence_remove(sequence, any_index(swarm, sequence), 1);
    insert_step(swarm, sequence);
}

static void swap_steps(Swarm *swarm, Sequence *sequence)
{
    const guint first = any_index(swarm, sequence);
    const guint second = random_chance(&swarm->random, 50) ? (first + 1) % sequence_length(sequence)
                                                           : any_index(swarm, sequence);
    g_autoptr(Step) kept = step_ref(sequence_step(sequence, first));

    sequence_replace(sequence, first, sequence_step(sequence, second));
    sequence_replace(sequence, second, kept);
}

static void duplicate_run(Swarm *swarm, Sequence *sequence)
{
    g_autoptr(Sequence) before = sequence_copy(sequence);
    const guint start = any_index(swarm, sequence);
    const guint count = any_run(swarm, sequence, start);
    const guint gap = random_chance(&swarm->random, 50) ? start + count : any_gap(swarm, sequence);

    insert_run(sequence, gap, before, start, count);
}

static void drop_from_request(Swarm *swarm, Request *request)
{
    char *query = strchr(request->path, '?');
    char *last = query ? strrchr(query, '&') : NULL;

    if (request->headers->len > 0 && (!query || random_chance(&swarm->random, 50)))
        g_ptr_array_remove_index(request->headers,
                                 random_below(&swarm->random, request->headers->len));
    else if (query)
        *(last ? last : query) = '\0';
}

static void change_argument(Swarm *swarm, Sequence *sequence)
{
    const guint index = any_index(swarm, sequence);
    g_autoptr(Step) step = step_copy(sequence_step(sequence, index));
    guint weights[ARG_COUNT] = {0};

    /* An edit's arguments fit the config only together. */
    if (step->kind == STEP_EDIT && swarm->usable & KIND_BIT(STEP_EDIT))
        sequence_replace(sequence, index, draw_offer(swarm)->step);
    for (ArgumentId id = ARG_CONNECTION + 1; id < ARG_COUNT; id++)
        weights[id] = kind_takes(step->kind, id) && !argument_of(id)->observed;
    const ArgumentId id = random_weighted(&swarm->random, weights, ARG_COUNT);
    if (id == ARG_COUNT)
        return;
    enter_state(swarm, sequence, index);
    if (id == ARG_PATH || id == ARG_HEADER)
        drop_from_request(swarm, step->request);
    else if (kind_has_key(step->kind, id) && id != ARG_HOST && id != ARG_LISTEN &&
             argument_is_given(argument_of(id), step) && random_chance(&swarm->random, 60))
        argument_reset(argument_of(id), step);
    else if (id == ARG_METHOD && swarm->route_count > 0)
        draw_method(swarm, route_of(swarm, step->request), step->request);
    else if (!draw_argument(swarm, step, id) && swarm->route_count > 0)
        draw_feature(swarm, route_of(swarm, step->request), step->request);
    if (step_is_valid(step))
        sequence_replace(sequence, index, step);
}

/* Uses again what an earlier request made: the same resource, later, often by another method. */
static void revisit_request(Swarm *swarm, Sequence *sequence)
{
    const guint index = any_request(swarm, sequence);

    if (index == sequence_length(sequence))
        return;
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    step->request = request_copy(sequence_step(sequence, index)->request);
    if (random_chance(&swarm->random, 70))
        draw_method(swarm, route_of(swarm, step->request), step->request);
    const guint gap = any_gap(swarm, sequence);
    if (step_is_valid(step))
        sequence_insert(sequence, MAX(gap, index + 1), step);
}

static void add_feature(Swarm *swarm, Sequence *sequence)
{
    const guint index = any_request(swarm, sequence);

    if (index == sequence_length(sequence))
        return;
    g_autoptr(Step) step = step_copy(sequence_step(sequence, index));
    const Route *route = route_of(swarm, step->request);
    if (random_chance(&swarm->random, 50))
        draw_word_feature(swarm, route, step->request);
    else
        draw_feature(swarm, route, step->request);
    if (step_is_valid(step))
        sequence_replace(sequence, index, step);
}

/* An edit shows nothing until a reload reads it. Half of the time, an earlier one is taken back. */
static void insert_edit(Swarm *swarm, Sequence *sequence)
{
    if (!(swarm->usable & KIND_BIT(STEP_EDIT)))
        return;
    const guint gap = any_gap(swarm, sequence);
    guint after = random_chance(&swarm->random, 50) ? gap : 0;
    while (after > 0 && sequence_step(sequence, after - 1)->kind != STEP_EDIT)
        after--;
    g_autoptr(Step) edit =
        after > 0 ? edit_undoing(sequence_step(sequence, after - 1)) : draw_step(swarm, STEP_EDIT);
    g_autoptr(Step) reload = draw_step(swarm, STEP_HUP);

    argument_reset(argument_of(ARG_CONF), reload);
    sequence_insert(sequence, gap, reload);
    sequence_insert(sequence, gap, edit);
}

static const struct {
    void (*apply)(Swarm *swarm, Sequence *sequence);
    guint weight;
    bool grows; /* the others need a step to work on */
} mutations[] = {
    {insert_step, 28, true},      {splice_generated, 6, true}, {duplicate_run, 6, false},
    {delete_run, 16, false},      {replace_step, 6, false},    {swap_steps, 6, false},
    {change_argument, 16, false}, {add_feature, 18, false},    {revisit_request, 10, false},
    {insert_edit, 6, true},
};

static void mutate_once(Swarm *swarm, Sequence *sequence)
{
    const guint length = sequence_length(sequence);
    guint weights[G_N_ELEMENTS(mutations)];

    for (guint index = 0; index < G_N_ELEMENTS(mutations); index++) {
        const bool possible = mutations[index].grows ? length < LENGTH_LIMIT : length > 0;
        weights[index] = possible ? mutations[index].weight : 0;
    }
    const guint chosen = random_weighted(&swarm->random, weights, G_N_ELEMENTS(weights));
    if (chosen < G_N_ELEMENTS(mutations))
        mutations[chosen].apply(swarm, sequence);
}

/* Makes a sequence cheap, and fit to be changed: an `expect` from a seed was true only of the steps
 * that stood around it, and its `target` is not the one that is being fuzzed. */
static Sequence *fit_to_mutate(const Sequence *sequence, KindSet kinds)
{
    g_autoptr(Sequence) result = sequence_new();

    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *original = sequence_step(sequence, index);
        if (!(kinds & KIND_BIT(original->kind)) || (original->at && !(kinds & KIND_CRASHPOINTS)))
            continue;
        g_autoptr(Step) step = step_copy(original);
        step->times = MIN(step->times, step->request ? REQUEST_LIMIT : RELOAD_LIMIT);
        if (step->kind == STEP_TRACE)
            step->count = MIN(step->count, REQUEST_LIMIT);
        if (step->request)
            step->request->expect = 0;
        sequence_append(result, step);
        if (sequence_length(result) == LENGTH_LIMIT)
            break;
    }
    return sequence_without_skipped(result);
}

Sequence *mutate_sequence(const Surface *surface, const Sequence *sequence, guint64 seed)
{
    g_autoptr(Sequence) original = fit_to_mutate(sequence, surface->kinds);
    Sequence *result = sequence_copy(original);
    Swarm swarm;

    swarm_init(&swarm, surface, seed);
    /* A change that changes nothing would cost a whole server to find that out. */
    for (guint attempt = 0; attempt < ATTEMPT_LIMIT; attempt++) {
        g_autoptr(Sequence) draft = result;
        mutate_once(&swarm, draft);
        result = fit_to_mutate(draft, surface->kinds);
        if (sequence_length(result) > 0 && sequence_compare(result, original) != 0 &&
            random_chance(&swarm.random, 60))
            break;
    }
    return result;
}

Sequence *cross_sequences(const Sequence *first, const Sequence *second, guint64 seed)
{
    Random random = random_new(seed);
    g_autoptr(Sequence) result = fit_to_mutate(first, ~(KindSet)0);
    const guint cut = random_between(&random, 0, sequence_length(result));
    const guint start = random_below(&random, sequence_length(second));
    guint count = MIN(sequence_length(second) - start, LENGTH_LIMIT);

    /* Either the head of one and the tail of the other, or a run of one inside the other. */
    if (random_chance(&random, 50))
        sequence_remove(result, cut, sequence_length(result) - cut);
    else
        count = MIN(count, RUN_LIMIT);
    insert_run(result, cut, second, start, count);
    return fit_to_mutate(result, ~(KindSet)0);
}
