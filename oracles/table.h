/* The table of oracles. */
#pragma once

#include "oracles/expected.h"

/* "C2", "heap". */
const char *oracle_name(OracleId oracle);
/* One sentence: when the oracle holds. */
const char *oracle_rule(OracleId oracle);
/* Returns ORACLE_COUNT for an unknown name. */
OracleId oracle_by_name(const char *name);

/* Whether failing it can end a sequence. */
bool oracle_is_fatal(OracleId oracle);

typedef void (*VerdictSink)(OracleId oracle, const Verdict *verdict, gpointer data);

/* Runs every oracle that one observation can decide, and gives each verdict to `sink`. Returns
 * false if the server is past judging further; what follows from that fault is then not reported.
 */
bool oracles_judge(const Expected *expected, const Observation *seen, VerdictSink sink,
                   gpointer data);
