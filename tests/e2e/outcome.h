/* Runs the built ngxfuzz in a scratch folder, and checks what came of it. */
#pragma once

#include "tests/e2e/scratch.h"

#include <json.h>

enum { STATUS_CLEAN, STATUS_FINDING, STATUS_USAGE, STATUS_UNJUDGED, STATUS_SIGNALLED = 128 };

/* Only a guard against a hang: no test passes or fails by its speed. */
enum { PATIENCE_SECONDS = 180 };

typedef struct {
    char *arguments;
    GPid pid;
    int status; /* the exit status, or STATUS_SIGNALLED plus the signal */
    char *out;
    char *err;
    json_object *summary; /* ngxfuzz-out/summary.json as this run wrote it, or NULL */
    bool shown;           /* a failed check has printed the output */
} Outcome;

/* The arguments are split into words as a shell would, with no expansion. */
Outcome *ngxfuzz(const Scratch *scratch, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same in two halves. ngxfuzz leads a process group of its own, as under a terminal. */
Outcome *ngxfuzz_start(const Scratch *scratch, const char *arguments);
void ngxfuzz_finish(const Scratch *scratch, Outcome *outcome);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* The number at a JSON pointer into the summary, or -1. */
gint64 outcome_number(const Outcome *outcome, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The first finding of this oracle that is known, or that is new; or NULL. */
json_object *outcome_finding(const Outcome *outcome, const char *oracle, bool known);
guint outcome_new_findings(const Outcome *outcome);
/* A member as text; empty if it or the finding is missing. */
const char *finding_text(json_object *finding, const char *key);

/* Unless `holds`, fails the test with the complaint and all that ngxfuzz printed. Returns `holds`.
 */
bool check(Outcome *outcome, bool holds, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool check_status(Outcome *outcome, int status);
/* Status 0, and `oracle` passed at least once. */
void check_clean(Outcome *outcome, const char *oracle);
/* Status 1, and a new finding of `oracle`, which it returns. No other oracle may have one but
 * those in `also`, a list with spaces, or NULL. */
json_object *check_red(Outcome *outcome, const char *oracle, const char *also);
/* `text` is in the finding's own words or names its culprit; a mere frame of its stack will not do.
 */
void check_mentions(Outcome *outcome, json_object *finding, const char *text);
/* Its shrunk sequence has at most that many steps. */
void check_shrunk(Outcome *outcome, json_object *finding, int most);
