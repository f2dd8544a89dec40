/* What oracles say, and the evidence that goes with it. Plain data with no pointers, so that it
 * crosses from the sandbox to the fuzzer by copying. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    ORACLE_C1,
    ORACLE_C2,
    ORACLE_C3,
    ORACLE_C4,
    ORACLE_C5,
    ORACLE_O1,
    ORACLE_O2,
    ORACLE_O3,
    ORACLE_O4,
    ORACLE_HEAP,
    ORACLE_FDS,
    ORACLE_MAPS,
    ORACLE_SLAB,
    ORACLE_DRAIN,
    ORACLE_TRAFFIC,
    ORACLE_RECOVERY,
    ORACLE_UPGRADE,
    ORACLE_REOPEN,
    ORACLE_LOCALE,
    ORACLE_UPSTREAM,
    ORACLE_SYSCALLS,
    ORACLE_LOG,
    ORACLE_EXPECT,
    ORACLE_COUNT
} OracleId;

typedef struct {
    guint64 passed;
    guint64 failed;
    guint64 inconclusive;
} Tally;

enum { STACK_DEPTH = 24, SERIES_LENGTH = 64, SIGNATURE_SIZE = 192, MESSAGE_SIZE = 512 };

typedef struct {
    char function[128]; /* with no symbol of its own, the nearest exported one below it */
    char object[64];    /* the file name of the binary or library */
    char source[96];    /* "file.c:212", or empty without debug information */
    guint64 offset;     /* in the object */
    bool exact;         /* the address lies inside `function` */
} Frame;

typedef struct {
    guint depth;
    guint culprit; /* the frame to blame */
    Frame frames[STACK_DEPTH];
} Stack;

/* A growing figure, sampled while its steps were repeated. */
typedef struct {
    guint length;     /* 0: the failure is no leak */
    guint first_step; /* the repeated steps run from here to the failure's step */
    char unit[16];    /* "bytes", "descriptors" */
    char event[32];   /* "reload", "request" */
    double per_event;
    guint repeats[SERIES_LENGTH];
    gint64 values[SERIES_LENGTH];
} Series;

typedef struct {
    OracleId oracle;
    guint step;   /* index of the step after which it showed; the sequence's length for its end */
    bool at_stop; /* it showed only when nginx was stopped, after the last step */
    char signature[SIGNATURE_SIZE];
    char message[MESSAGE_SIZE];
    char detail[2048]; /* more lines of evidence, or empty */
    Stack stack;
    Series series;
} Failure;

typedef enum { ROLE_MASTER, ROLE_WORKER, ROLE_HELPER } Role;

typedef enum {
    MOMENT_STEP,   /* a step begins; `text` is its line */
    MOMENT_FORK,   /* `pid` starts as a child of `parent` */
    MOMENT_SIGNAL, /* `pid` is signalled or told to quit; `text` names how */
    MOMENT_EXIT,   /* `text` says how `pid` ended */
    MOMENT_OPEN,   /* exchange number `pid` starts; `text` is its method and path */
    MOMENT_CLOSE,  /* exchange number `pid` ends; `text` is its status or ending */
} MomentKind;

/* One entry of a timeline. */
typedef struct {
    MomentKind kind;
    Role role;
    bool bad; /* a forbidden death or a failed exchange */
    int pid;
    int parent;
    gint64 microseconds; /* of real time since the boot began */
    char text[96];
} Moment;
