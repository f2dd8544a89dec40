/* The part of the board that tells which of the modules' code has run. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { AGENT_MARKS = 16000, AGENT_MARKED_FILES = 64 };

/* A mark is the start of a function or of a block of code. It gets a breakpoint until it has been
 * reached once, so a search pays only for what is new. */
typedef struct {
    uint32_t file_count;
    struct {
        uint64_t fingerprint; /* see object_fingerprint() */
        uint32_t first;
        uint32_t count;
    } files[AGENT_MARKED_FILES];
    uint32_t count;
    _Atomic uint32_t hits; /* moves when a mark is reached for the first time */
    _Atomic bool reached[AGENT_MARKS];
    uint32_t offsets[AGENT_MARKS]; /* from the load bias; rising within each file */
} AgentMarks;
