/* Runs plain steps to learn which points and allocation sites they reach, so that the search
 * strikes at each of those once in place of guessing. */
#include "fuzz/engine/survey.h"

#include "fuzz/engine/driver.h"
#include "model/draw.h"
#include "prober/session/sabotage.h"

enum {
    ROUTE_LIMIT = 24,
    AFTERMATH_ROUTES = 3,
    SITE_LIMIT = 2048,
    /* Growth is suspected only once it has come twice. */
    REPEATS = 3,
    LESSER_POINTS_TOGETHER = 4,
    SURVEY_US = 4 * G_USEC_PER_SEC,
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
} Results;

typedef struct {
    Assignment assignment; /* first, since the work is handed only this */
    const Rig *rig;
    Sequence *probes;
    guint probe; /* the one whose allocations are being listed */
    GArray *candidates;
    Results *results;
    gint64 deadline;
} Survey;

/* ---- Probes ---- */

static void add_probe(Sequence *probes, const Route *route, bool with_body)
{
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    g_clear_pointer(&step->request, request_free);
    step->request = plain_request(route);
    if (with_body && (route->stream || step->request->data || step->request->body > 0))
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
    static const StepKind events[] = {STEP_HUP, STEP_KILL};
    Sequence *probes = sequence_new();
    if (surface->kinds & KIND_BIT(STEP_REQUEST)) {
        add_routes(probes, surface, true, false);
        add_routes(probes, surface, true, true);
        add_routes(probes, surface, false, false);
    }
    for (gsize index = 0; index < G_N_ELEMENTS(events); index++) {
        g_autoptr(Step) event = step_new(events[index]);
        if (surface->kinds & KIND_BIT(events[index]))
            sequence_insert(probes, MIN(sequence_length(probes), AFTERMATH_ROUTES + (guint)index),
                            event);
    }
    return probes;
}

/* What a strike has broken shows in the requests after it. */
static void add_aftermath(Sequence *sequence, const Survey *survey)
{
    for (guint index = 0; index < MIN(sequence_length(survey->probes), AFTERMATH_ROUTES); index++) {
        if (sequence_step(survey->probes, index)->request)
            sequence_append(sequence, sequence_step(survey->probes, index));
    }
}

/* ---- Points ---- */

static void find_points(Driver *driver)
{
    const Survey *survey = (const Survey *)driver->assignment;
    const AgentTrap *set = session_server(driver->session)->board->traps.list;
    g_autoptr(GArray) traps = g_array_new(false, false, sizeof(AgentTrap));
    for (guint index = 0; index < survey->candidates->len; index++) {
        const AgentTrap trap = {TRAP_ONCE,
                                g_array_index(survey->candidates, Candidate, index).place,
                                .who = WHO_WORKER | WHO_OLD_WORKER};
        g_array_append_val(traps, trap);
    }
    if (!session_set_traps(driver->session, traps, NULL))
        return;
    for (guint probe = 0; probe < sequence_length(survey->probes); probe++) {
        driver_step(driver, sequence_step(survey->probes, probe), 1);
        for (guint index = 0; index < traps->len; index++) {
            if (set[index].passes && !survey->results->reached_by[index])
                survey->results->reached_by[index] = probe + 1;
        }
    }
}

static void strike_points(GQueue *walk, const Survey *survey, StepKind signal, Landmark landmark)
{
    const guint together = landmark > LANDMARK_FUNCTION ? LESSER_POINTS_TOGETHER : 1;
    guint struck = 0;
    for (guint index = 0; index < survey->candidates->len; index++) {
        const Candidate *candidate = &g_array_index(survey->candidates, Candidate, index);
        if (candidate->landmark != landmark || !survey->results->reached_by[index])
            continue;
        if (struck++ % together == 0)
            g_queue_push_tail(walk, sequence_new());
        Sequence *sequence = g_queue_peek_tail(walk);
        const Step *probe = sequence_step(survey->probes, survey->results->reached_by[index] - 1);
        g_autoptr(Step) strike = step_new(signal);
        strike->at = g_strdup(candidate->point);
        sequence_append(sequence, strike);
        sequence_append(sequence, probe);
        sequence_append(sequence, probe);
        add_aftermath(sequence, survey);
    }
}

static void walk_points(GQueue *walk, Survey *survey, Runner *runner)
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
        catalog_candidates(survey->rig->catalog, LANDMARK_AFTER_BRANCH, AGENT_TRAPS);
    survey->candidates = candidates;
    survey->assignment.work = find_points;
    runner_run(runner, RUN_MAIN, &survey->assignment);
    for (gsize index = 0; index < G_N_ELEMENTS(order); index++) {
        if (survey->rig->target->surface->kinds & KIND_BIT(order[index].signal))
            strike_points(walk, survey, order[index].signal, order[index].landmark);
    }
}

/* ---- Allocations ---- */

/* A failure can be repeated only at a site that a warm server reaches, so that one is kept. */
static void note_site(Results *results, const AllocationSite *site)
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
    const Survey *survey = (const Survey *)driver->assignment;
    const AgentAllocation *listed = session_server(driver->session)->board->starving.listed;
    for (guint turn = 0; turn < 2; turn++) {
        driver->starvation = (Starvation){.waiting = true};
        if (!driver_step(driver, sequence_step(survey->probes, survey->probe), 1))
            return;
        const guint count = MIN(session_allocations(driver->session), AGENT_ALLOCATIONS - 1);
        for (guint allocation = 1; allocation <= count; allocation++) {
            const AllocationSite site = {listed[allocation], survey->probe, allocation, turn > 0};
            if (site.asked.origin <= catalog_farthest(survey->rig->catalog))
                note_site(survey->results, &site);
        }
    }
}

static Sequence *strike_site(const Survey *survey, const AllocationSite *site)
{
    Sequence *sequence = sequence_new();
    const Step *probe = sequence_step(survey->probes, site->probe);
    g_autoptr(Step) failure = step_new(STEP_FAILALLOC);
    failure->count = site->allocation;
    if (site->warm)
        sequence_append(sequence, probe);
    for (guint turn = 0; turn < REPEATS; turn++) {
        sequence_append(sequence, failure);
        sequence_append(sequence, probe);
    }
    add_aftermath(sequence, survey);
    sequence_append(sequence, probe);
    return sequence;
}

static void walk_sites(GQueue *walk, Survey *survey, Runner *runner)
{
    const Results *results = survey->results;
    survey->assignment.work = find_sites;
    for (; survey->probe < sequence_length(survey->probes) &&
           g_get_monotonic_time() < survey->deadline;
         survey->probe++)
        runner_run(runner, RUN_MAIN, &survey->assignment);
    for (Origin origin = ORIGIN_MODULE; origin <= ORIGIN_LIBRARY; origin++) {
        for (guint index = 0; index < results->site_count; index++) {
            if (results->sites[index].asked.origin == origin)
                g_queue_push_tail(walk, strike_site(survey, &results->sites[index]));
        }
    }
}

GQueue *survey_walk(const Rig *rig)
{
    const Surface *surface = rig->target->surface;
    GQueue *walk = g_queue_new();
    g_autoptr(Runner) runner = surface->kinds & (KIND_CRASHPOINTS | KIND_BIT(STEP_FAILALLOC))
                                   ? runner_new(rig, NULL)
                                   : NULL;
    if (!runner)
        return walk;
    g_autoptr(Sequence) probes = choose_probes(surface);
    Survey survey = {.assignment = {.sequence = probes, .impatient = true},
                     .rig = rig,
                     .probes = probes,
                     .results = shared_new(sizeof(Results)),
                     .deadline = g_get_monotonic_time() + SURVEY_US};
    GQueue parts[2] = {G_QUEUE_INIT, G_QUEUE_INIT};
    if (surface->kinds & KIND_BIT(STEP_FAILALLOC))
        walk_sites(&parts[0], &survey, runner);
    if (surface->kinds & KIND_CRASHPOINTS)
        walk_points(&parts[1], &survey, runner);
    for (guint turn = 0; parts[0].length + parts[1].length > 0; turn++) {
        if (parts[turn % 2].length > 0)
            g_queue_push_tail(walk, g_queue_pop_head(&parts[turn % 2]));
    }
    shared_free(survey.results, sizeof(Results));
    return walk;
}
