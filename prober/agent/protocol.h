/* The memory that the agent and the fuzzer share: a file in the sandbox's private folder, which
 * the agent maps and closes. It is sparse, so only what is used costs anything. */
#pragma once

#include "prober/agent/dials.h"
#include "prober/agent/fault_injection.h"
#include "prober/agent/marks.h"
#include "prober/agent/world.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define AGENT_BOARD_FILE "board"
/* Beside it: where sanitizers write a file for each process. */
#define AGENT_REPORT_FOLDER "reports"
/* Wakes a process so that it answers the newest epoch. Unblocked only while it waits. */
#define AGENT_BARRIER_SIGNAL (SIGRTMAX - 4)
/* Makes a process record its stack, wherever it is. */
#define AGENT_STACK_SIGNAL (SIGRTMAX - 3)

enum {
    AGENT_SLOTS = 1024,
    AGENT_ZONES = 1024,
    AGENT_BUCKETS = 1024,
    AGENT_SITES = 4096,
    AGENT_OBJECTS = 128,
    AGENT_FRAMES = 24,
    AGENT_DESCRIPTORS = 16384,
    AGENT_TIMERS = 8,
    AGENT_UPSTREAM_PASSES = 1024,
    AGENT_SOCKET_FILES = 64,
    AGENT_NEW_CHILDREN = 16,
};

/* nginx's own values of ngx_process. */
typedef enum { AS_UNKNOWN = 0, AS_MASTER = 1, AS_WORKER = 3, AS_HELPER = 4 } AgentRole;

typedef enum { SLOT_FREE, SLOT_FORKING, SLOT_LIVE, SLOT_DEAD } SlotState;

typedef struct {
    uint32_t object; /* index into the board's objects, from 1; 0 if in none */
    uint64_t offset;
} AgentFrame;

typedef struct {
    uint32_t depth;
    AgentFrame frames[AGENT_FRAMES];
} AgentStack;

typedef struct {
    int64_t bytes;
    int64_t blocks;
    int64_t large;
} AgentPool;

typedef enum { ZONE_SOUND, ZONE_UNMAPPED, ZONE_LOCKED, ZONE_INCOHERENT } AgentZoneState;

typedef struct {
    char name[48];
    AgentZoneState state;
    bool full; /* no free page is left */
    int64_t used;
    int64_t size;
} AgentZone;

/* What a process reports when it answers an epoch. */
typedef struct {
    AgentRole role;
    int32_t parent;
    uint32_t worker;
    uint32_t generation;
    int64_t marker; /* -1 if the config has none */
    bool exiting;
    bool understood; /* the cycle has the expected shape; without that, no pool or zone figures */
    bool locale_in_force;
    AgentPool pool;
    AgentPool pool_at_start;  /* when it first waited */
    AgentPool pool_of_master; /* when it was forked */
    int64_t heap;             /* live requested bytes, or -1 where malloc is not the agent's */
    int64_t mapped;           /* bytes, by mmap and shmat */
    int64_t descriptor_limit;
    int64_t timer_due;         /* nginx's monotonic milliseconds, or -1 */
    uint64_t listening_inodes; /* masters: a sum of hashes */
    uint64_t next_connection;
    uint32_t listening_count;
    uint32_t zone_count; /* all of them, though only AGENT_ZONES are listed */
    uint32_t posix_timers;
    uint32_t timer_count;
    AgentFrame timers[AGENT_TIMERS]; /* exiting workers: handlers of the timers that hold them */
} AgentSnapshot;

typedef struct {
    int64_t bytes;
    int64_t count;
} AgentAmount;

/* One process. Its parent takes the slot before the fork, and the fuzzer frees it once dead. */
typedef struct {
    _Atomic int32_t pid;
    int32_t forked_by;
    int32_t status;            /* from waitpid */
    _Atomic uint32_t answered; /* the newest epoch at which it had nothing to do */
    _Atomic uint32_t activity; /* counts the starts and ends of its work: even while at work */
    _Atomic bool executed;     /* it became a new binary */
    _Atomic uint32_t stacks;   /* how many times `stack` was written */
    int64_t forked_at;         /* real monotonic microseconds */
    int64_t died_at;
    bool left_mid_read; /* it exited just after a read from an upstream filled its buffers */
    _Atomic int32_t descriptor_peak; /* the limit that it has needed; the fuzzer may reset it */
    AgentSnapshot snapshot;
    AgentStack stack; /* at a fault, or at AGENT_STACK_SIGNAL */
    AgentRole role_at_stack;
    AgentZone zones[AGENT_ZONES];
    /* Masters: a bit for each descriptor that nginx itself reopens at SIGUSR1. */
    uint8_t logs[AGENT_DESCRIPTORS / 8];
    /* Live heap bytes by a hash of the caller and the size: cheap enough to keep always. */
    int64_t buckets[AGENT_BUCKETS];
    /* Kept only while watching. */
    AgentAmount sites[AGENT_SITES];
    uint16_t descriptor_sites[AGENT_DESCRIPTORS];
} AgentSlot;

typedef enum { SITE_HEAP, SITE_DESCRIPTOR, SITE_MAPPING } SiteKind;

typedef struct {
    _Atomic uint64_t hash;
    SiteKind kind;
    uint32_t bucket;
    AgentStack stack;
} AgentSite;

typedef struct {
    _Atomic bool taken;
    _Atomic bool ready;
    char path[512];
} AgentObject;

typedef struct {
    uint64_t inode; /* of the socket, not of the file */
    char path[112];
} AgentSocketFile;

typedef enum {
    SENDER_REQUEST, /* the client's own, perhaps after an internal redirect */
    SENDER_SUBREQUEST,
    SENDER_COPY, /* a subrequest for the client's very URI, in the same location */
} AgentSender;

/* One time that nginx handed a request to an upstream, as `proxy_pass` does. */
typedef struct {
    uintptr_t request;
    uintptr_t upstream;
    AgentSender sender;
    uint32_t tries;      /* the connections that it was written to */
    uint32_t connection; /* the last of them */
} AgentPass;

/* The passes since the fuzzer last cleared the first three fields. */
typedef struct {
    uintptr_t client; /* tells the client's request that they serve from others */
    bool mixed;       /* they serve several, or one is not nginx's HTTP code at work */
    uint32_t count;   /* past AGENT_UPSTREAM_PASSES if some are not listed */
    AgentPass each[AGENT_UPSTREAM_PASSES];
} AgentPasses;

/* Processes with no slot: a module's own children, and nginx before it is a daemon. */
typedef struct {
    _Atomic uint32_t forks;
    _Atomic int32_t newest[AGENT_NEW_CHILDREN]; /* a ring of pids, which the fuzzer clears */
    _Atomic uint32_t kills;
    _Atomic int32_t
        killed[AGENT_NEW_CHILDREN]; /* a ring of those that were sent a fault's signal */
    _Atomic int32_t crashed;        /* the first that did, or 0 */
    _Atomic int32_t signal;         /* set once `stack` is whole */
    AgentStack stack;
} AgentUnlisted;

/* Whether a worker is checked for the output filters of a config that its master has rejected, and
 * whether it then gets those of the config that runs. */
typedef enum { CHAIN_UNWATCHED, CHAIN_WATCHED, CHAIN_MENDED } ChainCare;

typedef struct {
    ChainCare chain;
    _Atomic bool chain_changed; /* a process has started with such filters */
    _Atomic uint32_t endings;   /* moves when a filter puts an error in place of a reply */
} AgentFilters;

typedef struct {
    /* Orders, written by the fuzzer. Those that take work are carried out at the next epoch. */
    _Atomic uint32_t epoch;
    _Atomic int32_t awaited_pid;  /* the one process whose answer is news, or 0 for any */
    _Atomic uint32_t ticks;       /* moves when workers are to look at the clock */
    _Atomic uint32_t leak_checks; /* moves when LeakSanitizer is to run */
    _Atomic int64_t time_offset;  /* nanoseconds added to both clocks */
    _Atomic int64_t wall_offset;  /* seconds added to the wall clock */
    _Atomic uint32_t locale_serial;
    char locale[64];
    bool keep_sleeps;
    uint8_t poison;            /* what freed memory is filled with; 0 for nothing */
    _Atomic bool park_wanted;  /* hold the master where both generations accept */
    _Atomic uint32_t releases; /* a futex; moves to let it go */
    _Atomic bool watching;     /* record stacks for descriptors, mappings and watched buckets */
    bool watched[AGENT_BUCKETS];
    char upgrade_to[4096];

    /* News, written by the agent. */
    _Atomic uint32_t news;      /* a futex; moves with answers, forks and deaths */
    _Atomic uint32_t changes;   /* moves with every fork and death */
    _Atomic int32_t parked_pid; /* the master that waits for a release, or 0 */
    _Atomic uint32_t exits_mid_read;
    _Atomic bool attached;
    _Atomic bool has_threads;
    _Atomic bool out_of_slots;
    _Atomic uint32_t slots_used; /* no slot at or past this index was ever taken */
    _Atomic SlotState states[AGENT_SLOTS];
    _Atomic uint32_t socket_file_count;
    AgentSocketFile socket_files[AGENT_SOCKET_FILES];
    AgentObject objects[AGENT_OBJECTS];
    AgentSite sites[AGENT_SITES];
    AgentSlot slots[AGENT_SLOTS];
    AgentPasses passes;
    AgentUnlisted unlisted;
    AgentMachine machine;
    AgentFilters filters;
    AgentNames names;
    AgentDials dials;
    bool called[AGENT_ADDRESS_KEYS]; /* nginx has connected to an address with this key */
    AgentReadFiles files;
    AgentTraps traps;
    AgentFailalloc failalloc;
    AgentMarks marks;
} Board;
