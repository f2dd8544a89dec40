/* Every trial, hit or miss, says what offset would have been right for it. The next goes where most
 * of those lie. */
#include "fuzz/search/race/aim.h"

#include "model/sorting.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A delay can be far longer than usual but not far shorter, so the commonest lies below the
       median. */
    AIM_PERCENT = 40,
    LEAST_STRIDE_NS = 4000,
    LEAST_SPAN_NS = 50000,
    SPAN_LIMIT_NS = 1000000000,
    DOUBLING_LIMIT = 12,
    /* Once a trial has hit, some trials go to either side, to draw the curve. */
    SWEEP_EVERY = 4,
    SWEEP_STRIDES = 4,
    /* After so many trials in a row that told nothing, some offsets are random again. */
    LOST_AFTER = 4,
    CUE_SPANS = 4,
};

void aim_init(Aim *aim, const Race *race, guint64 seed)
{
    *aim = (Aim){.random = random_new(seed),
                 .racers = sequence_length(race->racers),
                 .parts = race->parts,
                 .uniform = race->uniform,
                 .span = race->max_offset};
    while (aim->openers < race->owners->len &&
           ((const RacePoint *)race->owners->pdata[aim->openers])->duty == DUTY_OPEN)
        aim->openers++;
}

static int by_value(const void *first, const void *second)
{
    return compare_numbers(*(const gint64 *)first, *(const gint64 *)second);
}

static gint64 percentile(const Estimates *estimates, guint percent)
{
    gint64 sorted[ESTIMATE_LIMIT] = {0};
    const guint count = MIN(estimates->count, ESTIMATE_LIMIT);
    memcpy(sorted, estimates->latest, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_value);
    return sorted[count ? (count - 1) * percent / 100 : 0];
}

/* A step that is worth taking, given how wide the window is and how much its opening varies. */
static gint64 stride(const Aim *aim, const Estimates *estimates)
{
    const gint64 spread = (percentile(estimates, 60) - percentile(estimates, 20)) / 2;
    return MAX(MAX(spread, aim->width / 2), LEAST_STRIDE_NS);
}

static gint64 draw(Aim *aim, gint64 bound)
{
    return (gint64)(random_next(&aim->random) % (guint64)(bound + 1));
}

static gint64 choose_one(Aim *aim, guint racer)
{
    const Estimates *estimates = &aim->estimates[racer];
    if (racer == aim->anchor)
        return 0;
    if (estimates->count == 0 || (aim->uninformative >= LOST_AFTER && aim->trials % 4 == 2))
        return draw(aim, 2 * aim->span) - aim->span;
    const gint64 reach = aim->sweeping ? SWEEP_STRIDES * stride(aim, estimates) : 0;
    const gint64 offset = percentile(estimates, AIM_PERCENT) + draw(aim, 2 * reach) - reach;
    return CLAMP(offset, -SPAN_LIMIT_NS, SPAN_LIMIT_NS);
}

/* The window opens at a different moment each time, so a fixed offset usually misses it. Until the
 * first hit, every other trial holds the trigger back until the window is seen to open. Such a
 * trial cannot be early, so it always shows how late it was. */
static void hold_for_cue(const Aim *aim, Racer *racers)
{
    for (guint part = 0; part < aim->parts; part++) {
        Racer *mover = &racers[aim->movers[part]];
        mover->offset = racers[aim->anchor].offset + MIN(CUE_SPANS * aim->span, SPAN_LIMIT_NS);
        mover->cues = aim->openers;
    }
}

bool aim_choose(Aim *aim, Racer *racers)
{
    gint64 earliest = G_MAXINT64;
    aim->sweeping = aim->has_hit && aim->trials % SWEEP_EVERY == 0;
    for (guint index = 0; index < aim->racers; index++) {
        /* In the dry run a kill goes last, as it may take away what the others need. */
        racers[index].offset = !aim->dry_run_done
                                   ? kind_has(racers[index].step->kind, TRAIT_HOSTILE)
                               : aim->uniform ? draw(aim, aim->span)
                                              : choose_one(aim, index);
        racers[index].cues = 0;
    }
    if (aim->dry_run_done && !aim->uniform && !aim->has_hit && aim->trials % 2 == 1)
        hold_for_cue(aim, racers);
    for (guint index = 0; index < aim->racers; index++)
        earliest = MIN(earliest, racers[index].offset);
    for (guint index = 0; index < aim->racers; index++)
        racers[index].offset -= earliest;
    return !aim->dry_run_done;
}

/* In the dry run, an event belongs to the last racer that started before it. */
static guint racer_at(const Aim *aim, const Racer *racers, gint64 time)
{
    guint found = aim->racers;
    for (guint index = 0; index < aim->racers; index++) {
        if (racers[index].started_at <= time &&
            (found == aim->racers || racers[index].started_at > racers[found].started_at))
            found = index;
    }
    return found < aim->racers ? found : 0;
}

static void estimate(Estimates *estimates, gint64 offset)
{
    estimates->latest[estimates->count++ % ESTIMATE_LIMIT] = offset;
}

static void assign_roles(Aim *aim, const Racer *racers, const WindowMeasurement *window)
{
    const PartMeasurement *first = &window->parts[0];
    if (window->opened)
        aim->anchor = racer_at(aim, racers, window->opened_at);
    else if (first->happened && racer_at(aim, racers, first->time) == 0)
        aim->anchor = 1;
    for (guint part = 0; part < aim->parts; part++) {
        const PartMeasurement *seen = &window->parts[part];
        const guint racer = seen->happened ? racer_at(aim, racers, seen->time) : aim->anchor;
        aim->movers[part] = racer != aim->anchor ? racer : racer + 1 < aim->racers ? racer + 1 : 0;
        if (racer == aim->anchor && window->opened && seen->happened && !seen->inside) {
            aim->echoes |= 1U << part;
            estimate(&aim->estimates[aim->movers[part]], seen->shift);
        }
    }
    gint64 slowest = LEAST_SPAN_NS;
    for (guint index = 0; index < aim->racers; index++)
        slowest = MAX(slowest, racers[index].ended_at - racers[index].started_at);
    if (aim->span == 0)
        aim->span = MIN(slowest, SPAN_LIMIT_NS);
}

/* Returns whether the trial told anything about this part. */
static bool learn_part(Aim *aim, const Racer *racers, const WindowMeasurement *window, guint part)
{
    const guint mover = aim->movers[part];
    const PartMeasurement *seen = &window->parts[part];
    Estimates *estimates = &aim->estimates[mover];
    const gint64 offset = racers[mover].started_at - racers[aim->anchor].started_at;
    if (!aim->dry_run_done && (aim->echoes & 1U << part))
        return true;
    if (!seen->happened || seen->time < racers[mover].started_at)
        return false;
    if (window->opened) {
        estimate(estimates, offset + seen->shift);
        return true;
    }
    /* A kill that comes early leaves no window to measure from. All that is known is the side. */
    if (racers[mover].victim && aim->dry_run_done && !aim->sweeping)
        estimate(estimates,
                 offset + (stride(aim, estimates) << MIN(aim->uninformative, DOUBLING_LIMIT)));
    return false;
}

void aim_learn(Aim *aim, const Racer *racers, const WindowMeasurement *window)
{
    if (!aim->dry_run_done)
        assign_roles(aim, racers, window);
    if (window->opened && window->width >= 0)
        aim->width = window->width;
    bool told = false;
    for (guint part = 0; part < aim->parts; part++)
        told |= learn_part(aim, racers, window, part);
    aim->uninformative = told ? 0 : aim->uninformative + 1;
    aim->has_hit |= window->hit;
    aim->dry_run_done = true;
    aim->trials++;
}

gint64 aim_offset(const Aim *aim, const Racer *racers)
{
    return racers[aim->movers[0]].started_at - racers[aim->anchor].started_at;
}
