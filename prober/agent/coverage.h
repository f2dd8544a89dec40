/* What instrumented code has done in one run: a sparse file in the sandbox's private folder, which
 * every process of nginx maps. So it outlasts reloads, upgrades, kills and crashes. Without the
 * file, the agent gathers nothing. */
#pragma once

#define NGXFUZZ_AGENT
#include "prober/agent/instrumentation.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define COVERAGE_FILE "coverage"

enum {
    COVERAGE_EDGES = 1 << NGXFUZZ_EDGE_BITS,
    COVERAGE_MATCHES = 1 << 12,
    COVERAGE_SITES = 1 << 16,
    COVERAGE_OPERANDS = 2048,
    COVERAGE_OBJECTS = 32,
    COVERAGE_COUNTERS = 1 << 20,
    OPERAND_SIZE = 40,
    /* How many different pairs one comparison may report in a run. */
    SITE_ALLOWANCE = 24,
};

/* Modules are kept apart from nginx itself, so that its bulk does not drown them. */
typedef enum { PART_PROGRAM, PART_MODULES, PART_COUNT } CodePart;

typedef enum {
    OPERANDS_NONE,
    OPERANDS_NUMBERS,
    OPERANDS_CONSTANT, /* numbers, of which the first is written in the code */
    OPERANDS_TEXTS,
    OPERANDS_NEEDLE,   /* the first text was looked for in the second */
    OPERANDS_ARGUMENT, /* the first text is the name of a query argument that was looked for */
} OperandsKind;

/* A comparison that found its operands unequal. */
typedef struct {
    uint16_t site;
    uint8_t kind; /* an OperandsKind; written last */
    uint8_t lengths[2];
    union {
        uint64_t numbers[2];
        char texts[2][OPERAND_SIZE];
    };
} Operands;

typedef struct {
    uint8_t edges[COVERAGE_EDGES];
    uint8_t spent[COVERAGE_SITES];    /* of SITE_ALLOWANCE; the fuzzer fills it to silence a site */
    uint8_t reported[COVERAGE_SITES]; /* a bit for each pair, hashed */
    _Atomic uint32_t operand_count;   /* may pass the limit */
    Operands operands[COVERAGE_OPERANDS];
} PartCoverage;

typedef struct {
    char path[512];
    uint32_t first_guard;
    uint32_t guard_count; /* 0 for gcc's code */
    uint32_t first_counter;
    uint32_t counter_count; /* 0 without llvm-cov's instrumentation */
} CoveredObject;

/* The fuzzer carries this from run to run, so that an edge keeps its number. */
typedef struct {
    uint32_t count;
    uint32_t guards;
    uint32_t counters;
    uint32_t has_program; /* whether nginx itself is among them */
    CoveredObject entries[COVERAGE_OBJECTS];
} CoveredObjects;

typedef struct {
    CoveredObjects objects;
    /* Bytes that a module found equal, by place and value: progress through a comparing loop. */
    uint8_t matches[COVERAGE_MATCHES];
    PartCoverage parts[PART_COUNT];
    uint64_t counters[COVERAGE_COUNTERS];
} Coverage;
