/* Shrinks a failure, measures how often it shows, and says whether it is a finding. Pure: it
 * proposes trials and is told their results, and times come from the caller, in microseconds. */
#pragma once

#include "fuzz/trial/trial.h"

/* What a command does, which decides how much a failure is worth. */
typedef enum { PURPOSE_SEARCH, PURPOSE_RACE, PURPOSE_REPLAY, PURPOSE_SHRINK } Purpose;

#define NO_DEADLINE G_MAXINT64

typedef struct {
    Purpose purpose;
    gint64 deadline;
    bool costly_runs; /* each is time that a search needs more, so fewer will do */
    gint64 allowance; /* this finding's part of the time up to the deadline; 0 for all of it */
    bool real_timing; /* every run keeps nginx's reload sleep anyway */
    bool strict;
} TriageSettings;

/* Trials that can run at the same time, each from a fresh boot. */
typedef struct {
    const char *activity; /* for people */
    Trial trial;
    GPtrArray *sequences; /* of Sequence */
} TriageBatch;

typedef struct Triage Triage;

/* It keeps the finding's shrunk sequence, rate and evidence up to date. The rate is always that of
 * the shrunk sequence, and is 0 of 0 until that has been measured. */
Triage *triage_new(Finding *finding, const TriageSettings *settings);
void triage_free(Triage *triage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Triage, triage_free)

/* From one to `most` trials, or NULL when triage is over. The batch lasts until the next call, by
 * which each of its trials must have been reported, unless `now` has reached the deadline. */
const TriageBatch *triage_propose(Triage *triage, guint most, gint64 now);
void triage_report(Triage *triage, guint index, const RunResult *result);

/* Why the failure is no finding, or NULL. */
const char *triage_doubt(const Triage *triage);
/* Of Finding: the other failures that its trials showed, each with the `original` that did. */
const GPtrArray *triage_others(const Triage *triage);

/* Gives a finding that has none the log and the timeline of a recorded run that showed it. */
void finding_take_evidence(Finding *finding, const Failure *failure, const RunResult *result);
