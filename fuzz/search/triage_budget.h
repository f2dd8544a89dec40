/* How a timed search shares its time with triage, once a finding has failed the run. Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Times are in seconds. */
typedef struct {
    double elapsed;
    double spent;     /* on triage, within that */
    double searching; /* what is left of the search; 0 when it is over */
    double grace;     /* and the time after that, which is all triage's */
    guint waiting;    /* findings, with the one that is next */
    guint steps;      /* of that one */
} TriageLoad;

/* Whether the next finding is to be triaged now. If not, it waits while the search goes on. */
bool triage_is_due(const TriageLoad *load);
/* Whether it has to make do with fewer runs. */
bool triage_is_brief(const TriageLoad *load);
/* Its fair part of the time that triage has left. */
double triage_allowance(const TriageLoad *load);
