/* What the prober saw after a step. Oracles judge this, and never touch nginx themselves. */
#pragma once

#include "model/counters.h"
#include "model/reply.h"
#include "model/syscalls.h"
#include "model/verdict.h"

/* What can grow in a process, and, for FIGURE_SLAB, in a zone. */
typedef enum {
    FIGURE_HEAP,
    FIGURE_DESCRIPTORS,
    FIGURE_MAPPED,
    FIGURE_POOL,
    FIGURE_RESIDENT, /* of a master, and only where the heap cannot be counted */
    FIGURE_THREADS,
    FIGURE_TIMERS,
    /* These belong to no one process, and stand with the master in the pid file. */
    FIGURE_PROCESSES,
    FIGURE_FILES,
    FIGURE_IPC,
    FIGURE_SLAB,
    FIGURE_COUNT
} Figure;

enum { HEAP_BUCKETS = 1024, UNREAD = -1 };

typedef struct {
    gint64 bytes;
    gint64 blocks;
    gint64 large;
} PoolFigures;

typedef struct {
    int pid;
    int parent;
    Role role;
    guint lineage; /* of its master, as in MasterState */
    guint worker;
    bool exiting;    /* a worker that drains */
    bool leaving;    /* a master that was told to quit, or one of its children */
    bool killed;     /* a step sent it SIGKILL */
    bool terminated; /* a step sent its master SIGTERM, which ends in SIGKILL for slow children */
    bool understood; /* without this, there is no marker and there are no pool figures */
    guint generation;
    gint64 marker;
    PoolFigures pool;
    PoolFigures pool_at_start;
    PoolFigures pool_of_master;  /* when it was forked */
    gint64 figures[FIGURE_SLAB]; /* each may be UNREAD */
    bool few_descriptors_left;
    const gint64 *buckets;    /* the heap by caller and size; valid until the next step */
    guint64 listening_inodes; /* masters: a hash of the set */
    guint listening_count;
    guint64 next_connection; /* the number that nginx will give its next connection */
} Process;

typedef struct {
    Process process; /* as last seen */
    int status;      /* from waitpid */
    bool started;    /* it got as far as waiting for work */
    bool mid_read;   /* it left just after a read from an upstream filled its buffers */
    Stack stack;
} Death;

typedef struct {
    char kind[64];
    char summary[256];
    guint64 leaked_bytes;
    Stack stack;
} Sanitized;

typedef enum { ZONE_IS_SOUND, ZONE_IS_UNMAPPED, ZONE_IS_LOCKED, ZONE_IS_INCOHERENT } ZoneHealth;

typedef struct {
    char name[48];
    ZoneHealth health;
    bool full; /* no free page is left */
    gint64 used;
    gint64 size;
} Zone;

typedef struct {
    char level[8]; /* "crit", "alert" or "emerg" */
    int pid;
    const char *text;   /* all that follows the time, level, pid and connection number */
    bool mid_read;      /* as in the Death of the process that wrote it */
    bool terminated;    /* likewise */
    bool of_client;     /* it was logged for a client's connection */
    bool in_use;        /* nginx may have been at work on a request, or have lost one in a kill */
    guint64 connection; /* the number of the one that it is about, or 0 */
    const Request *request; /* that opened that connection, or NULL */
} LogLine;

/* What nginx was seen to send upstream for one exchange. All is 0 where that could not be told. */
typedef struct {
    guint passes;  /* one for the request, each internal redirect and each subrequest that went */
    guint retries; /* further tries of those */
    guint copies;  /* subrequests that only repeat the request */
    bool too_many; /* to be counted */
} PassesSeen;

/* The certificate that a client was shown, if a step has renewed its file before a reload. */
typedef struct {
    const char *file;     /* or NULL */
    bool stale;           /* it is from before that */
    bool looks_unchanged; /* the file has the inode and the mtime that it had with this one */
    bool wrong_key;       /* whatever its file, nginx signed with another key than its own */
} CertificateSeen;

/* What came of a reply's promise to keep its connection open. */
typedef enum {
    KEEPALIVE_UNSEEN,
    KEEPALIVE_KEPT,
    KEEPALIVE_BROKEN,
    KEEPALIVE_BROKEN_BY_OLD, /* by a worker that knew that it was draining */
} KeepaliveSeen;

/* Why another worker than its own may read the packets of a QUIC connection. The last cause counts.
 */
typedef enum {
    MISROUTING_NONE,
    MISROUTING_NEW_PORT,     /* it migrates, and `reuseport` chooses the worker by port */
    MISROUTING_NO_REUSEPORT, /* all workers read one socket */
    MISROUTING_GENERATIONS,  /* old and new workers have the same sockets */
} Misrouting;

/* One exchange, and what befell it while it was open. */
typedef struct {
    guint step; /* the index of the step that opened it */
    const Request *request;
    HoldPhase phase;
    Proto proto; /* the one that was spoken */
    const char
        *conf; /* the name of the config at its start, from its plan; NULL for the main one */
    bool conf_unsure; /* a worker with an earlier or a later config may have taken it */
    bool datagram;    /* with no connection of any kind */
    Misrouting misrouting;
    bool no_idle_time; /* as in its Listener */
    bool background;
    bool alone;     /* nothing else was in flight, so its upstream trace is all its own */
    bool graceful;  /* a reload, an upgrade step or a reopen landed on it */
    bool late;      /* that may have been before nginx had read a byte of it */
    bool killed;    /* a worker was killed, which may have been its own */
    bool disturbed; /* the sequence aborted it, half-closed it, wrote to it or failed an allocation
                     */
    bool only_struck;       /* by a `fault` step; nothing else disturbed it */
    bool timed_out;         /* it stood still for longer than one of the config's timeouts */
    bool outlasted_timeout; /* it took longer than one of them, held or not */
    bool cut_by_right; /* worker_shutdown_timeout ran out, or its reuseport socket was closed */
    bool unresolved;   /* new workers may not yet have looked up their upstreams' names */
    bool deserted;     /* a worker left in mid-read meanwhile, which drain reports */
    bool unsettled;    /* earlier faults, kills or traffic may have changed what it rightly gets */
    bool other_binary; /* the binary of --upgrade-to may have served it */
    bool kept_by_old;  /* after its reply, a draining worker still had the connection open */
    bool survived;     /* the kills spared its own worker */
    bool resumed_late; /* it had timed out before the client went on with it */
    bool filter_error; /* a filter replaced a reply by an error while it was open */
    KeepaliveSeen keepalive;
    bool upload_intact;
    const Reply *usual; /* background: the reply when nothing happens, if that is stable */
    bool usual_body;    /* its body is to be compared too */
    char remark[96];    /* the last error that nginx logged meanwhile, or empty */
    guint stranded; /* so many earlier requests may have been at work in a worker that was killed */
    SharedCounters counters; /* filled in only after a kill */
    CertificateSeen certificate;
    UpstreamTrace upstream;
    PassesSeen sent;
    Reply reply;
    WholeReply whole; /* only for the request of an invariant, and only in the observation */
} Exchange;

typedef enum { HANG_NONE, HANG_SPINNING, HANG_BLOCKED, HANG_RESPAWNING, HANG_UNSURE } HangKind;

typedef struct {
    HangKind kind;
    Role role;
    double seconds;
    Stack stack;
} Hang;

typedef struct {
    bool stepped;
    bool probed;     /* the config has an http block to ask */
    gint64 date;     /* the Date header after the step, or 0 */
    gint64 earliest; /* what it may be if the step landed */
    gint64 latest;
    bool parked;         /* a keepalive connection was open when the clock was stepped */
    gint64 timeout_ms;   /* its timeout */
    gint64 age_ms;       /* its age just after the step */
    bool closed_at_step; /* it was closed by then */
    bool closed_on_time; /* it was closed once the timeout had passed */
} ClockSeen;

typedef struct {
    bool checked;
    bool masters_leaving; /* the pid files are rightly in flux */
    int pid_file;         /* 0 if missing */
    int old_pid_file;
    char silent_listener[128]; /* empty if all answered */
    char lost_socket_file[128];
    char unserved_listener[128]; /* one of whose reuseport sockets only the old master has, or empty
                                  */
} UpgradeSeen;

typedef struct {
    guint rotated;
    Role role;
    char kept[256]; /* a rotated log that is still open, or empty */
} ReopenSeen;

typedef struct {
    guint exited; /* old workers that left */
    bool stuck;   /* one did not, with nothing left to wait for */
    gint64 waited_ms;
    Stack timers; /* the handlers of the timers that hold it */
    char sockets[512];
    gint64 overdue_ms; /* the worker_shutdown_timeout that a worker has long outstayed, or 0 */
} DrainSeen;

typedef struct {
    bool checked;      /* a stop has run its course */
    char process[64];  /* the program of one that is left, or empty */
    bool master_waits; /* for that one */
    bool pid_file;
    char socket_file[128]; /* one that is left, or empty */
    bool of_listener;      /* it is that of a `listen` directive */
    bool restarted;
    char refusal[256]; /* why nginx did not start again, or empty */
    bool may_refuse;   /* a file was damaged, or a name was not as usual */
} StopSeen;

typedef struct {
    int pid; /* of `nginx -t`, or 0 */
    bool refused;
    bool of_running_config;
    char complaint[256]; /* its first [emerg] line */
    UpgradeSeen files;
} ConfigTestSeen;

typedef struct {
    /* False after `nowait`: then only `exchanges` is valid, and the rest waits for the next step.
     */
    bool settled;
    bool broken;           /* a process died or hangs, so the others were not waited for */
    bool errors_are_right; /* a `fault` struck, or a file or a name was not as it had been */
    bool fault_landed;     /* a `fault` struck for the first time */
    GArray *processes;     /* of Process */
    GArray *previous;      /* of Process, when things were last settled */
    GArray *before_clock;  /* of Process, just before the clock was stepped */
    GArray *deaths;        /* of Death, since then */
    GArray *sanitized;     /* of Sanitized, since then */
    GArray *log;           /* of LogLine, since then */
    GArray *zones;         /* of Zone, of the master in the pid file */
    bool zones_read;
    LimitSet limits;      /* that kept something out of it, or out of an earlier one */
    GPtrArray *exchanges; /* of Exchange: those that ended in this step */
    Hang hang;
    ClockSeen clock;
    UpgradeSeen upgrade;
    ReopenSeen reopen;
    DrainSeen drain;
    StopSeen stop;
    ConfigTestSeen config_test;
    char rejected_socket_file[128]; /* of a `listen` that only a rejected config has, or empty */
    const SyscallCapture *capture;  /* after `trace` */
} Observation;

/* Something that a repetition keeps adding to: an allocation site, as one process sees it. */
typedef struct {
    Figure figure;
    guint bucket;
    gint64 bytes;
    gint64 count;
    char target[128]; /* what a descriptor points to */
    Stack stack;
} Holding;

enum { COUNTED_LOGS = 256 };

typedef struct {
    char name[256];
    guint64 lines;
} LogCount;

/* What the logs hold once nginx has stopped, error logs apart. */
typedef struct {
    guint exchanges;
    guint length;
    bool too_many;
    LogCount logs[COUNTED_LOGS];
} LogCounts;

/* NULL if there is none. */
LogCount *log_counts_find(const LogCounts *counts, const char *name);

const char *role_name(Role role);
/* Each returns NULL if there is none. */
const Process *find_process(const GArray *processes, int pid);
const Process *find_master(const GArray *processes, guint lineage);
/* A master that stays, or a worker that takes new connections. */
bool process_is_active(const Process *process);
bool pool_figures_equal(const PoolFigures *first, const PoolFigures *second);
bool sanitized_is_leak(const Sanitized *report);
/* The last [emerg] line, or an empty string. */
const char *last_emergency(const Observation *seen);
const char *ending_name(Ending ending);
