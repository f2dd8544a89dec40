/* The table of oracles. */
#pragma once

#include "model/verdict.h"

/* "C2", "heap". */
const char *oracle_name(OracleId oracle);
/* One sentence: when the oracle holds. */
const char *oracle_rule(OracleId oracle);
/* Returns ORACLE_COUNT for an unknown name. */
OracleId oracle_by_name(const char *name);
