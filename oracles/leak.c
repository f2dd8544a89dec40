/* Puts what climbs into words: one leak for each site, zone or kind of thing that piles up. */
#include "oracles/leak.h"

#include "model/signature.h"
#include "oracles/causes.h"
#include "oracles/table.h"

#include <math.h>
#include <string.h>

const char *figure_unit(Figure figure)
{
    static const char *const units[FIGURE_COUNT] = {
        [FIGURE_DESCRIPTORS] = "descriptors", [FIGURE_THREADS] = "threads",
        [FIGURE_TIMERS] = "POSIX timers",     [FIGURE_PROCESSES] = "processes",
        [FIGURE_FILES] = "temporary files",   [FIGURE_IPC] = "IPC objects"};
    return units[figure] ? units[figure] : "bytes";
}

char *unit_singular(const char *unit)
{
    const gsize ending = g_str_has_suffix(unit, "sses") ? 2 : g_str_has_suffix(unit, "s") ? 1 : 0;
    return g_strndup(unit, strlen(unit) - ending);
}

static char *amount_text(double amount, const char *unit)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    const bool whole = amount == floor(amount);
    g_ascii_formatd(number, sizeof number, whole || amount >= 10 ? "%.0f" : "%.2f", amount);
    g_autofree char *noun = amount == 1 ? unit_singular(unit) : g_strdup(unit);
    return g_strdup_printf("%s%s %s", whole ? "" : "about ", number, noun);
}

static Leak *add_leak(GArray *leaks, const LeakEvidence *evidence, Figure figure, guint gauge,
                      double per_repeat)
{
    const Leak leak = {figure, gauge, .per_event = per_repeat / evidence->event.count};
    g_array_append_val(leaks, leak);
    return &g_array_index(leaks, Leak, leaks->len - 1);
}

static void word_leak(Leak *leak, const LeakEvidence *evidence, const char *place, const char *what)
{
    g_autofree char *amount = amount_text(leak->per_event, figure_unit(leak->figure));
    leak->verdict = verdict_fail(role_name(evidence->role), place, "%s loses %s%s at every %s",
                                 evidence->role == ROLE_MASTER ? "the master" : "a worker", amount,
                                 what, evidence->event.name);
}

/* For a leak whose site says nothing of who is at fault. */
static void place_at_steps(Leak *leak, const LeakEvent *event)
{
    leak->verdict = event->by_request || leak->keeper == KEEPER_IS_CONNECTION
                        ? verdict_at_location(event->location, leak->verdict)
                        : verdict_at(event->name, leak->verdict);
}

static void add_siteless(GArray *leaks, const LeakEvidence *evidence, Figure figure,
                         double per_repeat, const char *place, const char *what)
{
    Leak *leak = add_leak(leaks, evidence, figure, figure, per_repeat);
    word_leak(leak, evidence, place, what);
    place_at_steps(leak, &evidence->event);
}

static gint64 amount_of(const Holding *holding)
{
    return holding->figure == FIGURE_DESCRIPTORS ? holding->count : holding->bytes;
}

static bool counts(const LeakEvidence *evidence, const Holding *holding, Figure figure)
{
    const double *rates = evidence->climb->rates;
    if (holding->figure != figure)
        return false;
    /* A cycle pool that climbs takes blocks from the heap: that is one bug, and C3's. */
    if (figure == FIGURE_HEAP)
        return rates[GAUGE_BUCKETS + holding->bucket] > 0 &&
               !(rates[FIGURE_POOL] > 0 && stack_is_in_pool(&holding->stack));
    return true;
}

/* A descriptor that was made past the agent is known only by the kind of thing it points to. */
static void holding_place(const Holding *holding, char *place)
{
    if (holding->stack.depth > 0 || !holding->target[0]) {
        stack_place(&holding->stack, place, PLACE_SIZE);
        return;
    }
    g_strlcpy(place, holding->target, PLACE_SIZE);
    place[strcspn(place, "[0123456789")] = '\0';
}

typedef struct {
    gint64 amount;
    const Holding *largest;
    Keeper keeper;
    bool many_calls;
} Culprit;

/* One function of a library is as many culprits as it has callers. The caller frees the key. */
static char *culprit_key(const Holding *holding)
{
    char place[PLACE_SIZE];
    char caller[PLACE_SIZE] = "";
    holding_place(holding, place);
    if (stack_caller(&holding->stack))
        frame_place(stack_caller(&holding->stack), caller, sizeof caller);
    return g_strconcat(place, " ", caller, NULL);
}

static GHashTable *group_by_place(const LeakEvidence *evidence, Figure figure)
{
    GHashTable *culprits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint index = 0; index < evidence->holdings->len; index++) {
        const Holding *holding = &g_array_index(evidence->holdings, Holding, index);
        if (!counts(evidence, holding, figure))
            continue;
        g_autofree char *key = culprit_key(holding);
        Culprit *culprit = g_hash_table_lookup(culprits, key);
        if (!culprit) {
            culprit = g_memdup2(&(Culprit){.largest = holding, .keeper = holding_keeper(holding)},
                                sizeof *culprit);
            g_hash_table_insert(culprits, g_steal_pointer(&key), culprit);
        }
        culprit->keeper = keeper_of_both(culprit->keeper, holding_keeper(holding));
        culprit->many_calls |= !stacks_share_call(&holding->stack, &culprit->largest->stack);
        culprit->amount += amount_of(holding);
        if (amount_of(holding) > amount_of(culprit->largest))
            culprit->largest = holding;
    }
    return culprits;
}

/* The words that follow the amount. The caller frees them. */
static char *what_is_lost(const Holding *holding)
{
    /* A pipe or a socket is named as in "pipe:[4711]", by an inode that differs in each run. */
    const char *target = holding->target;
    const char *inode = *target == '/' ? NULL : strstr(target, ":[");
    if (inode && g_ascii_isdigit(inode[2]))
        return g_strdup_printf(" (%.*s)", (int)(inode - target), target);
    if (*target)
        return g_strdup_printf(" (%s)", target);
    return g_strdup(holding->figure == FIGURE_MAPPED ? " of mapped memory" : "");
}

static void add_by_site(GArray *leaks, const LeakEvidence *evidence, Figure figure, double total)
{
    const guint before = leaks->len;
    g_autoptr(GHashTable) culprits = group_by_place(evidence, figure);
    GHashTableIter each;
    const Culprit *culprit = NULL;
    g_hash_table_iter_init(&each, culprits);
    while (g_hash_table_iter_next(&each, NULL, (gpointer *)&culprit)) {
        /* Watching starts late, so a cache entry that is replaced looks like one gained. */
        if (culprit->amount <= 0 ||
            (figure == FIGURE_DESCRIPTORS && culprit->amount == 1 && total * evidence->watched > 2))
            continue;
        Leak *leak =
            add_leak(leaks, evidence, figure, figure, (double)culprit->amount / evidence->watched);
        g_autofree char *what = what_is_lost(culprit->largest);
        char place[PLACE_SIZE];
        holding_place(culprit->largest, place);
        word_leak(leak, evidence, place, what);
        leak->verdict = verdict_with_stack(&culprit->largest->stack, leak->verdict);
        leak->keeper = culprit->keeper;
        leak->single_call = !culprit->many_calls;
        if (leak->keeper == KEEPER_IS_CONNECTION || culprit->largest->stack.depth == 0)
            place_at_steps(leak, &evidence->event);
    }
    if (leaks->len == before && !(figure == FIGURE_HEAP && evidence->climb->rates[FIGURE_POOL] > 0))
        add_siteless(leaks, evidence, figure, total, "unknown", "");

    g_autofree char *all = amount_text(total / evidence->event.count, figure_unit(figure));
    for (guint index = before; leaks->len > before + 1 && index < leaks->len; index++) {
        Leak *leak = &g_array_index(leaks, Leak, index);
        g_snprintf(leak->detail, sizeof leak->detail, "%u sites lose %s in all at every %s.",
                   leaks->len - before, all, evidence->event.name);
    }
}

static void add_zones(GArray *leaks, const LeakEvidence *evidence)
{
    for (guint index = 0; index < MIN(evidence->zones->len, SAMPLE_ZONES); index++) {
        const double rate = evidence->climb->rates[GAUGE_ZONES + index];
        if (rate <= 0)
            continue;
        const char *name = g_array_index(evidence->zones, Zone, index).name;
        Leak *leak = add_leak(leaks, evidence, FIGURE_SLAB, GAUGE_ZONES + index, rate);
        g_autofree char *amount = amount_text(leak->per_event, "bytes");
        leak->verdict = verdict_fail("growth", name, "the zone \"%s\" loses %s at every %s", name,
                                     amount, evidence->event.name);
    }
}

/* A process that is ended by force cannot remove its files and objects. */
static void add_piles(GArray *leaks, const LeakEvidence *evidence)
{
    for (Figure figure = FIGURE_THREADS; figure < FIGURE_SLAB; figure++) {
        const double rate = evidence->climb->rates[figure];
        if (rate <= 0 || (figure > FIGURE_PROCESSES && evidence->event.by_force))
            continue;
        Leak *leak = add_leak(leaks, evidence, figure, figure, rate);
        g_autofree char *amount = amount_text(leak->per_event, figure_unit(figure));
        g_autofree char *place = g_strdelimit(g_ascii_strdown(figure_unit(figure), -1), " ", '-');
        const char *role = figure >= FIGURE_PROCESSES ? "nginx" : role_name(evidence->role);
        leak->verdict = verdict_fail(role, place, "%s%s leaves %s more at every %s",
                                     figure >= FIGURE_PROCESSES ? "" : "a ", role, amount,
                                     evidence->event.name);
        place_at_steps(leak, &evidence->event);
    }
}

static int by_size(gconstpointer first, gconstpointer second)
{
    const Leak *one = first;
    const Leak *other = second;
    if (one->per_event != other->per_event)
        return one->per_event < other->per_event ? 1 : -1;
    const int order = strcmp(one->verdict.place, other->verdict.place);
    return order ? order : strcmp(one->verdict.where, other->verdict.where);
}

GArray *judge_leaks(const LeakEvidence *evidence)
{
    const double *rates = evidence->climb->rates;
    GArray *leaks = g_array_new(false, false, sizeof(Leak));
    double heap = 0;
    for (guint bucket = 0; bucket < HEAP_BUCKETS; bucket++)
        heap += rates[GAUGE_BUCKETS + bucket];
    if (heap > 0)
        add_by_site(leaks, evidence, FIGURE_HEAP, heap);
    for (Figure figure = FIGURE_DESCRIPTORS; figure <= FIGURE_MAPPED; figure++) {
        if (rates[figure] > 0)
            add_by_site(leaks, evidence, figure, rates[figure]);
    }
    if (rates[FIGURE_POOL] > 0)
        add_siteless(leaks, evidence, FIGURE_POOL, rates[FIGURE_POOL], "cycle-pool",
                     " of its cycle pool");
    if (rates[FIGURE_RESIDENT] > 0)
        add_siteless(leaks, evidence, FIGURE_RESIDENT, rates[FIGURE_RESIDENT], "resident-size",
                     " of resident size (a coarse figure: the heap cannot be counted here)");
    add_zones(leaks, evidence);
    add_piles(leaks, evidence);
    g_array_sort(leaks, by_size);
    leaks_find_causes(leaks, evidence->event.location);
    return leaks;
}

static Verdict judge_sanitizer_leak(const Expected *expected G_GNUC_UNUSED, const Sanitized *report)
{
    if (!sanitized_is_leak(report))
        return verdict_none();
    char place[PLACE_SIZE];
    stack_place(&report->stack, place, sizeof place);
    Verdict verdict = verdict_fail("unreachable", place,
                                   "LeakSanitizer finds %" G_GUINT64_FORMAT
                                   " bytes lost that were allocated in %s",
                                   report->leaked_bytes, place);
    return verdict_with_stack(&report->stack, verdict);
}

static bool is_from_sanitizer(const Failure *failure)
{
    return failure->nature != NATURE_LEAK;
}

ORACLE_ROW(HEAP) = {
    .rule = "Live heap bytes do not grow with repetition.",
    .report = judge_sanitizer_leak,
    .proves = is_from_sanitizer,
    .may_be_usual = true,
    .culprit_verb = "allocated",
};

ORACLE_ROW(FDS) = {
    .rule = "Open descriptors do not grow with repetition.",
    .culprit_verb = "opened",
};

ORACLE_ROW(MAPS) = {
    .rule = "Mapped memory does not grow with repetition.",
    .culprit_verb = "mapped",
};

ORACLE_ROW(SLAB) = {
    .rule = "Memory used in shared zones does not grow with repetition.",
    .needs = NEEDS_ZONE,
    .lacking = "the config has no shared zone",
    .culprit_verb = "allocated",
};

ORACLE_ROW(PILES) = {
    .rule = "Processes, threads, temporary files and kernel objects do not pile up.",
};
