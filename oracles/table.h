/* What an oracle's row holds, and the judging of one observation by them all. */
#pragma once

#include "oracles/expected.h"
#include "oracles/twin.h"

/* What a target must have for an oracle to judge anything. */
typedef enum { NEEDS_NOTHING, NEEDS_HTTP, NEEDS_ZONE, NEEDS_UPSTREAM, NEEDS_COUNT } OracleNeed;

/* The oracles whose failure leaves nothing else worth judging, in the order in which they are
 * asked. An earlier one names the cause of what a later one would see. */
typedef enum {
    FATAL_NOT,
    FATAL_UPGRADE,
    FATAL_DEATH,
    FATAL_HANG, /* the last that can be asked of a server that never became idle */
    FATAL_LINEAGE,
    FATAL_GENERATION,
    FATAL_ZONES,
    FATAL_COUNT
} FatalRank;

enum { TWIN_RULE_LIMIT = 4 };

typedef struct {
    const char *rule; /* one sentence: when it holds */

    /* Any may be NULL. Leaks need more than one observation: see growth.h and leak.h. */
    Verdict (*step)(const Expected *expected, const Observation *seen);
    Verdict (*line)(const Expected *expected, const LogLine *line);
    Verdict (*exchange)(const Expected *expected, const Exchange *exchange);
    Verdict (*report)(const Expected *expected, const Sanitized *report);
    /* nginx did not start for this sequence, though it does for others. */
    Verdict (*no_boot)(const Sequence *sequence, const char *why);
    TwinRule twins[TWIN_RULE_LIMIT];
    /* The kinds of step that a failure puts the fault on, or 0. It then stands only if a twin
     * without them does not show it. May be NULL. */
    KindSet (*blames)(const Failure *failure);
    /* Whether a failure is its own proof, beyond those whose nature is. May be NULL. */
    bool (*proves)(const Failure *failure);

    FatalRank fatal;      /* of its `step` */
    bool of_whole_run;    /* the trial asks it, once a run and its twins have ended */
    bool may_be_usual;    /* what a quiet boot shows as well is no finding */
    bool of_whole_config; /* it checks what the user expects of it, so a smaller one proves nothing
                           */
    OracleNeed needs;
    const char *lacking;      /* why it cannot judge without that */
    const char *culprit_verb; /* what the frame to blame did, such as "allocated"; or NULL */
} Oracle;

#define ORACLE_ROW(id) const Oracle oracle_row_##id
#define ORACLE(id, name) extern ORACLE_ROW(id);
#include "model/oracles.def"
#undef ORACLE

const Oracle *oracle_row(OracleId oracle);
/* Whether it is a finding even if it never shows again. */
bool failure_is_own_proof(const Failure *failure);
/* The kinds of step for which some oracle compares a run's replies with a twin's, or with each
 * other. */
KindSet kinds_compared(void);

typedef struct {
    void (*take)(OracleId oracle, const Verdict *verdict, gpointer data);
    gpointer data;
} VerdictSink;

/* Runs every oracle that one observation can decide. Returns false if the server is past judging
 * further; what follows from that fault is then not reported. */
bool oracles_judge(const Expected *expected, const Observation *seen, VerdictSink sink);
