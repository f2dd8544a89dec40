/* repro.sh: a finding shown with plain nginx, kill and curl. */
#pragma once

#include "model/summary.h"
#include "prober/target/target.h"

/* The argument that tells the script that it is isolated already, and its hosts resolve. */
#define REPRO_SANDBOXED "sandboxed"

/* Its last line is one of these, unless it could not start nginx. */
#define REPRO_SHOWN "--- the failure showed"
#define REPRO_NOT_SHOWN "--- the failure did not show"
#define REPRO_CANNOT_TELL "--- this script cannot tell whether the failure showed"

typedef struct {
    bool has_symptom; /* it can end with REPRO_SHOWN */
    bool fakes_clock;
    gint64 sleep_ms; /* that its `wait` steps take in real time */
} ScriptTraits;

/* NULL if the finding's steps need more than kill and curl. The caller frees it. */
char *repro_script(const Target *target, const Finding *finding, ScriptTraits *traits);
