/* Cuts a sequence into windows that can be repeated, and notes those in which something grew. */
#include "fuzz/engine/driver.h"

typedef struct {
    guint last;
    guint64 shape;
} PastWindow;

Suspicion *suspicion_new(void)
{
    Suspicion *suspicion = g_new0(Suspicion, 1);
    suspicion->growth = growth_new();
    suspicion->rises = g_array_new(false, false, sizeof(Rise));
    suspicion->windows = g_array_new(false, false, sizeof(PastWindow));
    return suspicion;
}

static guint64 step_shape(const Step *step, int route)
{
    guint64 shape = hash_mix(step->kind, step->broken | step->phase << 4 | step->fault << 8);
    shape = hash_text(hash_text(hash_mix(shape, step->count), step->conf), step->at);
    const Request *request = step->request;
    if (!request)
        return shape;
    const bool has_body = request->body > 0 || request->data;
    shape = hash_mix(shape, (guint64)route << 16 | request->malformed << 4 | request->proto << 1 |
                                has_body);
    return hash_text(shape, request->method);
}

void suspicion_note_step(Driver *driver, const Step *step, int route)
{
    Suspicion *suspicion = driver->suspicion;
    Window *window = &suspicion->window;
    if (!suspicion->open)
        *window = (Window){.first = driver->index};
    suspicion->open = true;
    window->last = driver->index;
    suspicion->preparing = step->kind == STEP_UPSTREAM || step->kind == STEP_FAILALLOC || step->at;

    const guint64 shape = step_shape(step, route);
    for (guint index = 0; index < window->shape_count; index++) {
        if (window->shapes[index] == shape)
            return;
    }
    window->shape += shape;
    if (window->shape_count < WINDOW_SHAPES)
        window->shapes[window->shape_count++] = shape;
}

static void add_suspect(Driver *driver, const Rise *rise)
{
    Outcome *outcome = driver->outcome;
    const Suspicion *suspicion = driver->suspicion;
    const PastWindow *past = &g_array_index(suspicion->windows, PastWindow, rise->previous);
    const bool repeated = !rise->elsewhere && past->shape == suspicion->window.shape;
    for (guint index = 0; index < outcome->suspect_count; index++) {
        Suspect *other = &outcome->suspects[index];
        if (other->figure == rise->figure && other->role == rise->role && other->key == rise->key &&
            other->window.shape == suspicion->window.shape) {
            other->repeated |= repeated;
            return;
        }
    }
    if (outcome->suspect_count == SUSPECT_LIMIT)
        return;
    outcome->suspects[outcome->suspect_count++] =
        (Suspect){rise->figure,
                  rise->role,
                  rise->key,
                  suspicion->window,
                  MIN(past->last + 1, suspicion->window.first),
                  repeated};
}

static bool has_draining(const Observation *seen)
{
    for (guint index = 0; index < seen->processes->len; index++) {
        const Process *process = &g_array_index(seen->processes, Process, index);
        if (process->exiting || process->leaving)
            return true;
    }
    return false;
}

static void count_passes(Driver *driver, const Observation *seen, guint risen)
{
    const Process *master = find_master(seen->processes, driver->state.master.lineage);
    for (Figure figure = 0; master && figure < FIGURE_COUNT; figure++) {
        Tally *tally = &driver->outcome->judgement.tallies[figure_oracle(figure)];
        const bool read =
            figure == FIGURE_SLAB ? seen->zones->len > 0 : master->figures[figure] != UNREAD;
        tally->passed += read && !(risen & 1U << figure);
        tally->inconclusive += !read && figure >= FIGURE_DESCRIPTORS && figure <= FIGURE_POOL;
    }
}

void suspicion_observe(Driver *driver)
{
    Suspicion *suspicion = driver->suspicion;
    const Observation *seen = driver_seen(driver);
    const State *state = &driver->state;
    const bool first = suspicion->windows->len == 0;
    if ((!first && !suspicion->open) || suspicion->preparing || !state_is_quiet(state) ||
        state->master.conf || has_draining(seen))
        return;

    g_array_set_size(suspicion->rises, 0);
    growth_observe(suspicion->growth, seen, state->master.lineage, suspicion->windows->len,
                   suspicion->rises);
    const PastWindow past = {suspicion->window.last, suspicion->window.shape};
    g_array_append_val(suspicion->windows, past);
    guint risen = 0;
    for (guint index = 0; index < suspicion->rises->len; index++) {
        const Rise *rise = &g_array_index(suspicion->rises, Rise, index);
        risen |= 1U << rise->figure;
        add_suspect(driver, rise);
    }
    if (!first)
        count_passes(driver, seen, risen);
    suspicion->open = false;
}
