/* What triage's stages share with the loop that runs them. */
#pragma once

#include "fuzz/search/triage.h"
#include "model/shrink.h"

/* So many runs in a row make a failure steady. */
enum { STEADY_HITS = 3 };

/* One stage's runs: of one sequence or, if that is NULL, of the shrinker's candidates. */
typedef struct {
    Sequence *sequence;
    guint wanted; /* runs, as far as `until` allows once the failure has shown */
    guint most;   /* runs, while it has not */
    guint enough; /* showings, short of which a flaky failure is run up to `most` times too */
    bool rated;   /* they count towards the finding's rate */
    gint64 until;
    guint runs;
    guint shown;
} StageRuns;

struct Triage {
    Finding *finding;
    TriageSettings settings;
    gint64 now;
    gint64 end; /* of its allowance; shrinking stops before that, and confirming only at the
                   deadline */
    guint stage;
    bool begun; /* that stage */
    StageRuns current;
    TriageBatch batch;
    Shrinker *shrinker;
    GArray *failed; /* of bool: whether each of its candidates has failed in every round so far */
    guint rounds;
    bool shrinks;
    bool exhausted; /* the shrinker has no candidate left */
    bool original_at_stop;
    bool seen_again;
    bool steady; /* the original fails reliably, and a candidate must too */
    const char *doubt;
    GPtrArray *others;
};

typedef struct {
    bool (*begin)(Triage *triage); /* false if the stage is not needed */
    void (*end)(Triage *triage);   /* or NULL */
    bool confirms;                 /* if not, it shrinks */
} TriageStage;

/* NULL past the last. */
const TriageStage *triage_stage(guint index);
bool triage_is_late(const Triage *triage);
/* Makes this the finding's shrunk sequence. */
void finding_adopt(Finding *finding, const Sequence *sequence);
