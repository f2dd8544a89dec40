/* Runs plain steps to learn which points and allocation sites they reach, so that the search
 * injects a fault at each once in place of guessing. */
#include "fuzz/search/fault_sites.h"

#include "fuzz/exec/driver.h"
#include "model/draw.h"
#include "model/kinds.h"
#include "prober/session/fault_injection.h"

enum {
    ROUTE_LIMIT = 24,
    FOLLOW_UP_ROUTES = 3,
    SITE_LIMIT = 2048,
    /* Growth is suspected only once it has come twice. */
    REPEATS = 3,
    LESSER_POINTS_TOGETHER = 4,
    PROBING_US = 4 * G_USEC_PER_SEC,
};

typedef struct {
    AgentAllocation asked;
    guint probe;
    guint allocation;
    bool warm; /* it was reached when the probe was made again */
} AllocationSite;

/* In shared memory. */
typedef struct {
    guint reached_by[AGENT_TRAPS]; /* for each candidate: the first probe that did, from 1 */
    guint site_count;
    AllocationSite sites[SITE_LIMIT];
} ReachedSites;

typedef struct {
    RunOptions run_options; /* first, since the work is handed only this */
    const PreparedTarget *prepared;
    Sequence *probes;
    guint probe; /* the one whose allocations are being listed */
    GArray *candidates;
    ReachedSites *results;
    gint64 deadline;
} FaultSites;

/* ---- Probes ---- */

static void add_probe(Sequence *probes, const Route *route, bool with_body)
{
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    step->request = plain_request(route);
    if (with_body && (!route_has_status(route) || step->request->data || step->request->body > 0))
        return;
    if (with_body) {
        g_free(step->request->method);
        step->request->method = g_strdup("POST");
        step->request->body = 100;
    }
    sequence_append(probes, step);
}

static void add_routes(Sequence *probes, const Surface *surface, bool special, bool with_body)
{
    for (guint index = 0; index < surface->routes->len; index++) {
        const Route *route = g_ptr_array_index(surface->routes, index);
        if ((route->from_module || route->hinted) == special &&
            sequence_length(probes) < ROUTE_LIMIT)
            add_probe(probes, route, with_body);
    }
}

static Sequence *choose_probes(const Surface *surface)
{
    Sequence *probes = sequence_new();
    if (surface->kinds & KIND_BIT(STEP_REQUEST)) {
        add_routes(probes, surface, true, false);
        add_routes(probes, surface, true, true);
        add_routes(probes, surface, false, false);
    }
    guint place = FOLLOW_UP_ROUTES;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        if (!kind_has_key(kind, ARG_AT) || !(surface->kinds & KIND_BIT(kind)))
            continue;
        g_autoptr(Step) event = step_new(kind);
        sequence_insert(probes, MIN(sequence_length(probes), place), event);
        place++;
    }
    return probes;
}

/* What a fault has broken shows in the requests after it. */
static void add_follow_up(Sequence *sequence, const FaultSites *fault_sites)
{
    for (guint index = 0; index < MIN(sequence_length(fault_sites->probes), FOLLOW_UP_ROUTES);
         index++) {
        if (sequence_step(fault_sites->probes, index)->request)
            sequence_append(sequence, sequence_step(fault_sites->probes, index));
    }
}

/* ---- Points ---- */

static void find_points(Driver *driver)
{
    const FaultSites *fault_sites = (const FaultSites *)driver->run_options;
    const AgentTrap *set = session_server(driver->session)->board->traps.list;
    g_autoptr(GArray) traps = g_array_new(false, false, sizeof(AgentTrap));
    for (guint index = 0; index < fault_sites->candidates->len; index++) {
        const AgentTrap trap = {TRAP_ONCE,
                                g_array_index(fault_sites->candidates, Candidate, index).place,
                                .who = WHO_WORKER | WHO_OLD_WORKER};
        g_array_append_val(traps, trap);
    }
    if (!session_set_traps(driver->session, traps, NULL))
        return;
    for (guint probe = 0; probe < sequence_length(fault_sites->probes); probe++) {
        driver_step(driver, sequence_step(fault_sites->probes, probe), 1);
        for (guint index = 0; index < traps->len; index++) {
            if (set[index].passes && !fault_sites->results->reached_by[index])
                fault_sites->results->reached_by[index] = probe + 1;
        }
    }
}

static void signal_at_points(GQueue *sequences, const FaultSites *fault_sites, StepKind signal,
                             Landmark landmark)
{
    const guint together = landmark > LANDMARK_FUNCTION ? LESSER_POINTS_TOGETHER : 1;
    guint used = 0;
    for (guint index = 0; index < fault_sites->candidates->len; index++) {
        const Candidate *candidate = &g_array_index(fault_sites->candidates, Candidate, index);
        if (candidate->landmark != landmark || !fault_sites->results->reached_by[index])
            continue;
        if (used++ % together == 0)
            g_queue_push_tail(sequences, sequence_new());
        Sequence *sequence = g_queue_peek_tail(sequences);
        const Step *probe =
            sequence_step(fault_sites->probes, fault_sites->results->reached_by[index] - 1);
        g_autoptr(Step) armed = step_new(signal);
        armed->at = g_strdup(candidate->point);
        sequence_append(sequence, armed);
        sequence_append(sequence, probe);
        sequence_append(sequence, probe);
        add_follow_up(sequence, fault_sites);
    }
}

static void add_point_faults(GQueue *sequences, FaultSites *fault_sites, Runner *runner)
{
    static const struct {
        StepKind signal;
        Landmark landmark;
    } order[] = {
        {STEP_KILL, LANDMARK_AFTER_ATOMIC}, {STEP_KILL, LANDMARK_FUNCTION},
        {STEP_HUP, LANDMARK_AFTER_ATOMIC},  {STEP_KILL, LANDMARK_AFTER_CALL},
        {STEP_KILL, LANDMARK_AFTER_BRANCH}, {STEP_HUP, LANDMARK_FUNCTION},
    };
    g_autoptr(GArray) candidates =
        catalog_candidates(fault_sites->prepared->catalog, LANDMARK_AFTER_BRANCH, AGENT_TRAPS);
    fault_sites->candidates = candidates;
    fault_sites->run_options.work = find_points;
    runner_run(runner, RUN_MAIN, &fault_sites->run_options);
    for (gsize index = 0; index < G_N_ELEMENTS(order); index++) {
        if (fault_sites->prepared->target->surface->kinds & KIND_BIT(order[index].signal))
            signal_at_points(sequences, fault_sites, order[index].signal, order[index].landmark);
    }
}

/* ---- Allocations ---- */

/* A failure can be repeated only at a site that a warm server reaches, so that one is kept. */
static void note_site(ReachedSites *results, const AllocationSite *site)
{
    for (guint index = 0; index < results->site_count; index++) {
        AllocationSite *known = &results->sites[index];
        if (known->asked.hash != site->asked.hash)
            continue;
        if (site->warm && !known->warm)
            *known = *site;
        return;
    }
    if (results->site_count < SITE_LIMIT)
        results->sites[results->site_count++] = *site;
}

static void find_sites(Driver *driver)
{
    const FaultSites *fault_sites = (const FaultSites *)driver->run_options;
    const AgentFailalloc *orders = &session_server(driver->session)->board->failalloc;
    for (guint turn = 0; turn < 2; turn++) {
        session_aim_failalloc(driver->session, 0, NULL, ORIGIN_LIBRARY);
        driver->failalloc = (Failalloc){.waiting = true};
        if (!driver_step(driver, sequence_step(fault_sites->probes, fault_sites->probe), 1))
            return;
        const guint count = MIN(orders->counted, AGENT_ALLOCATIONS - 1);
        for (guint allocation = 1; allocation <= count; allocation++) {
            const AllocationSite site = {orders->listed[allocation], fault_sites->probe, allocation,
                                         turn > 0};
            if (site.asked.origin <= catalog_farthest(fault_sites->prepared->catalog))
                note_site(fault_sites->results, &site);
        }
    }
}

static Sequence *fail_at_site(const FaultSites *fault_sites, const AllocationSite *site)
{
    Sequence *sequence = sequence_new();
    const Step *probe = sequence_step(fault_sites->probes, site->probe);
    g_autoptr(Step) failure = step_new(STEP_FAILALLOC);
    failure->count = site->allocation;
    if (site->warm)
        sequence_append(sequence, probe);
    for (guint turn = 0; turn < REPEATS; turn++) {
        sequence_append(sequence, failure);
        sequence_append(sequence, probe);
    }
    add_follow_up(sequence, fault_sites);
    sequence_append(sequence, probe);
    return sequence;
}

static void add_allocation_faults(GQueue *sequences, FaultSites *fault_sites, Runner *runner)
{
    const ReachedSites *results = fault_sites->results;
    fault_sites->run_options.work = find_sites;
    for (; fault_sites->probe < sequence_length(fault_sites->probes) &&
           g_get_monotonic_time() < fault_sites->deadline;
         fault_sites->probe++)
        runner_run(runner, RUN_MAIN, &fault_sites->run_options);
    for (Origin origin = ORIGIN_MODULE; origin <= ORIGIN_LIBRARY; origin++) {
        for (guint index = 0; index < results->site_count; index++) {
            if (results->sites[index].asked.origin == origin)
                g_queue_push_tail(sequences, fail_at_site(fault_sites, &results->sites[index]));
        }
    }
}

GQueue *fault_site_sequences(const PreparedTarget *prepared)
{
    const Surface *surface = prepared->target->surface;
    GQueue *sequences = g_queue_new();
    g_autoptr(Runner) runner = surface->kinds & (KIND_CRASHPOINTS | KIND_BIT(STEP_FAILALLOC))
                                   ? runner_new(prepared, NULL)
                                   : NULL;
    if (!runner)
        return sequences;
    g_autoptr(Sequence) probes = choose_probes(surface);
    FaultSites fault_sites = {
        .run_options = {.sequence = probes, .warms_up = true, .trial.sought.nature = NATURE_HANG},
        .prepared = prepared,
        .probes = probes,
        .results = shared_new(sizeof(ReachedSites)),
        .deadline = g_get_monotonic_time() + PROBING_US};
    GQueue parts[2] = {G_QUEUE_INIT, G_QUEUE_INIT};
    if (surface->kinds & KIND_BIT(STEP_FAILALLOC))
        add_allocation_faults(&parts[0], &fault_sites, runner);
    if (surface->kinds & KIND_CRASHPOINTS)
        add_point_faults(&parts[1], &fault_sites, runner);
    for (guint turn = 0; parts[0].length + parts[1].length > 0; turn++) {
        if (parts[turn % 2].length > 0)
            g_queue_push_tail(sequences, g_queue_pop_head(&parts[turn % 2]));
    }
    shared_free(fault_sites.results, sizeof(ReachedSites));
    return sequences;
}
