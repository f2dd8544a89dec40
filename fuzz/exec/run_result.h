/* What comes out of running sequences. Plain data in shared memory: the process in the sandbox
 * writes it, and its job, then the main process, read it. Only the counts need clearing. */
#pragma once

#include "model/dial.h"
#include "model/summary.h"
#include "model/twin.h"
#include "oracles/twin.h"

/* Only the part of a table that is used takes memory. */
enum {
    FAILURE_LIMIT = 1024,
    /* Further room, for the failures that end a sequence. */
    FATAL_FAILURES = 8,
    SUSPECT_LIMIT = 4096,
    RECORD_LIMIT = 8192,
    COUNTED_LIMIT = 1 << 17,
    REPLY_COUNT_LIMIT = 1 << 16,
    CHOSEN_LIMIT = 64,
    NOTABLE_LIMIT = 64,
    WINDOW_SHAPES = 8,
    TRANSITIONS = 4096,
    ASIDE_LIMIT = 4,
    ASIDE_TEXT_SIZE = 8192,
    AFTER_ALL_STEPS = SEQUENCE_STEP_LIMIT, /* for the step of a failure that another run showed */
    MOMENT_LIMIT = 2000,
    LOG_SIZE = 1 << 16,
};

/* How often each of some numbered things was reached. */
typedef struct {
    guint length; /* the counts from here on are 0 */
    guint counts[COUNTED_LIMIT];
} Counted;

/* How often one route gave one status. */
typedef struct {
    guint listener;
    int route; /* -1 if the request has none */
    guint status;
    guint count;
    guint earlier;   /* the route's entry before this one, from 1; or 0 */
    char remark[96]; /* what nginx logged for one of them, or empty */
} ReplyCount;

/* Steps between two moments when nothing was in flight, so that they can be repeated. */
typedef struct {
    guint first;
    guint last;
    guint64 shape; /* the same for steps that are likely to take the same path through nginx */
    guint shape_count;
    guint64 shapes[WINDOW_SHAPES]; /* of its steps */
} Window;

typedef struct {
    Figure figure;
    Role role;
    guint key;
    Window window;
    guint period_first; /* the first step after the figure last rose */
    bool repeated;      /* the same steps made it rise before, in the same process */
} Suspect;

/* An allocation that a `failalloc` step has counted its way to. */
typedef struct {
    guint step;
    guint
        count; /* among those of `site`; 0 if it was spared, or has no other name than the step's */
    char site[PLACE_SIZE];
} ChosenAllocation;

/* The steps of another run, which showed one of a result's failures: see aside.h. */
typedef struct {
    char signature[SIGNATURE_SIZE];
    char steps[ASIDE_TEXT_SIZE];
} Aside;

/* A request of a search that has taught it something about a module. */
typedef struct {
    guint step;
    bool late;  /* its reply waited for a timer or an upstream */
    bool fresh; /* it reached code that nothing had */
} NotableRequest;

/* What was checked in a run, and what failed. */
typedef struct {
    char error[2048];    /* why it could not be run or judged to its end, or empty */
    char unjudged[1024]; /* see run_result_unjudged(); a line for each reason */
    bool booted;
    guint8 poison;     /* what freed memory was filled with; 0 for nothing */
    bool boot_refused; /* by nginx itself, and not for a fault of the machine */
    guint64 steps[STEP_KIND_COUNT];
    Tally tallies[ORACLE_COUNT];
    double spent[SPENT_COUNT];
    guint failure_count;
    guint moment_count;
    guint chosen_count;
    guint aside_count;
    guint reply_kinds;
    guint fresh_marks; /* of the modules' code, which no earlier run had reached */
    guint notable_count;
    NotableRequest notable[NOTABLE_LIMIT];
    LimitSet limits;                 /* that were reached */
    guint8 transitions[TRANSITIONS]; /* of the model, hashed; saturating counts */
    Counted routes;
    Counted listeners;
    Counted upstreams;
    Counted invariants; /* how often each was judged */
    Dials dials;
    Aside asides[ASIDE_LIMIT];
    Counted latest_replies; /* by route, from -1: its newest entry in `replies`, from 1 */
    ReplyCount replies[REPLY_COUNT_LIMIT];
    ChosenAllocation chosen[CHOSEN_LIMIT];
    Failure failures[FAILURE_LIMIT + FATAL_FAILURES];
    Moment moments[MOMENT_LIMIT]; /* these two only when asked for */
    char log[LOG_SIZE];
} RunResult;

typedef struct {
    bool finished;                /* the process in the sandbox got to its end */
    bool complete;                /* and no fault cut the sequence short */
    const struct Config *refused; /* the last that nginx would not reload into, or NULL */
    const struct Config
        *taken;         /* one that it did reload into, though it cannot boot on it; or NULL */
    bool mends_filters; /* the agent was to keep the chain of filters right */
    guint suspect_count;
    guint record_count;
    bool records_dropped; /* which matters only if a twin is due */
    RunResult result;
    Suspect suspects[SUSPECT_LIMIT];
    Record records[RECORD_LIMIT];
    ReadingOutcome readings[SEQUENCE_STEP_LIMIT + 1]; /* for each step that was played */
    LogCounts logs;         /* empty unless the steps must keep every line */
    SyscallCapture capture; /* of the last `trace` */
} RunOutput;

void run_output_clear(RunOutput *output);
void run_result_clear(RunResult *result);
/* Touches only what is in use. */
void run_result_copy(RunResult *copy, const RunResult *result);
/* Adds to one of the result's own counts. */
void run_result_count(RunResult *result, Counted *counted, guint index, guint count);
/* Says that something was dropped at each of these limits, with the effect that its row gives. */
void run_result_reach_limits(RunResult *result, LimitSet limits);
/* Counts one reply. Returns its entry, or NULL if there is no room. */
ReplyCount *run_result_count_reply(RunResult *result, guint listener, int route, guint status);
/* Says that something was asked for and could not be judged, and why: the command is then no pass.
 * Equal reasons are kept once, also across runs, so name no pid or counter. */
void run_result_unjudged(RunResult *result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Counts a verdict. The first failure with each signature is kept, and returned. */
Failure *run_result_add(RunResult *result, OracleId oracle, const Verdict *verdict, guint step);
/* NULL if there is none with that signature. */
const Failure *run_result_find(const RunResult *result, const char *signature);
/* The first failure of a kind that ends a sequence, such as a crash; or NULL. */
const Failure *run_result_fatal_failure(const RunResult *result);
/* Appends a copy of each failure's signature that the array does not have yet. */
void run_result_list_signatures(const RunResult *result, GPtrArray *signatures);
/* Keeps a failure from another run, unless its signature is there already. */
void run_result_adopt(RunResult *result, const Failure *failure);
