/* Turns a race's failures into findings, if possible with a sequence that hits every time. */
#pragma once

#include "fuzz/search/campaign.h"
#include "fuzz/search/race/race_batch.h"

typedef struct {
    Campaign *campaign;
    const Race *race;
    const RaceStats *stats;
    bool replayed;      /* the race has been run as sequences */
    GHashTable *doubts; /* the signatures that only a shared server has shown */
    guint64 doubted_at; /* the trial that added the latest */
} RaceTriage;

/* Runs the race as sequences, once: with its signal at each point of the window, and in the file's
 * order. These get every oracle, twin runs included. */
bool race_triage_replay(RaceTriage *triage, GError **error);
/* Adds a batch to the summary, and reports what it has proved. `fresh`: it had only one trial. */
bool race_triage_absorb(RaceTriage *triage, const RunResult *batch, bool fresh, GError **error);
/* Whether the next trial should have a server to itself, to settle a doubt. */
bool race_triage_wants_fresh(const RaceTriage *triage);
/* Notes the doubts that stay. */
void race_triage_finish(const RaceTriage *triage);
