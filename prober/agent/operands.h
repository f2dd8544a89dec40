/* What the agent's coverage files share. */
#pragma once

#include "prober/agent/coverage.h"

#include <link.h>
#include <stddef.h>

typedef struct {
    const void *bytes;
    size_t length; /* at most; a terminated text may end sooner */
} Text;

/* coverage.c: reports two texts, if `caller` is in instrumented code. */
void note_texts(const void *caller, OperandsKind kind, Text first, Text second, bool terminated);

/* comparisons.c: makes the object's calls of string functions report their operands. */
void divert_comparisons(const struct link_map *object);
