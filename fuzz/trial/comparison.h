/* The comparison of a run with its twins, by one rule and for the replies of one config. The
 * Records and RunOutputs that these functions return belong to the runner, and last until their
 * RunPlace is used again. */
#pragma once

#include "fuzz/trial/trial.h"
#include "oracles/table.h"

/* A record of the main run that a rule is concerned with, while it differs. */
typedef struct {
    const Record *record;
    Volatility volatility;
} Mismatch;

typedef struct {
    Runner *runner;
    const Trial *trial;
    const Sequence *sequence;
    RunResult *result;
    GHashTable *learnt;  /* Volatility by route */
    GHashTable *blamed;  /* the Records that have failed by some rule */
    bool changes_config; /* some step does, or tries to */
    const char *conf;
    const RunOutput *calm; /* the twin with no events, once it has run on that config */
    OracleId oracle;
    const TwinRule *rule;
    Omission omission;
    GArray *mismatches;
} TwinComparison;

/* comparison.c */
/* The record of `output` for the same exchange as this record of `of`, or NULL. */
const Record *counterpart(const RunOutput *output, const RunOutput *of, const Record *record);
const Record *record_in(const TwinComparison *comparison, const RunOutput *output,
                        const Mismatch *mismatch);
/* `record` is the mismatch's own, or its counterpart in another run of the sequence. */
Verdict rule_on_pair(const TwinComparison *comparison, const Mismatch *mismatch,
                     const Record *record, const Record *twin);
Verdict rule_on_record(const TwinComparison *comparison, const Mismatch *mismatch,
                       const Record *record, const RunOutput *twin);
Verdict rule_on(const TwinComparison *comparison, const Mismatch *mismatch, const RunOutput *twin);
/* Judges each mismatch against `twin`, and counts and drops those that no longer fail. If the twin
 * is `final`, the rest become failures and are dropped too. Returns whether any are left. */
bool narrow(TwinComparison *comparison, const RunOutput *twin, bool final);
/* What is known to vary in the replies of the record's route. `comparison->learnt` owns it. */
Volatility *route_volatility(const TwinComparison *comparison, const Record *record);
/* Whether this is a search that has found the signature already, and needs no more proof of it. */
bool search_has_found(const TwinComparison *comparison, const char *signature);
/* Takes the twin. Its records point only to the original's requests. */
const RunOutput *run_twin(const TwinComparison *comparison, RunPlace place, Twin *twin);

/* calm.c: drops the mismatches that need no twin of the rule's own. */
void narrow_by_calm(TwinComparison *comparison);

/* excuses.c: narrows the mismatches by more twins, which show what varies in a healthy server. */
void excuse_mismatches(TwinComparison *comparison, const RunOutput *twin);

/* The kinds of step that send requests. */
KindSet requesting_kinds(void);

/* log_lines.c and repeated_ids.c: the oracles that judge a whole run. */
void compare_log_lines(const TwinComparison *comparison);
void check_repeated_ids(const TwinComparison *comparison);

/* edited_invariants.c: checks the target's invariants under each config that the steps edit. */
void check_edited_invariants(const TwinComparison *comparison);

/* blame.c: drops the run's own failures that blame some steps, and yet show without them. */
void check_blame(const TwinComparison *comparison);
