/* Ranks plans by their odds for their cost, and rations them: most comparisons never depend on a
 * request. */
#include "fuzz/search/guided/work_queue.h"

#include "fuzz/search/guided/cmplog.h"

#include <string.h>

enum {
    PLAN_LIMIT = 512,
    /* Costs, in about the time of a request. */
    BOOT_COST = 20,
    EVENT_COST = 5,
    TRIMMED_FROM = 6, /* steps */
    REQUEST_LIMIT = 4096,
    /* Sequences in which one value is tried at one comparison; more if they were new. */
    TRIES = 2,
    TRIES_WHEN_NEW = 5,
    /* Substitutions that one comparison may give without a gain. */
    SITE_PATIENCE = 24,
    TRY_SLOTS = 1 << 18,
    /* After so many runs all is tried anew, in the sequences of that time. */
    FORGET_AFTER = 20000,
    DICTIONARY_LIMIT = 8192,
    SHORTEST_WORD = 3,
};

/* A plan with better odds than this for the cost of a boot takes nearly every run. */
#define PROMISING 0.06
/* Reaching the same for this share of the cost is as good as reaching something new. */
#define CHEAPER 0.7

typedef struct {
    Sequence *sequence;
    int site; /* whose substitution it is, or -1 */
    double priority;
} Plan;

struct WorkQueue {
    Surface *surface;
    Random random;
    GQueue plans;    /* of Plan, the best first */
    GQueue requests; /* of Step */
    GHashTable *words;
    int followed_site; /* of the plan that is being run, or -1 */
    guint runs;
    guint8 tries[TRY_SLOTS];
    guint8 given[PART_COUNT][COVERAGE_SITES];
    bool untraceable[TRY_SLOTS]; /* pairs of operands that came up with neither in the input */
    guint lowest_costs[FEATURES_MODEL - FEATURES_MODULES];
};

static void plan_free(Plan *plan)
{
    sequence_free(plan->sequence);
    g_free(plan);
}

WorkQueue *work_queue_new(Surface *surface, guint64 seed)
{
    WorkQueue *work_queue = g_new0(WorkQueue, 1);
    work_queue->surface = surface;
    work_queue->random = random_new(seed);
    work_queue->followed_site = -1;
    work_queue->words = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint index = 0; index < surface->words->len; index++)
        g_hash_table_add(work_queue->words, g_ptr_array_index(surface->words, index));
    return work_queue;
}

/* By steps and not by the clock, so that a seed gives the same search. */
static guint cost_of(const Sequence *sequence)
{
    guint cost = BOOT_COST;
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        cost += step->times * (step->request ? 1 : EVENT_COST);
    }
    return cost;
}

/* Of equals, the newer goes first. */
static int by_priority(gconstpointer present, gconstpointer added, G_GNUC_UNUSED gpointer unused)
{
    return ((const Plan *)present)->priority > ((const Plan *)added)->priority ? -1 : 1;
}

/* Takes the sequence. */
static void add_plan(WorkQueue *work_queue, Sequence *sequence, int site, double odds)
{
    const Plan plan = {sequence, site, odds * BOOT_COST / cost_of(sequence)};
    g_queue_insert_sorted(&work_queue->plans, g_memdup2(&plan, sizeof plan), by_priority, NULL);
    if (work_queue->plans.length > PLAN_LIMIT)
        plan_free(g_queue_pop_tail(&work_queue->plans));
}

static void add_request(WorkQueue *work_queue, const Request *request)
{
    Step *step = step_new(STEP_REQUEST);
    step->request = request_copy(request);
    g_queue_push_head(&work_queue->requests, step);
    if (work_queue->requests.length > REQUEST_LIMIT)
        step_unref(g_queue_pop_tail(&work_queue->requests));
}

static void add_word(WorkQueue *work_queue, const char *text, gsize length)
{
    g_autofree char *word = g_strndup(text, length);
    bool printable = length >= SHORTEST_WORD;
    for (gsize index = 0; index < length; index++)
        printable &= g_ascii_isgraph(text[index]) != 0;
    if (!printable || work_queue->surface->words->len >= DICTIONARY_LIMIT ||
        g_hash_table_contains(work_queue->words, word))
        return;
    g_hash_table_add(work_queue->words, word);
    g_ptr_array_add(work_queue->surface->words, g_steal_pointer(&word));
}

/* Whatever state the sequence has left in the module, each event may be the one that trips over it,
 * and only a request afterwards may show that. */
static void add_follow_ups(WorkQueue *work_queue, const Sequence *sequence, const GArray *fields)
{
    static const struct {
        const char *steps;
        double odds;
    } follow_ups[] = {
        {"hup", 0.4}, {"kill", 0.35},     {"hup broken", 0.35},  {"usr2\ncommit", 0.15},
        {"", 0.1},    {"wait 120", 0.08}, {"clock +3600", 0.08}, {"reopen", 0.05},
    };
    g_autoptr(Step) again = fields->len ? step_new(STEP_REQUEST) : NULL;
    if (again)
        again->request = request_copy(g_array_index(fields, Field, 0).step->request);
    for (gsize index = 0; index < G_N_ELEMENTS(follow_ups); index++) {
        const char *steps = follow_ups[index].steps;
        g_autoptr(Sequence) events = sequence_parse_lenient(steps, strlen(steps));
        if ((sequence_kinds(events) & ~work_queue->surface->kinds) || (!again && !*steps))
            continue;
        Sequence *longer = sequence_copy(sequence);
        sequence_extend(longer, events);
        if (again)
            sequence_append(longer, again);
        add_plan(work_queue, longer, -1, follow_ups[index].odds);
    }
}

/* A part that reaches the same is cheaper to build on, and has not gone on to undo it. */
static void add_parts(WorkQueue *work_queue, const Sequence *sequence)
{
    const guint length = sequence_length(sequence);
    for (guint quarter = 0; quarter < 3 && length >= TRIMMED_FROM; quarter++) {
        Sequence *part = sequence_copy(sequence);
        sequence_remove(part, length * quarter / 4, length / 2);
        add_plan(work_queue, part, -1, 0.2);
    }
}

static guint slot_of(CodePart part, const Operands *operands, int sides)
{
    guint64 hash = hash_mix(part, operands->site);
    for (int side = 0; side < sides; side++) {
        if (operands->kind == OPERANDS_NUMBERS || operands->kind == OPERANDS_CONSTANT)
            hash = hash_mix(hash, operands->numbers[side]);
        for (guint index = 0; index < operands->lengths[side]; index++)
            hash = hash_mix(hash, (guchar)operands->texts[side][index]);
    }
    return (guint)(hash % TRY_SLOTS);
}

/* A run whose comparisons are being traced, in one part of the code: nginx or its modules. */
typedef struct {
    CodePart part;
    const Sequence *sequence;
    const GArray *fields;
    bool is_new;
} TracedRun;

/* Most comparisons need no earlier step, so a long sequence's request is also tried alone. */
static void plan_substitution(WorkQueue *work_queue, const TracedRun *run,
                              const Substitution *substitution, int site, double odds)
{
    Sequence *changed = sequence_copy(run->sequence);
    sequence_replace(changed, substitution->index, substitution->step);
    add_plan(work_queue, changed, site, odds);
    if (sequence_length(run->sequence) < 2 * TRIMMED_FROM)
        return;
    Sequence *alone = sequence_new();
    sequence_append(alone, substitution->step);
    add_plan(work_queue, alone, site, odds / 2);
}

static void follow(WorkQueue *work_queue, const TracedRun *run, const Operands *operands)
{
    const bool two_sided = operands->kind == OPERANDS_NUMBERS || operands->kind == OPERANDS_TEXTS;
    guint8 *tries = &work_queue->tries[slot_of(run->part, operands, two_sided ? 2 : 1)];
    bool *untraceable = &work_queue->untraceable[slot_of(run->part, operands, 2)];
    guint8 *given = &work_queue->given[run->part][operands->site];
    if (*untraceable || *tries >= (run->is_new ? TRIES_WHEN_NEW : TRIES) ||
        *given >= SITE_PATIENCE * (run->is_new ? 2 : 1))
        return;
    g_autoptr(GArray) substitutions =
        substitutions_from(operands, run->fields, &work_queue->random);
    *untraceable = substitutions->len == 0 && operands->kind != OPERANDS_ARGUMENT;
    if (operands->kind >= OPERANDS_NEEDLE || substitutions->len > 0) {
        add_word(work_queue, operands->texts[0], operands->lengths[0]);
        if (operands->kind == OPERANDS_TEXTS)
            add_word(work_queue, operands->texts[1], operands->lengths[1]);
    }
    const double freshness = (run->is_new ? 1 : 0.5) / (1 + *given / 2.0 + *tries);
    for (guint index = substitutions->len; index-- > 0;) {
        const Substitution *substitution = &g_array_index(substitutions, Substitution, index);
        if (run->part == PART_PROGRAM)
            add_request(work_queue, substitution->step->request);
        else
            plan_substitution(work_queue, run, substitution, operands->site,
                              substitution->odds * freshness);
    }
    *tries = (guint8)(*tries + (substitutions->len > 0));
    *given = (guint8)(*given + substitutions->len);
}

/* Returns whether the run reached a feature of a module for the first time in this job, or much
 * more cheaply than before. */
static bool note_lowest_costs(WorkQueue *work_queue, const Sequence *sequence,
                              const Feedback *feedback)
{
    const guint cost = cost_of(sequence);
    bool lowered = false;
    for (gsize index = 0; index < G_N_ELEMENTS(work_queue->lowest_costs); index++) {
        guint *lowest = &work_queue->lowest_costs[index];
        if (feedback->features[FEATURES_MODULES + index] &&
            (!*lowest || cost < *lowest * CHEAPER)) {
            *lowest = cost;
            lowered = true;
        }
    }
    return lowered;
}

void work_queue_learn(WorkQueue *work_queue, const Sequence *sequence, const Feedback *feedback,
                      Gain gain)
{
    const bool advanced = !feedback->cut_short && note_lowest_costs(work_queue, sequence, feedback);
    if (gain.module_features && work_queue->followed_site >= 0)
        work_queue->given[PART_MODULES][work_queue->followed_site] = 0;
    work_queue->followed_site = -1;
    if (++work_queue->runs % FORGET_AFTER == 0) {
        memset(work_queue->tries, 0, sizeof work_queue->tries);
        memset(work_queue->given, 0, sizeof work_queue->given);
        memset(work_queue->untraceable, 0, sizeof work_queue->untraceable);
    }
    g_autoptr(GArray) fields = fields_of(sequence);
    if (advanced) {
        add_follow_ups(work_queue, sequence, fields);
        add_parts(work_queue, sequence);
    }
    const GatheredCoverage *gathered = &feedback->gathered;
    for (CodePart part = 0; part < PART_COUNT && fields->len > 0; part++) {
        const TracedRun run = {part, sequence, fields,
                               part == PART_MODULES ? advanced : gain.edges > 0};
        for (guint index = 0; index < gathered->operand_count[part]; index++)
            follow(work_queue, &run, &gathered->operands[part][index]);
    }
}

Sequence *work_queue_next_sequence(WorkQueue *work_queue)
{
    const Plan *best = g_queue_peek_head(&work_queue->plans);
    if (!best || !random_chance(&work_queue->random, best->priority > PROMISING ? 85 : 35))
        return NULL;
    g_autofree Plan *plan = g_queue_pop_head(&work_queue->plans);
    work_queue->followed_site = plan->site;
    return plan->sequence;
}

Step *work_queue_next_request(WorkQueue *work_queue)
{
    return g_queue_pop_head(&work_queue->requests);
}
