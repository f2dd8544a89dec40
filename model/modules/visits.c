/* Writes the visits. Requests cost little beside a boot, so each visit makes many. */
#include "model/modules/visits.h"

#include "model/draw.h"
#include "model/twists.h"

/* Growth is suspected only when one step brings it more than once. */
enum { REPEATS = 3, WORD_REQUESTS = 64, METHOD_LIMIT = 8, PATH_LIMIT = 8, BODY_SIZE = 8193 };
enum { VALUE_ROUTES = 6, VALUE_REQUESTS = 600, KILLED_WORKERS = 4 };
enum { TWISTED_ROUTES = 2, FAILING_ROUTES = 12, ALLOCATIONS_AT_ONCE = 12, ALLOCATION_ROUNDS = 4 };

typedef struct {
    Sequence *sequence;
    KindSet kinds;
} VisitWriter;

/* Takes the step. */
static void put(const VisitWriter *writer, Step *step)
{
    if (writer->kinds & KIND_BIT(step->kind))
        sequence_append(writer->sequence, step);
    step_unref(step);
}

/* Takes the request. */
static void ask(const VisitWriter *writer, Request *request, guint times)
{
    Step *step = step_new(STEP_REQUEST);
    step->request = request;
    step->times = times;
    put(writer, step);
}

static void reload(const VisitWriter *writer, guint times)
{
    Step *step = step_new(STEP_HUP);
    step->times = times;
    put(writer, step);
}

static void kill_workers(const VisitWriter *writer, guint count)
{
    while (count-- > 0) {
        Step *step = step_new(STEP_KILL);
        step->worker = count;
        put(writer, step);
    }
}

/* `kind` is STEP_FINISH or STEP_ABORT. */
static void release(const VisitWriter *writer, StepKind kind, guint connection)
{
    Step *step = step_new(kind);
    step->connection = connection;
    put(writer, step);
}

static void ask_first_routes(const VisitWriter *writer, const Surface *surface, guint count)
{
    for (guint index = 0; index < count; index++)
        ask(writer, plain_request(surface->routes->pdata[index]), 1);
}

static void hold(const VisitWriter *writer, const Route *route, guint connection)
{
    Step *step = step_new(STEP_HOLD);
    step->request = plain_request(route);
    step->phase = route->proxied ? PHASE_UPSTREAM : PHASE_UPLOAD;
    step->connection = connection;
    suit_hold(step, route);
    put(writer, step);
}

static Request *with_method(Request *request, const char *method)
{
    request_set_method(request, method);
    if (*method == 'P' && !request->data)
        request->body = BODY_SIZE;
    return request;
}

static void ask_with_words(const VisitWriter *writer, const Route *route,
                           const Vocabulary *vocabulary, guint first, guint count)
{
    ask(writer, vocabulary_request(vocabulary, route, 0), REPEATS);
    ask(writer, with_method(vocabulary_request(vocabulary, route, 0), "POST"), REPEATS);
    for (guint number = first; number < first + count; number++) {
        Request *request = vocabulary_request(vocabulary, route, number);
        ask(writer, request_copy(request), number < vocabulary_batches(vocabulary) ? REPEATS : 1);
        ask(writer, with_method(request, "POST"), 1);
    }
    for (BodyForm form = 0; form < BODY_FORM_COUNT; form++)
        ask(writer, with_method(vocabulary_body(vocabulary, route, first, form), "POST"), 1);
}

static void ask_with_methods(const VisitWriter *writer, const Route *route,
                             const Vocabulary *vocabulary, guint first)
{
    /* nginx parses these itself, so a module that serves one has no string for it. */
    static const char *const usual[] = {"HEAD", "OPTIONS", "PROPFIND", "PUT", "LOCK", "UNLOCK"};
    const GPtrArray *methods = vocabulary->methods;
    for (gsize index = 0; index < G_N_ELEMENTS(usual); index++)
        ask(writer, with_method(plain_request(route), usual[index]), 1);
    ask(writer, with_method(vocabulary_body(vocabulary, route, first, BODY_XML), "PROPFIND"), 1);
    for (guint index = 0; index < MIN(methods->len, METHOD_LIMIT); index++)
        ask(writer,
            with_method(vocabulary_request(vocabulary, route, 0),
                        methods->pdata[(first + index) % methods->len]),
            1);
}

static void ask_for_paths(const VisitWriter *writer, const Route *route, guint first)
{
    for (guint index = 0; route->paths[index] && index < PATH_LIMIT; index++) {
        /* The second is the large one, which takes a slow filter long. */
        if (index == 1 && first % 4 != 3)
            continue;
        Request *request = plain_request(route);
        request_set_path(request, route->paths[index]);
        request_add_header(request, "Accept-Encoding: gzip, br;q=0.9");
        request_add_argument(request, "a=1");
        ask(writer, request, 1);
    }
}

Sequence *visit_routes(const Surface *surface, const Vocabulary *vocabulary, guint *next)
{
    const VisitWriter writer = {sequence_new(), surface->kinds};
    const GPtrArray *routes = surface->routes;
    const guint count = MAX(WORD_REQUESTS / MAX(routes->len, 1), 1) | 1;
    for (guint index = 0; index < routes->len; index++) {
        const Route *route = routes->pdata[index];
        ask(&writer, plain_request(route), REPEATS);
        if (!route_has_status(route))
            continue;
        ask_with_words(&writer, route, vocabulary, *next, count);
        ask_with_methods(&writer, route, vocabulary, *next);
        ask_for_paths(&writer, route, *next);
    }
    for (guint index = 0; index < MIN(routes->len, TWISTED_ROUTES); index++) {
        const Route *route = routes->pdata[(*next + index) % routes->len];
        g_autoptr(Request) request =
            route_has_status(route) ? vocabulary_request(vocabulary, route, 0) : NULL;
        if (request)
            twists_append(writer.sequence, request, writer.kinds);
    }
    reload(&writer, REPEATS);
    ask_first_routes(&writer, surface, routes->len);
    *next += count;
    return writer.sequence;
}

static void hold_across(const VisitWriter *writer, const Surface *surface, guint count,
                        StepKind event)
{
    for (guint index = 0; index < count; index++)
        hold(writer, surface->routes->pdata[index], index + 1);
    ask_first_routes(writer, surface, count);
    if (event == STEP_KILL)
        kill_workers(writer, MIN(surface->workers, KILLED_WORKERS));
    else
        reload(writer, 1);
    for (guint index = 0; index < count; index++)
        release(writer, event == STEP_KILL ? STEP_ABORT : STEP_FINISH, index + 1);
    ask_first_routes(writer, surface, count);
}

Sequence *disturb_routes(const Surface *surface, guint count)
{
    const VisitWriter writer = {sequence_new(), surface->kinds};
    for (guint index = 0; index < count; index++) {
        const Route *route = surface->routes->pdata[index];
        ask(&writer, plain_request(route), REPEATS);
        for (guint turn = 0; turn < REPEATS; turn++) {
            hold(&writer, route, 1);
            release(&writer, STEP_ABORT, 1);
        }
    }
    hold_across(&writer, surface, count, STEP_HUP);
    hold_across(&writer, surface, count, STEP_KILL);
    return writer.sequence;
}

Sequence *fail_allocations(const Surface *surface, guint number)
{
    if (!(surface->kinds & KIND_BIT(STEP_FAILALLOC)))
        return NULL;
    const VisitWriter writer = {sequence_new(), surface->kinds};
    const bool reloads = number % 2 && (surface->kinds & KIND_BIT(STEP_HUP));
    const guint first = number / 2 % ALLOCATION_ROUNDS * ALLOCATIONS_AT_ONCE;
    for (guint index = 0; index < (reloads ? 1 : MIN(surface->routes->len, FAILING_ROUTES));
         index++) {
        for (guint count = 1; count <= ALLOCATIONS_AT_ONCE; count++) {
            Step *failure = step_new(STEP_FAILALLOC);
            failure->count = first + count;
            put(&writer, failure);
            if (reloads)
                reload(&writer, 1);
            else
                ask(&writer, plain_request(surface->routes->pdata[index]), 1);
        }
    }
    return writer.sequence;
}

Sequence *try_values(const Surface *surface, const Vocabulary *vocabulary)
{
    const VisitWriter writer = {sequence_new(), surface->kinds};
    const guint routes = MIN(surface->routes->len, VALUE_ROUTES);
    const guint count = MIN(vocabulary->values->len, VALUE_REQUESTS / MAX(routes, 1));
    for (guint index = 0; index < routes; index++) {
        const Route *route = surface->routes->pdata[index];
        for (guint value = 1; value < count && route_has_status(route); value++) {
            Request *request =
                vocabulary_request(vocabulary, route, value * vocabulary_batches(vocabulary));
            ask(&writer, request, 1);
        }
    }
    reload(&writer, 1);
    ask_first_routes(&writer, surface, routes);
    return writer.sequence;
}
