/* All that one command found and checked: what every output format is made from. */
#pragma once

#include "model/history.h"
#include "model/module_summary.h"
#include "model/rehearsal.h"
#include "model/sequence.h"
#include "model/verdict.h"

typedef enum { EXIT_CLEAN, EXIT_FINDING, EXIT_USAGE, EXIT_UNJUDGED } ExitStatus;

/* What repro.sh made of a finding. fuzz/report/plain_result.c says what each means. */
typedef enum {
    PLAIN_UNKNOWN,
    PLAIN_SHOWN,
    PLAIN_NEEDS_POISON,
    PLAIN_NEEDS_CLOCK,
    PLAIN_NEEDS_BOTH,
    PLAIN_NOT_SHOWN,
    PLAIN_CANNOT_TELL, /* from here on, it was not checked */
    PLAIN_KNOWN,
    PLAIN_NO_SCRIPT,
    PLAIN_NO_TIME,
    PLAIN_NO_SANDBOX,
    PLAIN_FAILED,
    PLAIN_COUNT
} PlainResult;

typedef struct {
    Failure failure;
    Sequence *shrunk;
    Sequence *original;
    char *log;          /* nginx's error log from a run of the shrunk sequence, or NULL */
    GArray *timeline;   /* of Moment, from the same run; never NULL */
    GPtrArray *related; /* of Finding: other failures with the same cause; never NULL */
    char *target_file;  /* the text of the target file to keep beside it */
    char *repro_script; /* the text of repro.sh, or NULL */
    PlainResult plain;
    char *small_config; /* the text of the smallest config that shows it, or NULL */
    bool recurred;      /* it is the one that its file was kept for, so it needs no more proof */
    bool unconfirmed;   /* as it was first seen, before triage */
    bool known;
    bool provoked;      /* it is known, and a search alone asked for the mishap that causes it */
    char *known_reason; /* or NULL */
    char *known_link;   /* or NULL */
    double found_after_seconds;
    guint reproduced;
    guint attempts;
    bool cut_short; /* the time ended while a simpler sequence might still have been found */
    guint tries;    /* that each simpler sequence had, if the failure is flaky; else 0 */
    char *folder;   /* "findings/C2-1f3a9c", set by results_save_finding() */
} Finding;

/* In place of a status: the client got none, or it got a reply in a protocol that has none. */
enum { NO_REPLY, STREAM_REPLY };

typedef struct {
    guint status;
    guint64 count;
    char *remark; /* what nginx logged for one of them, or NULL */
} StatusCount;

/* How often a listener, a location or an upstream was reached. */
typedef struct {
    char *name;
    guint64 count;
    char *obstacle;   /* why it cannot be reached, or NULL */
    GArray *statuses; /* of StatusCount, the commonest first; never NULL */
} Reach;

/* One file of a replay, or one seed of a search. */
typedef struct {
    char *path;
    double seconds;
    bool judged;           /* false: inconclusive */
    char *note;            /* why not, or NULL */
    GPtrArray *signatures; /* of char *: its findings, known ones too; never NULL */
} ReplayedFile;

typedef struct {
    double seconds;
    guint64 covered; /* edges and model transitions in a campaign; model transitions otherwise */
} CoveragePoint;

typedef enum {
    SPENT_PREPARING,
    SPENT_BOOTING,
    SPENT_RELOADING,
    SPENT_OTHER_STEPS,
    SPENT_TWINS,
    SPENT_AMPLIFYING,
    SPENT_SHRINKING,
    SPENT_COUNT
} Spent;

/* One trial of a race. */
typedef struct {
    gint64 offset;
    bool opened;
    bool hit;
} RaceSample;

typedef struct {
    bool present;
    guint64 trials;
    guint64 windows;
    guint64 hits;
    char *svg; /* race.svg, for the report; or NULL */
} RaceTotals;

typedef struct {
    char *command;
    char *nginx;  /* the version */
    char *target; /* for people: the binary and the config */
    guint64 seed;
    double seconds;
    guint jobs;
    bool strict;
    bool interrupted;
    bool incomplete;   /* a merged run reported a finding whose folder is lost */
    guint64 sequences; /* that ran and were judged */
    guint64 steps[STEP_KIND_COUNT];
    Tally oracles[ORACLE_COUNT];
    char *unavailable[ORACLE_COUNT]; /* why, or NULL */
    double spent[SPENT_COUNT];       /* seconds, summed over the jobs */
    /* The arrays are never NULL. */
    GPtrArray *findings;   /* of Finding */
    GPtrArray *listeners;  /* of Reach */
    GPtrArray *locations;  /* of Reach */
    GPtrArray *upstreams;  /* of Reach */
    GPtrArray *unanswered; /* of char *: each says where nginx found no server that could answer */
    GPtrArray *modules;    /* of ModuleSummary */
    GPtrArray *stand_ins;  /* of char * */
    GPtrArray *sandbox;    /* of char *: links not held, and the like */
    GPtrArray *notes;      /* of char *: warnings, and what was left out or dismissed */
    GPtrArray *unjudged;   /* of char *: see summary_unjudged() */
    GPtrArray *files;      /* of ReplayedFile */
    GPtrArray *seeds;      /* of ReplayedFile */
    GArray *coverage;      /* of CoveragePoint */
    RaceTotals race;
    History *history;     /* of a corpus, or NULL */
    Rehearsal *rehearsal; /* or NULL */
} Summary;

Finding *finding_new(const Failure *failure);
void finding_free(Finding *finding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Finding, finding_free)

/* These add an entry that the array owns, and return it. */
Reach *reach_add(GPtrArray *reaches, const char *name);
ReplayedFile *replayed_file_add(GPtrArray *files, const char *path);
/* `remark` may be NULL or empty. The first for each status is kept. */
void reach_add_status(Reach *reach, guint status, guint64 count, const char *remark);
/* "200", "none" or "reply". The caller frees it. */
char *status_name(guint status);
guint status_by_name(const char *name);
/* Adds a copy of each line that `lines` does not have yet. */
void lines_add_all(GPtrArray *lines, const GPtrArray *more);

Summary *summary_new(const char *command);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
/* Adds all but the findings. Counts and seconds are summed; coverage is the best that any one run
 * had at each time, since the runs' edges overlap. */
void summary_add(Summary *total, const Summary *part);

/* These say that something was asked for and could not be judged, and why. The run is then no pass,
 * and every format gives the reason. Equal reasons are kept once. */
void summary_unjudged(Summary *summary, const char *format, ...) G_GNUC_PRINTF(2, 3);
void replayed_file_unjudged(ReplayedFile *file, const char *reason);
/* Takes from each ReplayedFile the signatures that triage has dismissed. */
void summary_drop_dismissed(const Summary *summary, const GPtrArray *files);

/* A new finding fails; nothing judged, anything unjudged, or a race whose window never opened, is
 * never a pass. */
ExitStatus summary_status(const Summary *summary);
/* "pass", "fail" or "inconclusive". */
const char *summary_verdict(const Summary *summary);
/* Why a run with no finding would not be a pass, or NULL. */
const char *summary_doubt(const Summary *summary);

/* Whether the finding fails the run: it is new, or the run is strict and did not provoke it. */
bool summary_fails_on(const Summary *summary, const Finding *finding);
/* Whether the signature is the finding's own, or that of a related failure. */
bool finding_covers(const Finding *finding, const char *signature);
/* The finding with this signature, or else one that covers it, or NULL. */
Finding *summary_finding(const Summary *summary, const char *signature);
guint summary_known_count(const Summary *summary);
guint64 summary_step_count(const Summary *summary);
guint64 summary_check_count(const Summary *summary);
/* "booting", "other_steps". */
const char *spent_name(Spent spent);
/* "booting 60%, other steps 40%", without what rounds to 0. The caller frees it. */
char *spent_shares(const double seconds[SPENT_COUNT]);
/* Whether the seed says anything: it does not for a replay or a merge. */
bool summary_used_seed(const Summary *summary);
