/* All that every run of one target shares: set up once, then read-only, and inherited by fork. */
#pragma once

#include "fuzz/exec/memo.h"
#include "fuzz/exec/module_study.h"
#include "fuzz/exec/run_result.h"
#include "fuzz/exec/shared.h"
#include "model/known.h"
#include "model/summary.h"
#include "prober/points/catalog.h"
#include "prober/session/session.h"

enum {
    USUAL_LIMIT = FAILURE_LIMIT,
    BACKGROUND_LIMIT = 4,
    OFFERED_FILE_LIMIT = 256,
    TRIED_ROUTE_LIMIT = 12
};

/* What one quiet boot has shown. Plain data in shared memory. */
typedef struct {
    gint64 boot_ms;
    gint64 reading_ms; /* of CPU time, to read the config */
    bool heap_counted;
    bool understood;
    guint zone_count;
    Zone zones[AGENT_ZONES];
    guint usual_count;
    char usual[USUAL_LIMIT][SIGNATURE_SIZE]; /* signatures of log lines and one-off losses */
    guint64 usual_bytes[USUAL_LIMIT];
    bool looks_up_names;
    guint file_count; /* all that nginx has read, though only so many are listed */
    char files[OFFERED_FILE_LIMIT][AGENT_OPENED_PATH];
    guint background_count;
    Background background[BACKGROUND_LIMIT];
    guint long_poll_count;
    const Request *long_polls[TRIED_ROUTE_LIMIT + 1]; /* ends with NULL */
    RunResult warm_up;      /* the failures of all runs that only learn about the target */
    _Atomic guint searched; /* trials so far, which take turns at the poisons */
} Calibration;

typedef struct {
    Target *target;
    Catalog *catalog;
    ModuleStudy *study; /* in a search of a target that has modules; else NULL */
    KnownList *known;
    Baseline *baseline; /* or NULL */
    bool real_timing;
    bool searches;                   /* the sequences are the fuzzer's own */
    char *unavailable[ORACLE_COUNT]; /* why an oracle cannot judge here, or NULL */
    GPtrArray *notes;                /* of char *, for the user */
    Calibration *calibration;
    const char *usual[USUAL_LIMIT + 1];
    GArray *background; /* of Background */
    Memo *memo;
} PreparedTarget;

/* Prepares the target, and fits the surface to `kinds`. It starts no server. */
PreparedTarget *prepared_target_new(const TargetOptions *options, KindSet kinds, GError **error);
/* Boots nginx once. Fails, with nginx's own words, if it does not start. */
bool prepared_target_calibrate(PreparedTarget *prepared, GError **error);
void prepared_target_free(PreparedTarget *prepared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PreparedTarget, prepared_target_free)

/* Whether the failure needs no more proof: it is known, or already found. */
bool prepared_target_is_settled(const PreparedTarget *prepared, const Failure *failure);
void prepared_target_settle(PreparedTarget *prepared, const char *signature);
void prepared_target_unsettle(PreparedTarget *prepared, const char *signature);

/* Hides the configs' text from every output, but for the names of what a report speaks about. */
void redact_target(const Target *target);
