/* Pairs openings with closings, and measures the triggers against each pair. */
#include "fuzz/search/race/windows.h"

typedef struct {
    const RaceEvent *opening;
    const RaceEvent *closing; /* or NULL */
} TimeSpan;

static int by_time(gconstpointer first, gconstpointer second)
{
    const RaceEvent *one = first;
    const RaceEvent *other = second;
    if (one->time != other->time)
        return one->time < other->time ? -1 : 1;
    /* A pass that both closes and opens ends the earlier window first. */
    return (other->duty == DUTY_CLOSE) - (one->duty == DUTY_CLOSE);
}

/* A window is closed by the process that opened it, unless the closing point is for others. */
static bool closes(const RaceEvent *closing, const RaceEvent *opening)
{
    return closing->pid == opening->pid || !(closing->accepted & opening->who) || opening->fatal;
}

static GArray *find_spans(const GArray *events)
{
    GArray *spans = g_array_new(false, false, sizeof(TimeSpan));
    guint first_open = 0;
    for (guint index = 0; index < events->len; index++) {
        const RaceEvent *event = &g_array_index(events, RaceEvent, index);
        bool is_open = false;
        while (first_open < spans->len && g_array_index(spans, TimeSpan, first_open).closing)
            first_open++;
        for (guint number = first_open; number < spans->len; number++) {
            TimeSpan *span = &g_array_index(spans, TimeSpan, number);
            if (!span->closing && event->duty == DUTY_CLOSE && closes(event, span->opening))
                span->closing = event;
            is_open |= !span->closing && span->opening->pid == event->pid;
        }
        if (event->duty == DUTY_OPEN && !is_open)
            g_array_append_val(spans, ((TimeSpan){event, NULL}));
    }
    return spans;
}

/* Whether a kill struck inside a worker's own window shows in its effect: that window never closes.
 * Clocks cannot tell, since the worker runs on for a moment after the signal is sent. */
static bool is_inside(const TimeSpan *span, const RaceEvent *trigger)
{
    const RaceEvent *opening = span->opening;
    const bool closed_by_other = span->closing && span->closing->pid != opening->pid;
    if (trigger->fatal && !opening->fatal && opening->who != WHO_MASTER && !closed_by_other)
        return trigger->pid == opening->pid && !span->closing;
    return trigger->time > opening->time && (!span->closing || trigger->time < span->closing->time);
}

static PartMeasurement measure_part(const TimeSpan *span, const RaceEvent *trigger)
{
    const gint64 start = span->opening->time;
    const gint64 end = span->closing ? span->closing->time : start;
    PartMeasurement seen = {
        .happened = true, .inside = is_inside(span, trigger), .time = trigger->time};
    if (!seen.inside)
        seen.distance =
            trigger->time <= start ? MIN(trigger->time - start, -1) : MAX(trigger->time - end, 1);
    if (span->closing || !seen.inside)
        seen.shift = start + (end - start) / 2 - trigger->time;
    return seen;
}

/* Returns how far all parts together are from it. */
static gint64 measure_span(const TimeSpan *span, const GPtrArray *triggers, guint parts,
                           guint echoes, WindowMeasurement *seen)
{
    *seen = (WindowMeasurement){.opened = true,
                                .hit = true,
                                .opened_at = span->opening->time,
                                .width =
                                    span->closing ? span->closing->time - span->opening->time : -1};
    for (guint index = 0; index < triggers->len; index++) {
        const RaceEvent *trigger = g_ptr_array_index(triggers, index);
        /* One pass of a point that has two duties is not inside its own window. */
        const bool is_opening =
            trigger->pid == span->opening->pid && trigger->time == span->opening->time;
        PartMeasurement *best = &seen->parts[trigger->duty - DUTY_FIRST_PART];
        const PartMeasurement part = measure_part(span, trigger);
        const bool is_echo = (echoes & 1U << (trigger->duty - DUTY_FIRST_PART)) &&
                             trigger->pid == span->opening->pid && !part.inside;
        if (!is_opening && !is_echo &&
            (!best->happened || ABS(part.distance) < ABS(best->distance)))
            *best = part;
    }
    gint64 total = 0;
    for (guint part = 0; part < parts; part++) {
        seen->hit &= seen->parts[part].inside;
        total += seen->parts[part].happened ? ABS(seen->parts[part].distance) : G_MAXINT64 / 16;
    }
    return total;
}

WindowMeasurement measure_window(GArray *events, guint parts, guint echoes)
{
    g_array_sort(events, by_time);
    g_autoptr(GArray) spans = find_spans(events);
    g_autoptr(GPtrArray) triggers = g_ptr_array_new();
    WindowMeasurement best = {0};
    for (guint index = 0; index < events->len; index++) {
        RaceEvent *event = &g_array_index(events, RaceEvent, index);
        if (event->duty < DUTY_FIRST_PART)
            continue;
        g_ptr_array_add(triggers, event);
        best.parts[event->duty - DUTY_FIRST_PART] =
            (PartMeasurement){.happened = true, .time = event->time};
    }
    gint64 nearest = G_MAXINT64;
    for (guint index = 0; index < spans->len && !best.hit; index++) {
        WindowMeasurement seen;
        const gint64 total =
            measure_span(&g_array_index(spans, TimeSpan, index), triggers, parts, echoes, &seen);
        if (total < nearest) {
            nearest = total;
            best = seen;
        }
    }
    return best;
}
