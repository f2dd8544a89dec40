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

struct Strategy {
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

Strategy *strategy_new(const Target *target, SharedCorpus *shared_corpus, guint64 seed,
                       ByteMutator bytes)
{
    Strategy *strategy = g_new0(Strategy, 1);
    *strategy = (Strategy){target, shared_corpus, bytes, .random = random_new(seed),
                           .burst_steps = BURST_STEPS};
    strategy->work_queue = work_queue_new(target->surface, random_next(&strategy->random));
    strategy->starters = corpus_starters(target);
    strategy->favoured = g_ptr_array_new_with_free_func((GDestroyNotify)sequence_free);
    strategy->bugs = g_ptr_array_new_with_free_func(g_free);
    for (guint way = 0; way < WAY_COUNT; way++)
        strategy->yields[way] = (Yield){2, 0.1, 1};
    return strategy;
}

void strategy_favour(Strategy *strategy, const char *text, gsize length)
{
    g_ptr_array_add(strategy->favoured, corpus_fit(strategy->target, text, length));
}

/* Prefers the newest, which have been mutated least. Draws two and takes the shorter, which runs
 * faster and in which a mutation more often hits the step that matters. */
static const Sequence *any_favoured(Strategy *strategy)
{
    const GPtrArray *favoured = strategy->favoured;
    Random *random = &strategy->random;
    if (favoured->len == 0)
        return strategy->picked;
    const guint range = random_chance(random, 40) ? MIN(favoured->len, RECENT) : favoured->len;
    const Sequence *one = favoured->pdata[favoured->len - 1 - random_below(random, range)];
    const Sequence *other = favoured->pdata[favoured->len - 1 - random_below(random, range)];
    return sequence_length(one) <= sequence_length(other) ? one : other;
}

static char *draw_text(Strategy *strategy)
{
    Random *random = &strategy->random;
    const char *word = random_string(random, strategy->target->surface->words);
    if (word && random_chance(random, 50))
        return g_strdup(word);
    if (random_chance(random, 30))
        return g_strdup_printf("%u", random_magnitude(random, 20));
    return draw_traceable(random, random_chance(random, 75) ? TRACEABLE_LENGTH
                                                            : random_magnitude(random, 7));
}

static Step *rewrite_field(Strategy *strategy, const Field *field)
{
    Random *random = &strategy->random;
    if (strategy->bytes && field->length < FIELD_ROOM && random_chance(random, 50)) {
        char room[FIELD_ROOM] = {0};
        memcpy(room, field->text, field->length);
        const gsize length = strategy->bytes((uint8_t *)room, MAX(field->length, 1),
                                             MIN(field->length + 64, sizeof room));
        return field_rewrite(field, 0, field->length, room, length);
    }
    g_autofree char *text = draw_text(strategy);
    const bool appends = field->kind == FIELD_PATH || random_chance(random, 20);
    return field_rewrite(field, appends ? field->length : 0, appends ? 0 : field->length, text,
                         strlen(text));
}

static Step *extend_request(Strategy *strategy, const Step *original)
{
    g_autoptr(Step) step = step_copy(original);
    Request *request = step->request;
    g_autofree char *name = draw_text(strategy);
    g_autofree char *value = draw_text(strategy);
    const guint choice = random_below(&strategy->random, 5);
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

static void change_a_text(Strategy *strategy, Sequence *sequence)
{
    g_autoptr(GArray) fields = fields_of(sequence);
    if (fields->len == 0)
        return;
    const Field *field =
        &g_array_index(fields, Field, random_below(&strategy->random, fields->len));
    const bool extends = random_chance(&strategy->random, field->kind == FIELD_PATH ? 60 : 10);
    g_autoptr(Step) step =
        extends ? extend_request(strategy, field->step) : rewrite_field(strategy, field);
    if (step)
        sequence_replace(sequence, field->index, step);
}

static Sequence *by_generating(Strategy *strategy)
{
    const Recipe recipe = {.seed = random_next(&strategy->random), .avoid = strategy->bugs};
    return generate_sequence(strategy->target->surface, &recipe);
}

static Sequence *by_mutating(Strategy *strategy)
{
    return mutate_sequence(strategy->target->surface, strategy->picked,
                           random_next(&strategy->random));
}

static Sequence *by_mutating_favoured(Strategy *strategy)
{
    const Sequence *parent = any_favoured(strategy);
    return mutate_sequence(strategy->target->surface, parent, random_next(&strategy->random));
}

static Sequence *by_crossing(Strategy *strategy)
{
    const Sequence *second = strategy->partner ? strategy->partner : any_favoured(strategy);
    return cross_sequences(strategy->picked, second, random_next(&strategy->random));
}

static Sequence *by_changing_texts(Strategy *strategy)
{
    Sequence *sequence = sequence_copy(any_favoured(strategy));
    for (guint left = random_magnitude(&strategy->random, 3); left > 0; left--)
        change_a_text(strategy, sequence);
    return sequence;
}

/* A variant of a request that has been of use, or NULL. */
static Step *vary_request(Strategy *strategy, Swarm *swarm)
{
    const Sequence *parent = any_favoured(strategy);
    const guint length = sequence_length(parent);
    const Step *origin =
        length ? sequence_step(parent, random_below(&swarm->random, length)) : NULL;
    const int route =
        origin && origin->request ? target_route(strategy->target, origin->request) : -1;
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
        change_a_text(strategy, alone);
    return step_is_valid(sequence_step(alone, 0)) ? step_ref(sequence_step(alone, 0)) : NULL;
}

/* A request costs a hundredth of a boot, so a burst sends many to one server. */
static Sequence *by_bursting(Strategy *strategy)
{
    Sequence *burst = sequence_new();
    Swarm swarm;
    swarm_init(&swarm, strategy->target->surface, random_next(&strategy->random));
    if (swarm.route_count == 0 || !(swarm.usable & KIND_BIT(STEP_REQUEST)))
        return burst;
    for (guint left = strategy->burst_steps; left > 0; left--) {
        if (left % SWARM_STEPS == 0)
            swarm_init(&swarm, swarm.surface, random_next(&strategy->random));
        g_autoptr(Step) step = left % 3 == 0 ? work_queue_next_request(strategy->work_queue) : NULL;
        if (!step)
            step = vary_request(strategy, &swarm);
        if (step)
            sequence_append(burst, step);
    }
    return burst;
}

/* The same for connections and upstream faults. With no event there is no twin to run either. */
static Sequence *by_generating_traffic(Strategy *strategy)
{
    Surface calm = *strategy->target->surface;
    calm.kinds &= KINDS_DEFAULT & ~kinds_with(TRAIT_GRACEFUL | TRAIT_HOSTILE | TRAIT_SHIELDED);
    g_autoptr(Sequence) burst = sequence_new();
    for (guint left = strategy->burst_steps / SWARM_STEPS; left > 0 && calm.kinds; left--) {
        const Recipe recipe = {random_next(&strategy->random), SWARM_STEPS, strategy->bugs};
        g_autoptr(Sequence) part = generate_sequence(&calm, &recipe);
        for (guint index = 0; index < sequence_length(part); index++) {
            g_autoptr(Step) step = step_copy(sequence_step(part, index));
            step->times = MIN(step->times, 3);
            sequence_append(burst, step);
        }
    }
    return sequence_without_skipped(burst);
}

static Sequence *(*const ways[WAY_COUNT])(Strategy *strategy) = {
    by_generating,     by_mutating, by_mutating_favoured,  by_crossing,
    by_changing_texts, by_bursting, by_generating_traffic,
};

static guint choose_way(Strategy *strategy)
{
    double best = 1e-9;
    for (guint way = 0; way < WAY_COUNT; way++)
        best = MAX(best, strategy->yields[way].gain / strategy->yields[way].seconds);
    guint weights[WAY_COUNT];
    for (guint way = 0; way < WAY_COUNT; way++) {
        const Yield *yield = &strategy->yields[way];
        const double share = LEAST_SHARE + yield->gain / yield->seconds / best;
        weights[way] = 1 + (guint)MIN(1000 * share * yield->runs / yield->seconds, 1e7);
    }
    return random_weighted(&strategy->random, weights, WAY_COUNT);
}

static Sequence *next_starter(Strategy *strategy)
{
    if (strategy->started)
        return NULL;
    const guint index = shared_corpus_take_ticket(strategy->shared_corpus, TICKET_STARTER);
    strategy->started = index >= strategy->starters->len;
    return strategy->started ? NULL : sequence_copy(strategy->starters->pdata[index]);
}

static Sequence *draft(Strategy *strategy)
{
    strategy->pending = NULL;
    Sequence *sequence = strategy->starters_lead <= 0 || sequence_length(strategy->picked) == 0
                             ? next_starter(strategy)
                             : NULL;
    strategy->starting = sequence != NULL;
    if (!sequence)
        sequence = work_queue_next_sequence(strategy->work_queue);
    if (sequence)
        return sequence;
    const guint way = choose_way(strategy);
    strategy->pending = &strategy->yields[way];
    return ways[way](strategy);
}

/* Removes steps that set off bugs which are found already, but only as often as bugs end runs
 * early. A rare bug costs nothing, and its steps may lead to another. */
static void steer(Strategy *strategy, Sequence *sequence)
{
    if (!random_chance(&strategy->random, (guint)MIN(strategy->cut_share * 600, 100)))
        return;
    g_autoptr(Sequence) avoided = avoid_choose(strategy->bugs, &strategy->random);
    for (guint index = sequence_length(sequence); index-- > 0;) {
        if (avoid_matches(avoided, sequence_step(sequence, index)))
            sequence_remove(sequence, index, 1);
    }
}

Sequence *strategy_propose(Strategy *strategy, const Sequence *picked, const Sequence *partner)
{
    strategy->picked = picked;
    strategy->partner = partner;
    shared_corpus_get_bugs(strategy->shared_corpus, strategy->bugs);
    Sequence *sequence = draft(strategy);
    steer(strategy, sequence);
    return sequence;
}

void strategy_learn(Strategy *strategy, const Sequence *sequence, const Feedback *feedback,
                    Gain gain, double seconds)
{
    strategy->cut_share = strategy->cut_share * MEMORY + feedback->cut_short * (1 - MEMORY);
    /* The lead stops at 0, so that running a saved corpus earns the starters no long turn. */
    strategy->starters_lead = strategy->starting
                                  ? strategy->starters_lead + seconds
                                  : MAX(strategy->starters_lead - STARTER_SHARES * seconds, 0);
    work_queue_learn(strategy->work_queue, sequence, feedback, gain);
    if (feedback->gathered.objects.has_program)
        strategy->burst_steps = LONG_BURST_STEPS;
    Yield *yield = g_steal_pointer(&strategy->pending);
    if (!yield)
        return;
    /* Where there are edges, the model's features say little more. */
    const double model_worth = feedback->gathered.objects.count ? 0.1 : 1;
    const double worth = log2(1 + gain.edges + gain.module_features) +
                         PHASE_WORTH * log2(1 + gain.phases) +
                         model_worth * log2(1 + gain.features);
    *yield = (Yield){yield->gain * MEMORY + worth, yield->seconds * MEMORY + seconds,
                     yield->runs * MEMORY + 1};
}
