/* Digests of seeds, and the requests to try after them. */
#include "fuzz/search/seed_search.h"

#include "model/draw.h"
#include "model/generate.h"
#include "model/state.h"

enum {
    DIGEST_STEPS = 48,
    DIGEST_SIGNALS = 8,
    DIGEST_REQUESTS = 12, /* between two signals */
    /* A request costs a hundredth of a boot, so many guesses go to one server. */
    GUESSES = 32,
    OPENING_GUESSES = 256,
    OPENING_STOPS = 4,
    STRETCH_STEPS = 32,
    /* A long seed holds its job for long, and is slow to shrink, so this many variants go first. */
    LONG_SEED_TURN = 24,
};

struct SeedSearch {
    const Surface *surface;
    Random random;
    const GPtrArray *seeds; /* of Sequence */
    GPtrArray *requests;    /* of Step: one of each shape in the seeds, the latest first */
    GArray *opening;        /* of SeedVariant */
    guint given;
    guint next_long; /* the index from which to look for a long seed that has not run */
};

/* The same for requests that differ only in their numbers and in the values of their arguments. */
static char *shape_of(const Request *request)
{
    GString *shape = g_string_new(NULL);
    g_string_printf(shape, "%s %s %s ", request->method, request->host ?: "",
                    request->listen ?: "");
    bool in_value = false;
    for (const char *letter = request->path; *letter; letter++) {
        in_value = *letter != '&' && (in_value || *letter == '=');
        if (!in_value && !g_ascii_isdigit(*letter))
            g_string_append_c(shape, *letter);
    }
    return g_string_free(shape, false);
}

static GHashTable *shapes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* An `expect` holds only after the very steps that stood before it. */
static Step *copy_without_expect(const Step *step)
{
    Step *copy = step_copy(step);
    if (copy->request)
        copy->request->expect = 0;
    return copy;
}

static void append_request(Sequence *sequence, Request *request)
{
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    step->request = request;
    request->expect = 0;
    if (step_is_valid(step))
        sequence_append(sequence, step);
}

/* The last signals before `end`, each after the last few requests of different shapes, and with one
 * wait for all the time between them. */
static Sequence *digest_of(const Sequence *seed, guint end)
{
    g_autoptr(Sequence) digest = sequence_new();
    g_autoptr(GHashTable) shapes = shapes_new();
    g_autoptr(Step) wait = step_new(STEP_WAIT);
    wait->milliseconds = 0;
    const bool abridges = end > DIGEST_STEPS;
    for (guint index = end, signals = 0;
         index-- > 0 && signals <= DIGEST_SIGNALS && sequence_length(digest) < DIGEST_STEPS;) {
        const Step *step = sequence_step(seed, index);
        if (abridges && step->kind == STEP_WAIT) {
            wait->milliseconds =
                MIN(wait->milliseconds + step->milliseconds, 1000L * WAIT_STEP_LIMIT);
            continue;
        }
        if (abridges && !kind_has(step->kind, TRAIT_SIGNALS) &&
            (step->kind != STEP_REQUEST || g_hash_table_size(shapes) == DIGEST_REQUESTS ||
             !g_hash_table_add(shapes, shape_of(step->request))))
            continue;
        if (abridges && step->kind != STEP_REQUEST) {
            g_autoptr(Step) passed = step_copy(wait);
            if (wait->milliseconds > 0)
                sequence_insert(digest, 0, passed);
            wait->milliseconds = 0;
            g_hash_table_remove_all(shapes);
            signals++;
        }
        g_autoptr(Step) kept = copy_without_expect(step);
        sequence_insert(digest, 0, kept);
    }
    return sequence_without_skipped(digest);
}

Sequence *seed_digest(const Sequence *seed)
{
    return digest_of(seed, sequence_length(seed));
}

static void collect_requests(SeedSearch *search)
{
    g_autoptr(GHashTable) shapes = shapes_new();
    for (guint number = 0; number < search->seeds->len; number++) {
        const Sequence *seed = search->seeds->pdata[number];
        for (guint index = sequence_length(seed); index-- > 0;) {
            const Step *step = sequence_step(seed, index);
            if (step->request && g_hash_table_add(shapes, shape_of(step->request)))
                g_ptr_array_add(search->requests, step_ref(step));
        }
    }
}

/* The likeliest guesses: each location of the config, and each shape of request in the seeds. */
static Sequence *plain_guesses(const SeedSearch *search)
{
    const GPtrArray *routes = search->surface->routes;
    Sequence *guesses = sequence_new();
    for (guint index = 0; index < OPENING_GUESSES && sequence_length(guesses) < OPENING_GUESSES;
         index++) {
        if (index < routes->len)
            append_request(guesses, plain_request(routes->pdata[index]));
        if (index < search->requests->len)
            append_request(guesses,
                           request_copy(((Step *)search->requests->pdata[index])->request));
    }
    return guesses;
}

static bool may_request(const SeedSearch *search)
{
    return (search->surface->kinds & KIND_BIT(STEP_REQUEST)) && search->surface->routes->len > 0;
}

/* An error log counts whole seconds, so a request that seems to follow a signal may have come
 * before it. So the last signals are given again, and the guesses after them. */
static Sequence *with_guesses(const SeedSearch *search, Sequence *sequence)
{
    g_autoptr(Sequence) guesses = may_request(search) ? plain_guesses(search) : sequence_new();
    g_autoptr(Sequence) digest = seed_digest(sequence);
    sequence_extend(sequence, guesses);
    const guint length = sequence_length(sequence);
    for (guint index = 0; index < sequence_length(digest); index++) {
        if (kind_has(sequence_step(digest, index)->kind, TRAIT_SIGNALS))
            sequence_append(sequence, sequence_step(digest, index));
    }
    if (sequence_length(sequence) > length)
        sequence_extend(sequence, guesses);
    return sequence;
}

static bool is_long(const Sequence *seed)
{
    return sequence_length(seed) > DIGEST_STEPS;
}

/* The digest before and after each of the usual events, which a test suite seldom has. */
static Sequence *across_events(const SeedSearch *search, const Sequence *digest)
{
    static const char script[] = "hup\nhup broken\nkill\nusr2\ncommit\n";
    g_autoptr(Sequence) events = sequence_parse_lenient(script, sizeof script - 1);
    g_autoptr(Sequence) sequence = sequence_copy(digest);
    for (guint index = 0; index < sequence_length(events); index++) {
        if (!(search->surface->kinds & KIND_BIT(sequence_step(events, index)->kind)))
            continue;
        sequence_append(sequence, sequence_step(events, index));
        sequence_extend(sequence, digest);
    }
    return sequence_without_skipped(sequence);
}

static void add_opening(SeedSearch *search, SeedVariant variant)
{
    g_array_append_val(search->opening, variant);
}

/* An operator often stops nginx after the trouble, and what led to it is then gone. */
static void add_guesses_before_stops(SeedSearch *search, guint number)
{
    const Sequence *seed = search->seeds->pdata[number];
    for (guint index = sequence_length(seed), stops = 0; index-- > 0 && stops < OPENING_STOPS;) {
        if (sequence_step(seed, index)->kind != STEP_STOP)
            continue;
        add_opening(search,
                    (SeedVariant){with_guesses(search, digest_of(seed, index)), number, false});
        stops++;
    }
}

/* Every seed has its turn before any has a second. */
static void plan_opening(SeedSearch *search)
{
    const GPtrArray *seeds = search->seeds;
    for (guint index = 0; index < seeds->len; index++) {
        if (!is_long(seeds->pdata[index]))
            add_opening(search, (SeedVariant){sequence_copy(seeds->pdata[index]), index, true});
    }
    for (guint index = 0; index < seeds->len; index++)
        add_opening(search, (SeedVariant){with_guesses(search, seed_digest(seeds->pdata[index])),
                                          index, false});
    for (guint index = 0; index < seeds->len; index++)
        add_guesses_before_stops(search, index);
    for (guint index = 0; index < seeds->len; index++) {
        g_autoptr(Sequence) digest = seed_digest(seeds->pdata[index]);
        add_opening(search, (SeedVariant){across_events(search, digest), index, false});
    }
}

SeedSearch *seed_search_new(const Surface *surface, const GPtrArray *seeds, guint64 seed)
{
    SeedSearch *search = g_new(SeedSearch, 1);
    *search = (SeedSearch){surface, random_new(seed), seeds,
                           g_ptr_array_new_with_free_func((GDestroyNotify)step_unref),
                           .opening = g_array_new(false, false, sizeof(SeedVariant))};
    collect_requests(search);
    plan_opening(search);
    return search;
}

void seed_search_free(SeedSearch *search)
{
    for (guint index = search->given; index < search->opening->len; index++)
        sequence_free(g_array_index(search->opening, SeedVariant, index).sequence);
    g_array_unref(search->opening);
    g_ptr_array_unref(search->requests);
    g_free(search);
}

bool seed_search_is_opening(const SeedSearch *search)
{
    return search->given < search->opening->len;
}

/* A request for any location, or one from the seeds with something changed. */
static Request *draw_guess(SeedSearch *search, Swarm *swarm)
{
    const Route *route = draw_route(swarm);
    Random *random = &search->random;
    const bool logged = search->requests->len > 0 && random_chance(random, 50);
    Request *request =
        logged ? request_copy(
                     ((Step *)search->requests->pdata[random_below(random, search->requests->len)])
                         ->request)
               : draw_request(swarm, route);
    const guint change = random_below(random, logged ? 3 : 6);
    if (change == 0)
        draw_word_feature(swarm, route, request);
    else if (change == 1)
        draw_feature(swarm, route, request);
    else if (change == 2)
        draw_method(swarm, route, request);
    return request;
}

static Sequence *stretch_of(const Sequence *seed, guint end)
{
    g_autoptr(Sequence) stretch = sequence_new();
    for (guint index = end - MIN(end, STRETCH_STEPS); index < end; index++) {
        g_autoptr(Step) step = copy_without_expect(sequence_step(seed, index));
        sequence_append(stretch, step);
    }
    return sequence_without_skipped(stretch);
}

/* The failure may have come anywhere in a log, but a report most often ends with it. */
static Sequence *draw_variant(SeedSearch *search, const Sequence *seed)
{
    Random *random = &search->random;
    const guint length = sequence_length(seed);
    const guint end =
        random_chance(random, 60) ? length : random_between(random, MIN(length, 1), length);
    g_autoptr(Sequence) sequence =
        random_chance(random, 80) ? digest_of(seed, end) : stretch_of(seed, end);
    if (!may_request(search) || random_chance(random, 30))
        return mutate_sequence(search->surface, sequence, random_next(random));
    Swarm swarm;
    for (guint count = 0; count < GUESSES; count++) {
        if (count % SWARM_ROUTE_LIMIT == 0)
            swarm_init(&swarm, search->surface, random_next(random));
        append_request(sequence, draw_guess(search, &swarm));
    }
    return g_steal_pointer(&sequence);
}

SeedVariant seed_search_next(SeedSearch *search)
{
    const GPtrArray *seeds = search->seeds;
    const guint turn = search->given++;
    if (turn < search->opening->len)
        return g_array_index(search->opening, SeedVariant, turn);
    while (turn >= LONG_SEED_TURN && search->next_long < seeds->len) {
        const guint index = search->next_long++;
        if (is_long(seeds->pdata[index]))
            return (SeedVariant){with_guesses(search, sequence_copy(seeds->pdata[index])), index,
                                 true};
    }
    const guint index = random_below(&search->random, seeds->len);
    return (SeedVariant){draw_variant(search, seeds->pdata[index]), index, false};
}
