/* Keeps findings from starving the search, and the search from starving findings. */
#include "fuzz/search/triage_budget.h"

/* Triage may take so many seconds and this share of the search before it is brief... */
static const double ALLOWANCE = 1;
static const double FULL_SHARE = 0.1;
/* ...and this share before findings wait. */
static const double MOST_SHARE = 0.25;
/* About thirty runs, which bring most findings down to their few steps. */
static const double LEAST_SECONDS = 1;
/* Time is kept for so many findings that the search may yet make. */
enum { FINDINGS_TO_COME = 3 };
/* A sequence of so many steps is slow to run and no use as it is, so it gets several parts. */
enum { LONG_SEQUENCE = 100, PARTS_OF_LONG = 3 };

bool triage_is_due(const TriageLoad *load)
{
    return load->searching <= 0 || load->spent <= ALLOWANCE + MOST_SHARE * load->elapsed ||
           load->waiting * LEAST_SECONDS >= load->searching + load->grace;
}

bool triage_is_brief(const TriageLoad *load)
{
    return load->spent > ALLOWANCE + FULL_SHARE * load->elapsed;
}

double triage_allowance(const TriageLoad *load)
{
    const guint waiting = MAX(load->waiting, 1);
    if (load->searching <= 0)
        return load->grace / waiting;
    const double share = ALLOWANCE + MOST_SHARE * (load->elapsed + load->searching);
    const double fair = (share - load->spent + load->grace) / (waiting + FINDINGS_TO_COME);
    const double least = LEAST_SECONDS * (load->steps >= LONG_SEQUENCE ? PARTS_OF_LONG : 1);
    return MAX(fair, MIN(least, (load->searching + load->grace) / waiting));
}
