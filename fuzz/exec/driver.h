/* The trip that each step takes inside the sandbox: model, prober, oracles. */
#pragma once

#include "fuzz/exec/fault_injection.h"
#include "oracles/expect.h"
#include "oracles/growth.h"
#include "oracles/table.h"

/* The steps since nothing was last in flight. */
typedef struct {
    Growth *growth;
    GArray *rises;
    GArray *windows; /* of PastWindow */
    Window window;
    bool open;
    bool preparing; /* its last step takes effect only with the next */
} LeakWatch;

/* What earlier steps say of a later failure. */
typedef struct {
    GArray *connections;  /* which request opened which */
    guint stranded;       /* as in an Exchange */
    bool upstream_failed; /* so nginx may rightly take it for down */
} Evidence;

/* Where nginx has the output filters of a config that it rejected. */
typedef struct {
    guint64 wrong_masters; /* a bit for each lineage, wrapped around */
    bool wrong_workers;
} FilterChain;

/* As it was after the last step. */
typedef struct {
    const Config *config;
    guint32 hits;
    gint64 time_offset;
} ModuleReach;

struct Driver {
    const PreparedTarget *prepared;
    const RunOptions *run_options;
    RunOutput *output;
    RunHooks *hooks; /* or NULL */
    gint64 started_at;
    int outer_proc; /* the host's /proc, to name pids when pausing; else -1 */

    Session *session;
    State state;
    LifePhase phase;
    Expected expected;
    Evidence evidence;
    FilterChain filter_chain;
    const Config *unbootable; /* an edited config that a reload has read since things settled */
    Failalloc failalloc;
    ModuleReach module_reach;
    guint index;    /* of the step under way */
    guint turn;     /* its repetition */
    bool stopped;   /* by a fault or an error */
    bool recording; /* exchanges are kept for a twin to agree with */
    bool ending;    /* the steps are over, and nginx has been told to quit */
    KindSet done;   /* the kinds of step so far */
    bool probing;
    bool removed_worker; /* the fuzzer has killed one that would not exit */
    guint reading;       /* the latest step that had nginx read its config */
    guint renewals;      /* reloads and steps of upgrades that nginx has accepted */
    guint signals;
    guint rejections;
    guint history; /* the last few events, hashed */
    GArray *timeline;
    Sequence *journal;          /* see aside.h; or NULL */
    bool served;                /* a request was made since LeakSanitizer last looked */
    GPtrArray *copies;          /* of Step */
    Remembered *remembered;     /* for each invariant */
    const Config *asked_under;  /* the edited config that they were last asked under, or NULL */
    GHashTable *first_zones[2]; /* a GArray of Zone by Config, for each binary */
    bool *reached;              /* for each step; NULL unless the trial must reach them */
    LeakWatch *leak_watch;      /* NULL unless leaks are looked for */
};

/* Boots nginx and judges it. Returns whether there is a server to go on with. */
bool driver_start(Driver *driver, const SandboxInside *inside);
void driver_finish(Driver *driver);

/* Performs and judges a step `times` times, if it applies. Returns whether it did. */
bool driver_step(Driver *driver, const Step *step, guint times);
/* Tells the oracles and the invariants of a step that the model has just taken. */
void driver_note_event(Driver *driver, const Step *step);
/* Lets time pass, and judges. */
void driver_rest(Driver *driver, gint64 milliseconds);
/* Has LeakSanitizer look at every process, if nginx has it, and judges. */
void driver_check_losses(Driver *driver);
const Observation *driver_seen(const Driver *driver);

/* judging.c */
/* Judges what the session last observed. `step` is NULL where there was none. */
void driver_judge(Driver *driver, const Step *step);
/* Counts a verdict of the step under way. `data` is the driver. */
void driver_take_verdict(OracleId oracle, const Verdict *verdict, gpointer data);
/* Whether there is room to keep another exchange for a twin. */
bool driver_can_record(const Driver *driver);
/* Ends the run as unjudged if the sandbox has no room for files, and returns whether it did. `log`
 * may be NULL. */
bool driver_stop_if_full(Driver *driver, const SandboxInside *inside, const GArray *log);

/* readings.c */
void readings_note_event(Driver *driver, const Step *step);
void readings_observe_reloads(Driver *driver, const Observation *seen);
/* Returns whether it has ended the run. */
bool readings_stop_if_unbootable(Driver *driver, const Observation *seen);

/* evidence.c */
/* Adds to the last observation what earlier ones say of it. `step` may be NULL. */
void evidence_note(Driver *driver, const Step *step);
/* The name of the request's route, or NULL. */
const char *driver_location(const Driver *driver, const Request *request);

/* leak_watch.c */
LeakWatch *leak_watch_new(void);
void leak_watch_note_step(Driver *driver, const Step *step, int route);
void leak_watch_observe(Driver *driver);

/* reach.c */
void reach_begin(Driver *driver);
/* Counts the step's listener and route as reached. Returns the route, or -1. */
int driver_note_reach(Driver *driver, const Step *step, guint times);
/* Counts the replies that were last observed. */
void reach_note_exchanges(Driver *driver);
/* What the step at this index asked for has come about; or what a step with this point did. */
void reach_note_step(Driver *driver, guint index);
void reach_note_point(Driver *driver, StepKind kind, const char *point);
/* Names as unjudged what was asked for and never came about. */
void reach_finish(const Driver *driver);

/* module_reach.c */
/* The marks that this run is to watch for, or NULL. */
const AgentMarks *module_reach_marks(const Driver *driver);
/* Call after each step of the sequence, and with NULL after the boot. */
void module_reach_note(Driver *driver, const Step *step);
void module_reach_finish(const Driver *driver);

/* filter_chain.c */
ChainCare filter_chain_care(const Driver *driver);
void filter_chain_note_event(Driver *driver, const Step *step);
/* Whether a worker may have the filters of a rejected config that loads other modules. */
bool filter_chain_is_wrong(const Driver *driver);

/* invariants.c */
void invariants_note_step(Driver *driver, const Step *step);
/* Asks if `step` was an event, or is NULL. */
void invariants_check(Driver *driver, const Step *step);

/* verbose.c */
void verbose_step(const Driver *driver, const Step *step, bool skipped);
void verbose_observation(const Driver *driver);
void verbose_verdict(OracleId oracle, const Verdict *verdict);
void verbose_pause(const Driver *driver, const Step *step);
