/* A session performs steps on one fresh nginx inside a sandbox, and observes what they did. */
#pragma once

#include "model/dial.h"
#include "model/state.h"
#include "prober/server/server.h"

/* A request for background traffic, with the reply that it gets when nothing happens. */
typedef struct {
    const Request *request;
    bool stable;     /* the status is the same every time */
    bool body_lasts; /* so is the body, and no event could rightly change it */
    Reply reply;
} Background;

typedef struct {
    ServerSettings server;
    bool real_waits;          /* steps wait in real time */
    bool counts_piles;        /* processes, files and System V objects */
    bool lingers;             /* a client stays until nginx is idle, so no stray byte is missed */
    const GArray *background; /* of Background; with none, `traffic` is skipped */
    const Request *const *long_polls; /* that an earlier server left unanswered; or NULL */
    const Sequence *sequence;         /* for the files that it changes; or NULL */
    State at_boot;
} SessionSettings;

typedef struct Session Session;

/* Boots nginx, and observes it. A session is never freed: it ends with its sandbox. */
Session *session_start(const Target *target, const SandboxInside *inside,
                       const SessionSettings *settings, GError **error);

/* What the latest call saw. It belongs to the session. */
const Observation *session_observation(const Session *session);
Server *session_server(const Session *session);
/* As of the last observation. */
bool session_has_filled_sandbox(const Session *session);
/* Requests that the built-in upstream with this index has received. */
guint session_upstream_count(const Session *session, guint index);
/* Where else nginx has connected to. Returns false if there is no room for them all. */
bool session_list_dials(const Session *session, Dials *dials);

/* Whether a step that the model allows can land on this server now. Some cannot: nginx ignores an
 * upgrade, for one, while an earlier master is still draining. */
bool session_allows(Session *session, const State *state, const Step *step);

/* Performs the step once, whatever its `times`, but for a storm. `before` and `after` are the
 * model's states. An error is the machine's; what nginx does wrong is in the observation. */
bool session_perform(Session *session, const State *before, const State *after, const Step *step,
                     guint index, GError **error);

/* These are no steps of a sequence, but observe as steps do. */

/* Lets time pass with no real wait, in few hops. With 0 it only settles. */
void session_rest(Session *session, const State *state, gint64 milliseconds);
/* Takes back an upstream fault that has not struck. This one observes nothing. */
void session_disarm(Session *session);
/* Takes back a `fault` that has not begun, lets names resolve again, and brings helpers back. Nor
 * does this one. */
void session_mend_world(Session *session);
/* Whether a file, a name or a helper is not as it was, or nginx may rightly not have caught up with
 * it. */
bool session_world_is_changed(const Session *session);
/* With `list_files`: the names, for `file` steps, of the files that nginx has read so far, and of
 * its caches and logs. The caller frees them. */
GPtrArray *session_read_files(const Session *session);
/* Has LeakSanitizer look at every process. */
void session_check_leaks(Session *session, const State *state);
/* Stops nginx gracefully. */
void session_stop(Session *session, const State *state);

/* From now on, keeps hold of the logs that the master has open. */
void session_follow_logs(Session *session);
void session_count_logs(const Session *session, LogCounts *counts);
