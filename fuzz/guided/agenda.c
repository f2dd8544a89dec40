/* Keeps the leads, newest first, and rations them: most comparisons never depend on a request. */
#include "fuzz/guided/agenda.h"

#include "fuzz/guided/leads.h"

#include <string.h>

enum {
    PLAN_LIMIT = 256,
    REQUEST_LIMIT = 4096,
    /* Sequences in which one value is tried at one comparison; more if they were new. */
    TRIES = 2,
    TRIES_WHEN_NEW = 5,
    /* Leads that one comparison may give without a gain. */
    SITE_PATIENCE = 24,
    TRY_SLOTS = 1 << 18,
    /* After so many runs all is tried anew, in the sequences of that time. */
    FORGET_AFTER = 20000,
    DICTIONARY_LIMIT = 8192,
    SHORTEST_WORD = 3,
};

typedef struct {
    Sequence *sequence;
    int site; /* whose lead it is, or -1 */
} Plan;

struct Agenda {
    Surface *surface;
    Random random;
    GQueue plans;    /* of Plan */
    GQueue requests; /* of Step */
    GHashTable *words;
    int followed_site; /* of the plan that is being run, or -1 */
    guint runs;
    guint8 tries[TRY_SLOTS];
    guint8 given[PART_COUNT][COVERAGE_SITES];
};

static void plan_free(gpointer data)
{
    Plan *plan = data;
    g_clear_pointer(&plan->sequence, sequence_free);
    g_free(plan);
}

Agenda *agenda_new(Surface *surface, guint64 seed)
{
    Agenda *agenda = g_new0(Agenda, 1);
    agenda->surface = surface;
    agenda->random = random_new(seed);
    agenda->followed_site = -1;
    agenda->words = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint index = 0; index < surface->words->len; index++)
        g_hash_table_add(agenda->words, g_ptr_array_index(surface->words, index));
    return agenda;
}

void agenda_free(Agenda *agenda)
{
    g_queue_clear_full(&agenda->plans, plan_free);
    g_queue_clear_full(&agenda->requests, (GDestroyNotify)step_unref);
    g_hash_table_unref(agenda->words);
    g_free(agenda);
}

/* Takes the sequence. */
static void add_plan(Agenda *agenda, Sequence *sequence, int site)
{
    g_queue_push_head(&agenda->plans, g_memdup2(&(Plan){sequence, site}, sizeof(Plan)));
    if (agenda->plans.length > PLAN_LIMIT)
        plan_free(g_queue_pop_tail(&agenda->plans));
}

static void add_request(Agenda *agenda, const Request *request)
{
    Step *step = step_new(STEP_REQUEST);
    step->request = request_copy(request);
    g_queue_push_head(&agenda->requests, step);
    if (agenda->requests.length > REQUEST_LIMIT)
        step_unref(g_queue_pop_tail(&agenda->requests));
}

static void add_word(Agenda *agenda, const char *text, gsize length)
{
    g_autofree char *word = g_strndup(text, length);
    bool printable = length >= SHORTEST_WORD;
    for (gsize index = 0; index < length; index++)
        printable &= g_ascii_isgraph(text[index]) != 0;
    if (!printable || agenda->surface->words->len >= DICTIONARY_LIMIT ||
        g_hash_table_contains(agenda->words, word))
        return;
    g_hash_table_add(agenda->words, word);
    g_ptr_array_add(agenda->surface->words, g_steal_pointer(&word));
}

/* Whatever state the sequence has left in the module, each event may be the one that trips over it,
 * and only a request afterwards may show that. The likeliest comes last, so it is tried first. */
static void add_sequels(Agenda *agenda, const Sequence *sequence, const GArray *fields)
{
    static const char *const sequels[] = {
        "reopen", "clock +3600", "wait 120", "usr2\ncommit", "", "hup broken", "kill", "hup",
    };
    g_autoptr(Step) again = fields->len ? step_new(STEP_REQUEST) : NULL;
    if (again)
        again->request = request_copy(g_array_index(fields, Field, 0).step->request);
    for (gsize index = 0; index < G_N_ELEMENTS(sequels); index++) {
        g_autoptr(Sequence) events = sequence_parse_lenient(sequels[index], strlen(sequels[index]));
        if ((sequence_kinds(events) & ~agenda->surface->kinds) || (!again && !*sequels[index]))
            continue;
        Sequence *longer = sequence_copy(sequence);
        for (guint event = 0; event < sequence_length(events); event++)
            sequence_append(longer, sequence_step(events, event));
        if (again)
            sequence_append(longer, again);
        add_plan(agenda, longer, -1);
    }
}

static guint8 *tries_of(Agenda *agenda, CodePart part, const Operands *operands)
{
    guint64 hash = hash_mix(part, operands->site);
    const bool one_sided = operands->kind != OPERANDS_NUMBERS && operands->kind != OPERANDS_TEXTS;
    for (int side = 0; side < (one_sided ? 1 : 2); side++) {
        if (operands->kind == OPERANDS_NUMBERS || operands->kind == OPERANDS_CONSTANT)
            hash = hash_mix(hash, operands->numbers[side]);
        for (guint index = 0; index < operands->lengths[side]; index++)
            hash = hash_mix(hash, (guchar)operands->texts[side][index]);
    }
    return &agenda->tries[hash % TRY_SLOTS];
}

static void follow(Agenda *agenda, CodePart part, const Operands *operands,
                   const Sequence *sequence, const GArray *fields, bool is_new)
{
    guint8 *tries = tries_of(agenda, part, operands);
    guint8 *given = &agenda->given[part][operands->site];
    if (*tries >= (is_new ? TRIES_WHEN_NEW : TRIES) || *given >= SITE_PATIENCE * (is_new ? 2 : 1))
        return;
    g_autoptr(GArray) leads = leads_from(operands, fields, &agenda->random);
    *tries = (guint8)(*tries + (leads->len > 0));
    *given += (guint8)leads->len;
    if (operands->kind >= OPERANDS_NEEDLE || leads->len > 0) {
        add_word(agenda, operands->texts[0], operands->lengths[0]);
        if (operands->kind == OPERANDS_TEXTS)
            add_word(agenda, operands->texts[1], operands->lengths[1]);
    }
    for (guint index = leads->len; index-- > 0;) {
        const Lead *lead = &g_array_index(leads, Lead, index);
        if (part == PART_PROGRAM) {
            add_request(agenda, lead->step->request);
            continue;
        }
        Sequence *changed = sequence_copy(sequence);
        sequence_replace(changed, lead->index, lead->step);
        add_plan(agenda, changed, operands->site);
    }
}

void agenda_learn(Agenda *agenda, const Sequence *sequence, const Harvest *harvest, Gain gain)
{
    if (gain.module_steps && agenda->followed_site >= 0)
        agenda->given[PART_MODULES][agenda->followed_site] = 0;
    agenda->followed_site = -1;
    if (++agenda->runs % FORGET_AFTER == 0) {
        memset(agenda->tries, 0, sizeof agenda->tries);
        memset(agenda->given, 0, sizeof agenda->given);
    }
    g_autoptr(GArray) fields = fields_of(sequence);
    if (gain.module_steps)
        add_sequels(agenda, sequence, fields);

    /* A comparison that has given no lead yet is the frontier, so its leads go on top. */
    for (CodePart part = 0; part < PART_COUNT && fields->len > 0; part++) {
        const bool is_new = part == PART_MODULES ? gain.module_steps : gain.edges;
        g_autoptr(GPtrArray) frontier = g_ptr_array_new();
        for (guint index = 0; index < harvest->operand_count[part]; index++) {
            const Operands *operands = &harvest->operands[part][index];
            if (agenda->given[part][operands->site] == 0)
                g_ptr_array_add(frontier, (gpointer)operands);
            else
                follow(agenda, part, operands, sequence, fields, is_new);
        }
        for (guint index = 0; index < frontier->len; index++)
            follow(agenda, part, g_ptr_array_index(frontier, index), sequence, fields, is_new);
    }
}

Sequence *agenda_next_sequence(Agenda *agenda)
{
    g_autofree Plan *plan = g_queue_pop_head(&agenda->plans);
    if (!plan)
        return NULL;
    agenda->followed_site = plan->site;
    return plan->sequence;
}

Step *agenda_next_request(Agenda *agenda)
{
    return g_queue_pop_head(&agenda->requests);
}
