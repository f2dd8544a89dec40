/* The parts of the board that harm nginx on purpose: traps in its code, and failing allocations. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    AGENT_TRAPS = 8192,
    AGENT_PASSES = 16384,
    AGENT_ALLOCATIONS = 1 << 16,
    AGENT_CALLERS = 4096,
    AGENT_FILES = 128,
};

typedef enum {
    TRAP_OFF,
    TRAP_STOP,   /* wait there for the fuzzer */
    TRAP_RECORD, /* note the time of every pass */
    TRAP_ONCE,   /* count the first pass, and get out of the way */
} TrapAction;

typedef enum { WHO_MASTER = 1, WHO_WORKER = 2, WHO_OLD_WORKER = 4, WHO_ANY = 7 } Who;

typedef enum { IS_ANYTHING, IS_EQUAL, IS_UNEQUAL, IS_ABOVE, IS_BELOW } Comparison;

enum { OPERAND_RESULT = 0, OPERAND_LAST_ARGUMENT = 6 };

typedef struct {
    Comparison comparison;
    uint32_t operand; /* an integer or pointer argument, from 1, or OPERAND_RESULT */
    bool narrow;      /* it is an int, so the upper half of its register means nothing */
    int64_t value;
} TrapCondition;

/* An instruction, wherever its file is loaded and whatever that file is called there. */
typedef struct {
    uint64_t object; /* see object_fingerprint() */
    uint64_t offset; /* from the load bias */
    bool on_return;  /* of the function that starts there */
} TrapPlace;

typedef struct {
    _Atomic TrapAction action;
    TrapPlace place;
    int32_t signal; /* if set, the trap is on this signal's delivery and has no place */
    Who who;
    TrapCondition condition;
    uint32_t occurrence;     /* the one pass that counts, from 1; 0 for all */
    _Atomic uint32_t passes; /* by the right process, with the condition met */
} AgentTrap;

typedef struct {
    uint32_t trap;
    Who who;
    int64_t nanoseconds; /* on the real monotonic clock */
    _Atomic int32_t pid; /* written last, so 0 if the process was killed half-way */
} TrapPass;

typedef struct {
    _Atomic uint32_t serial; /* moves when the list has changed; followed at the next epoch */
    _Atomic uint32_t count;
    _Atomic bool live;       /* otherwise processes walk through every trap */
    _Atomic int32_t refusal; /* the errno with which code could not be made writable, or 0 */
    /* A futex. A process takes it to stop, and goes on when the fuzzer has cleared it. */
    _Atomic int32_t stopped_pid;
    _Atomic uint32_t stopped_at; /* the trap, from 1; written after the pid */
    _Atomic uint32_t pass_count;
    AgentTrap list[AGENT_TRAPS];
    TrapPass passes[AGENT_PASSES];
} AgentTraps;

/* Who asked for an allocation, from the nearest to the code under test. */
typedef enum {
    ORIGIN_MODULE,       /* a module that is not nginx's own */
    ORIGIN_BELOW_MODULE, /* something that such a module called */
    ORIGIN_NGINX,
    ORIGIN_LIBRARY,
} Origin;

/* Where a call returns to. */
typedef struct {
    uint32_t file;   /* among the AgentFiles */
    uint32_t offset; /* from the load bias; 0 for no caller */
} AgentCaller;

typedef struct {
    uint32_t hash; /* of its stack, the same on every server */
    Origin origin;
    AgentCaller caller; /* the innermost in a module, or else in any of the files */
} AgentAllocation;

/* The files of a target by object_fingerprint(): the modules that are not nginx's own, then the
 * rest. */
typedef struct {
    uint32_t modules;
    uint32_t count;
    uint64_t fingerprints[AGENT_FILES];
} AgentFiles;

typedef struct {
    _Atomic bool wanted; /* from the next epoch on, processes look here at every allocation */
    _Atomic Who who;     /* whose allocations are counted now; 0 for nobody's */
    _Atomic uint32_t counted;
    _Atomic bool struck;
    uint32_t fatal;        /* the one to fail, from 1; with 0, none is */
    Origin farthest;       /* one from further away is spared, and the next is fatal */
    uint32_t caller_count; /* if not 0, only the allocations of `callers` count */
    AgentCaller callers[AGENT_CALLERS];
    AgentFiles files;
    AgentAllocation listed[AGENT_ALLOCATIONS]; /* by number, up to the fatal one */
} AgentFailalloc;

/* Tells one build from another by its program headers and its notes, which hold the build id. Feed
 * it the headers, starting from 0, and then each PT_NOTE segment. */
static inline uint64_t object_fingerprint(uint64_t fingerprint, const void *bytes, size_t length)
{
    for (size_t index = 0; index < length; index++)
        fingerprint =
            (fingerprint ^ ((const unsigned char *)bytes)[index]) * UINT64_C(0x100000001b3) + 1;
    return fingerprint;
}
