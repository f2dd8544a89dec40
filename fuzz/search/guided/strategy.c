/* The ways to make a sequence, and the choice among them. */
#include "fuzz/search/guided/strategy.h"

#include "fuzz/search/guided/corpus.h"
#include "fuzz/search/guided/fields.h"
#include "model/avoid.h"
#include "model/draw.h"
#include "model/generate.h"
#include "model/state.h"

#include <math.h>
#include <string.h>

enum {
    /* While there are starters, they get this many times the time of all else. */
    STARTER_SHARES = 2,
    /* Steps in a burst. Only all of nginx has code enough for a long one. */
    BURST_STEPS = 32,
    LONG_BURST_STEPS = 120,
    SWARM_STEPS = 12,
    RECENT = 12,
    FIELD_ROOM = 512,
    WAY_COUNT = 7,
};
/* How much of a way's record is left after each further use. */
#define MEMORY 0.97
/* What an old edge in a new phase is worth, against a new edge. */
#define PHASE_WORTH 0.3
/* The least time that a way gets, against the best one's. */
#define LEAST_SHARE 0.12

typedef struct {
    double gain;
    double seconds;
    double runs;
} Yield;

struct Strategist {
    const Target *target;
    SharedCorpus *shared_corpus;
    ByteMutator bytes;
    Random random;
    WorkQueue *work_queue;
    GPtrArray *starters;  /* of Sequence */
    bool started;         /* all the starters have been taken */
    bool starting;        /* the sequence under way is one of them */
    double starters_lead; /* seconds that they have had beyond their share */
    GPtrArray *favoured;  /* of Sequence */
    GPtrArray *bugs;      /* of char * */
    guint burst_steps;
    double cut_share; /* of recent runs, those that a failure ended */
    const Sequence *picked;
    const Sequence *partner;
    Yield yields[WAY_COUNT];
    Yield *pending; /* of the way that made the sequence under way, or NULL */
};

Strategist *strategist_new(const Target *target, SharedCorpus *shared_corpus, guint64 seed,
                           ByteMutator bytes)
{
    Strategist *strategist = g_new0(Strategist, 1);
    *strategist = (Strategist){target, shared_corpus, bytes, .random = random_new(seed),
                               .burst_steps = BURST_STEPS};
    strategist->work_queue = work_queue_new(target->surface, random_next(&strategist->random));
    strategist->starters = corpus_starters(target);
    strategist->favoured = g_ptr_array_new_with_free_func((GDestroyNotify)sequence_free);
    strategist->bugs = g_ptr_array_new_with_free_func(g_free);
    for (guint way = 0; way < WAY_COUNT; way++)
        strategist->yields[way] = (Yield){2, 0.1, 1};
    return strategist;
}

void strategist_favour(Strategist *strategist, const char *text, gsize length)
{
    g_ptr_array_add(strategist->favoured, corpus_fit(strategist->target, text, length));
}

/* The newest have been built on least. Of two, the shorter runs sooner and is changed more aptly.
 */
static const Sequence *any_favoured(Strategist *strategist)
{
    const GPtrArray *favoured = strategist->favoured;
    Random *random = &strategist->random;
    if (favoured->len == 0)
        return strategist->picked;
    const guint range = random_chance(random, 40) ? MIN(favoured->len, RECENT) : favoured->len;
    const Sequence *one = favoured->pdata[favoured->len - 1 - random_below(random, range)];
    const Sequence *other = favoured->pdata[favoured->len - 1 - random_below(random, range)];
    return sequence_length(one) <= sequence_length(other) ? one : other;
}

static char *draw_text(Strategist *strategist)
{
    Random *random = &strategist->random;
    const char *word = random_string(random, strategist->target->surface->words);
    if (word && random_chance(random, 50))
        return g_strdup(word);
    if (random_chance(random, 30))
        return g_strdup_printf("%u", random_magnitude(random, 20));
    return draw_dye(random, random_chance(random, 75) ? DYE_LENGTH : random_magnitude(random, 7));
}

static Step *rewrite_field(Strategist *strategist, const Field *field)
{
    Random *random = &strategist->random;
    if (strategist->bytes && field->length < FIELD_ROOM && random_chance(random, 50)) {
        char room[FIELD_ROOM] = {0};
        memcpy(room, field->text, field->length);
        const gsize length = strategist->bytes((uint8_t *)room, MAX(field->length, 1),
                                               MIN(field->length + 64, sizeof room));
        return field_rewrite(field, 0, field->length, room, length);
    }
    g_autofree char *text = draw_text(strategist);
    const bool appends = field->kind == FIELD_PATH || random_chance(random, 20);
    return field_rewrite(field, appends ? field->length : 0, appends ? 0 : field->length, text,
                         strlen(text));
}

static Step *extend_request(Strategist *strategist, const Step *original)
{
    g_autoptr(Step) step = step_copy(original);
    Request *request = step->request;
    g_autofree char *name = draw_text(strategist);
    g_autofree char *value = draw_text(strategist);
    const guint choice = random_below(&strategist->random, 5);
    if (choice < 2) {
        g_autofree char *pair = g_strconcat(name, "=", value, NULL);
        request_add_argument(request, pair);
    } else if (choice < 4) {
        /* The prefix keeps a word from naming a header that frames the request. */
        g_autofree char *header = g_strconcat("X-", name, ": ", value, NULL);
        request_add_header(request, header);
    } else if (step->kind == STEP_REQUEST && (request->body >= 0 || request->data)) {
        g_clear_pointer(&request->data, g_bytes_unref);
        request->data = g_bytes_new(value, strlen(value));
        request->body = -1;
    }
    return step_is_valid(step) ? g_steal_pointer(&step) : NULL;
}

static void change_a_text(Strategist *strategist, Sequence *sequence)
{
    g_autoptr(GArray) fields = fields_of(sequence);
    if (fields->len == 0)
        return;
    const Field *field =
        &g_array_index(fields, Field, random_below(&strategist->random, fields->len));
    const bool extends = random_chance(&strategist->random, field->kind == FIELD_PATH ? 60 : 10);
    g_autoptr(Step) step =
        extends ? extend_request(strategist, field->step) : rewrite_field(strategist, field);
    if (step)
        sequence_replace(sequence, field->index, step);
}

static Sequence *by_generating(Strategist *strategist)
{
    const Recipe recipe = {.seed = random_next(&strategist->random), .avoid = strategist->bugs};
    return generate_sequence(strategist->target->surface, &recipe);
}

static Sequence *by_mutating(Strategist *strategist)
{
    return mutate_sequence(strategist->target->surface, strategist->picked,
                           random_next(&strategist->random));
}

static Sequence *by_mutating_favoured(Strategist *strategist)
{
    const Sequence *parent = any_favoured(strategist);
    return mutate_sequence(strategist->target->surface, parent, random_next(&strategist->random));
}

static Sequence *by_crossing(Strategist *strategist)
{
    const Sequence *second = strategist->partner ? strategist->partner : any_favoured(strategist);
    return cross_sequences(strategist->picked, second, random_next(&strategist->random));
}

static Sequence *by_changing_texts(Strategist *strategist)
{
    Sequence *sequence = sequence_copy(any_favoured(strategist));
    for (guint left = random_magnitude(&strategist->random, 3); left > 0; left--)
        change_a_text(strategist, sequence);
    return sequence;
}

/* A variant of a request that has been of use, or NULL. */
static Step *vary_request(Strategist *strategist, Swarm *swarm)
{
    const Sequence *parent = any_favoured(strategist);
    const guint length = sequence_length(parent);
    const Step *origin =
        length ? sequence_step(parent, random_below(&swarm->random, length)) : NULL;
    const int route =
        origin && origin->request ? target_route(strategist->target, origin->request) : -1;
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    if (route < 0) {
        step->request = draw_request(swarm, draw_route(swarm));
    } else {
        step->request = request_copy(origin->request);
        if (random_chance(&swarm->random, 60))
            draw_feature(swarm, g_ptr_array_index(swarm->surface->routes, (guint)route),
                         step->request);
    }
    g_autoptr(Sequence) alone = sequence_new();
    sequence_append(alone, step);
    if (random_chance(&swarm->random, 60))
        change_a_text(strategist, alone);
    return step_is_valid(sequence_step(alone, 0)) ? step_ref(sequence_step(alone, 0)) : NULL;
}

/* A request costs a hundredth of the server that it is sent to, so many share one. */
static Sequence *by_bursting(Strategist *strategist)
{
    Sequence *burst = sequence_new();
    Swarm swarm;
    swarm_init(&swarm, strategist->target->surface, random_next(&strategist->random));
    if (swarm.route_count == 0 || !(swarm.usable & KIND_BIT(STEP_REQUEST)))
        return burst;
    for (guint left = strategist->burst_steps; left > 0; left--) {
        if (left % SWARM_STEPS == 0)
            swarm_init(&swarm, swarm.surface, random_next(&strategist->random));
        g_autoptr(Step) step =
            left % 3 == 0 ? work_queue_next_request(strategist->work_queue) : NULL;
        if (!step)
            step = vary_request(strategist, &swarm);
        if (step)
            sequence_append(burst, step);
    }
    return burst;
}

/* The same for connections and upstream faults. With no event there is no twin to run either. */
static Sequence *by_generating_traffic(Strategist *strategist)
{
    Surface calm = *strategist->target->surface;
    calm.kinds &= KINDS_DEFAULT & ~kinds_with(TRAIT_GRACEFUL | TRAIT_HOSTILE | TRAIT_SHIELDED);
    g_autoptr(Sequence) burst = sequence_new();
    for (guint left = strategist->burst_steps / SWARM_STEPS; left > 0 && calm.kinds; left--) {
        const Recipe recipe = {random_next(&strategist->random), SWARM_STEPS, strategist->bugs};
        g_autoptr(Sequence) part = generate_sequence(&calm, &recipe);
        for (guint index = 0; index < sequence_length(part); index++) {
            g_autoptr(Step) step = step_copy(sequence_step(part, index));
            step->times = MIN(step->times, 3);
            sequence_append(burst, step);
        }
    }
    return sequence_without_skipped(burst);
}

static Sequence *(*const ways[WAY_COUNT])(Strategist *strategist) = {
    by_generating,     by_mutating, by_mutating_favoured,  by_crossing,
    by_changing_texts, by_bursting, by_generating_traffic,
};

static guint choose_way(Strategist *strategist)
{
    double best = 1e-9;
    for (guint way = 0; way < WAY_COUNT; way++)
        best = MAX(best, strategist->yields[way].gain / strategist->yields[way].seconds);
    guint weights[WAY_COUNT];
    for (guint way = 0; way < WAY_COUNT; way++) {
        const Yield *yield = &strategist->yields[way];
        const double share = LEAST_SHARE + yield->gain / yield->seconds / best;
        weights[way] = 1 + (guint)MIN(1000 * share * yield->runs / yield->seconds, 1e7);
    }
    return random_weighted(&strategist->random, weights, WAY_COUNT);
}

static Sequence *next_starter(Strategist *strategist)
{
    if (strategist->started)
        return NULL;
    const guint index = shared_corpus_take_ticket(strategist->shared_corpus, TICKET_STARTER);
    strategist->started = index >= strategist->starters->len;
    return strategist->started ? NULL : sequence_copy(strategist->starters->pdata[index]);
}

static Sequence *draft(Strategist *strategist)
{
    strategist->pending = NULL;
    Sequence *sequence = strategist->starters_lead <= 0 || sequence_length(strategist->picked) == 0
                             ? next_starter(strategist)
                             : NULL;
    strategist->starting = sequence != NULL;
    if (!sequence)
        sequence = work_queue_next_sequence(strategist->work_queue);
    if (sequence)
        return sequence;
    const guint way = choose_way(strategist);
    strategist->pending = &strategist->yields[way];
    return ways[way](strategist);
}

/* Only as much as the bugs are in the way: a rare one costs nothing, and its steps may be the way
 * to the next. */
static void steer(Strategist *strategist, Sequence *sequence)
{
    if (!random_chance(&strategist->random, (guint)MIN(strategist->cut_share * 600, 100)))
        return;
    g_autoptr(Sequence) avoided = avoid_choose(strategist->bugs, &strategist->random);
    for (guint index = sequence_length(sequence); index-- > 0;) {
        if (avoid_matches(avoided, sequence_step(sequence, index)))
            sequence_remove(sequence, index, 1);
    }
}

Sequence *strategist_propose(Strategist *strategist, const Sequence *picked,
                             const Sequence *partner)
{
    strategist->picked = picked;
    strategist->partner = partner;
    shared_corpus_get_bugs(strategist->shared_corpus, strategist->bugs);
    Sequence *sequence = draft(strategist);
    steer(strategist, sequence);
    return sequence;
}

void strategist_learn(Strategist *strategist, const Sequence *sequence, const Feedback *feedback,
                      Gain gain, double seconds)
{
    strategist->cut_share = strategist->cut_share * MEMORY + feedback->cut_short * (1 - MEMORY);
    /* Running a saved corpus earns the starters no long turn. */
    strategist->starters_lead = strategist->starting
                                    ? strategist->starters_lead + seconds
                                    : MAX(strategist->starters_lead - STARTER_SHARES * seconds, 0);
    work_queue_learn(strategist->work_queue, sequence, feedback, gain);
    if (feedback->gathered.objects.has_program)
        strategist->burst_steps = LONG_BURST_STEPS;
    Yield *yield = g_steal_pointer(&strategist->pending);
    if (!yield)
        return;
    /* Where there are edges, the model's features say little more. */
    const double model_worth = feedback->gathered.objects.count ? 0.1 : 1;
    const double worth = log2(1 + gain.edges + gain.module_steps) +
                         PHASE_WORTH * log2(1 + gain.phases) +
                         model_worth * log2(1 + gain.features);
    *yield = (Yield){yield->gain * MEMORY + worth, yield->seconds * MEMORY + seconds,
                     yield->runs * MEMORY + 1};
}
