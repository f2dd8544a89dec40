/* The runs that one file needs before it can be called a pass: itself, as often as its rate asks;
 * the steps that a known crash has kept from running; and its injected faults at the places to
 * which a change of the code may have moved the bug. It proposes runs and is told their results. */
#pragma once

#include "fuzz/exec/run_result.h"
#include "model/facts.h"
#include "prober/points/catalog.h"

typedef struct ReplayPlan ReplayPlan;

/* The arguments must outlast it. `repeat` is 0 to go by the file's rate. If `sought` is not
 * NULL, failures with other signatures count as known ones do. */
ReplayPlan *replay_plan_new(const Sequence *sequence, const Facts *facts, const Catalog *catalog,
                            guint repeat, const char *sought);
void replay_plan_free(ReplayPlan *plan);

/* The sequence to run now, or NULL when the file is decided. The plan owns it. The failures of the
 * last run must have been through triage, whose findings are in the summary. */
const Sequence *replay_plan_next(ReplayPlan *plan, const Summary *summary);
void replay_plan_report(ReplayPlan *plan, const RunResult *result);

/* Why the file is not judged, or not yet; or NULL. */
const char *replay_plan_doubt(const ReplayPlan *plan);
/* Of char *: what makes its pass mean less than it might. */
const GPtrArray *replay_plan_caveats(const ReplayPlan *plan);
