/* What the files of a rehearsal share. */
#pragma once

#include "model/summary.h"
#include "prober/session/inquiry.h"

typedef struct {
    Target *target;
    Sandbox *sandbox;
    Summary *summary;
    Rehearsal *result;
    GArray *differences; /* of ConfigDifference */
    GPtrArray *probes;
    bool upgrades;
    bool goes_through;
    GPtrArray *answers[SIDE_COUNT]; /* a Behaviour for each probe, from the first boot of each */
    GHashTable *changed; /* block -> the set of aspects that changed for requests inside it */
} Rehearser;

/* One boot, as the code inside its sandbox sees it. */
typedef struct {
    const Rehearser *rehearser;
    Session *session;
    State state;
    Rehearsal *result;  /* its lines and figures join the rehearsal's */
    GPtrArray *answers; /* of Behaviour */
    GPtrArray *names;   /* of char *: those that a report may show */
    char *trouble;      /* why the server can take no more steps, or NULL */
} RehearsalBoot;

typedef struct {
    void (*work)(RehearsalBoot *boot, const GPtrArray *probes); /* or NULL */
    const GPtrArray *probes;
    MoveSide side; /* to boot on */
    guint round;   /* each has another date and other pids */
} BootOrder;

typedef struct {
    char *no_start; /* why nginx did not start, or NULL */
    char *trouble;
    GPtrArray *answers;
} BootOutcome;

/* boots.c */
/* Fails only for a fault of the machine. */
bool boot_run(const Rehearser *rehearser, const BootOrder *order, BootOutcome *outcome,
              GError **error);
void boot_outcome_clear(BootOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BootOutcome, boot_outcome_clear)
/* Whose config the newest master runs. */
MoveSide boot_side(const RehearsalBoot *boot);
/* These do nothing once there is trouble, and return whether there is none. A reload or an upgrade
 * reads the new config. */
bool boot_step(RehearsalBoot *boot, Step step);
bool boot_wait(RehearsalBoot *boot, gint64 milliseconds);

/* move.c */
/* Makes the move, which is the reload or the upgrade, from start to end. */
bool move_make(RehearsalBoot *boot);
/* Makes it on a server with no traffic, and sets `goes_through`. */
bool move_try(Rehearser *rehearser, GError **error);

/* zones.c */
/* Both are arrays of Zone. */
void zones_compare(const RehearsalBoot *boot, const GArray *before, const GArray *after);

/* changes.c */
/* Leaves the `answers` NULL if a server did not last through the requests. */
bool changes_find(Rehearser *rehearser, GError **error);

/* in_flight.c */
bool in_flight_try(const Rehearser *rehearser, GError **error);

/* unreached.c */
void unreached_note_change(const Rehearser *rehearser, const Probe *probe, const char *what);
void unreached_list(const Rehearser *rehearser);
