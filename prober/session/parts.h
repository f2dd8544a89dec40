/* What the files of a session share. */
#pragma once

#include "prober/net/connection.h"
#include "prober/net/upstreams.h"
#include "prober/session/fault_injection.h"
#include "prober/session/helpers.h"
#include "prober/session/world.h"

/* An exchange that is under way. */
typedef struct {
    Exchange *exchange;
    Connection *connection;
    const Listener *listener;
    int number;                 /* for the timeline */
    guint32 exits_mid_read;     /* the board's count when it was opened */
    gint64 opened_at;           /* nginx's milliseconds */
    gint64 retired_at;          /* when its worker was first told to drain, or -1 */
    gint64 shutdown_ms;         /* that worker's worker_shutdown_timeout */
    gint64 shortest_timeout_ms; /* of the config that was loaded when it was opened */
    int owner;                  /* the worker that took it, or 0 if that is not known */
    guint32 filter_endings;     /* the board's count when it was opened */
    bool config_changed;        /* while it was open */
    bool head_came_first;       /* its reply had begun when that worker was told to drain */
} OpenExchange;

/* Points and failed allocations. Exchanges are numbered in order, so those up to a number that end
 * later were under way at the time. */
typedef struct {
    GPtrArray *armed;
    const Step *step; /* the one that is exposed, or NULL */
    Landing landing;
    gpointer landing_data;
    bool fired;
    int killed_through;
    int failed_through;
    int reloaded_through;
    gint64 reloaded_at;
} FaultInjection;

/* Since nginx was first told to stop. */
typedef struct {
    bool unjudged;       /* what it leaves has yet to be looked at */
    bool by_force;       /* so it could remove nothing */
    bool shared_sockets; /* there were two masters */
} Stopping;

typedef struct Piles Piles;

struct Session {
    const Target *target;
    const SandboxInside *inside;
    SessionSettings settings;
    Stage *stage;
    NetLoop *loop;
    Upstreams *upstreams;
    Server *server;
    Observation seen;
    SyscallCapture capture;

    /* Of the step that is being performed. */
    const State *before;
    const State *after;
    guint index;

    GHashTable *held;       /* OpenExchange by connection number */
    GHashTable *unanswered; /* a set of hashes of requests */
    OpenExchange *background;
    guint background_turn;
    int exchange_count;
    bool unsettled;     /* a `nowait` step is still under way */
    bool config_in_use; /* and nginx has yet to read the staged config for it */
    bool disturbed;     /* faults, kills or traffic may have changed what requests rightly get */
    bool loose_ends;    /* nginx may be working for a client that has gone */
    bool connects_at_start; /* to a helper, or to a resolver as for `server ... resolve` */
    bool fault_armed;
    bool quic_closing;     /* a QUIC connection has ended since the last observation */
    bool left_main_config; /* background requests have met another */
    bool tracks_owners;    /* a step may have to know which worker has a held connection */
    guint fewest_workers;  /* that the new master of this upgrade has had */
    bool sockets_probed;   /* in this upgrade, for those that nobody serves */
    Stopping stop;
    Piles *piles;
    bool sandbox_full;     /* at the last observation */
    GArray *followed_logs; /* or NULL */
    bool leaves_processes; /* a stop has, so waiting for them again is no use */
    guint upstream_errors; /* that nginx had logged before the last kill or stop */
    GHashTable *configs;   /* the Config that was staged with each marker */
    GPtrArray *listeners;  /* of those configs */
    FaultInjection fault_injection;
    World world;
    GPtrArray *helpers;          /* of RunningHelper */
    gint64 helpers_missed_until; /* nginx's milliseconds */
    guint64 dials_seen;          /* a bit for each of the agent's other addresses */
    guint64 dials_unheard;
    GArray *socket_files; /* of AgentSocketFile: those that existed before an upgrade step */
};

/* Each kind of step has a function that performs it. */
typedef bool (*Performer)(Session *session, const Step *step, GError **error);
#define STEP(id, word, ...) bool perform_##word(Session *session, const Step *step, GError **error);
#include "model/steps.def"
#undef STEP

/* exchanges.c */
const Listener *session_listener(const Session *session, const State *state,
                                 const Request *request);
OpenExchange *exchange_begin(Session *session, const Listener *listener, const Request *request,
                             HoldPhase phase);
/* Closes the connection, and adds the exchange to the observation. */
void exchange_end(Session *session, OpenExchange *ongoing);
void exchange_note_filter_error(const Session *session, const OpenExchange *ongoing);
void exchange_free(Exchange *exchange);
/* Closes the connection and forgets it. */
void exchange_discard(Session *session, OpenExchange *ongoing);
/* Does what a finish, abort, halfclose or send does to its connection, and waits for nothing. */
OpenExchange *act_on_held(Session *session, const Step *step);
/* Ends the exchange that the step names. */
void end_held(Session *session, const Step *step);
void exchanges_note_graceful(Session *session, bool retires);
void exchanges_note_kill(Session *session);

/* held.c */
typedef struct {
    int pid;
    gint64 count;
} DescriptorCount;

/* One for each worker. The caller frees the array. */
GArray *descriptor_counts(const Server *server);
/* The owner is the one worker that has more descriptors than before the connection was opened. */
void held_note_owner(const Session *session, OpenExchange *ongoing, const GArray *before);
void held_note_kill(Session *session, const Member *victim);
void exchanges_note_stop(Session *session);
/* nginx may be its own upstream, which a kill or a stop then takes away. */
void held_excuse_upstream(const Session *session, Exchange *exchange);
/* Call when a reply has just ended. */
void held_note_keepalive(Session *session, OpenExchange *ongoing);

/* piles.c */
void piles_observe(Session *session, gint64 free_inodes);

/* quic_routing.c */
/* Call when an exchange begins and ends, and when a graceful event lands on it. */
void quic_note_routing(Session *session, const OpenExchange *ongoing);
/* Call before figures are read. */
void quic_await_closing(Session *session);

/* reopen.c */
/* Whether the descriptor is that of a log. */
bool master_reopens(const Member *master, int descriptor);

/* stops.c */
void stop_observe(Session *session);

/* background.c */
/* Keeps requests going until the signals just sent have landed, if traffic is on. */
void background_run_through(Session *session);
void background_run_once(Session *session);

/* waiting.c */
/* Pumps the network, and lets nginx's time pass, until the connection is done or parked, or it is
 * clear that it never will be. */
void await_connection(Session *session, Connection *connection);
/* The same for a whole request. If one to its path has gone unanswered before, as a long poll does,
 * it waits as long again but in fewer hops, unless the user expects a reply. */
void await_reply(Session *session, Connection *connection, const Request *request);
void note_unanswered(Session *session, const Request *request);
/* Lets time pass timer by timer, in at most about `hops` hops, or until `enough` says so. */
void pass_time(Session *session, gint64 milliseconds, guint hops, bool real,
               bool (*enough)(const Session *session));

/* signals.c */
/* Finishes what a `nowait` step left under way. */
void session_settle(Session *session);
bool stage_for(Session *session, const char *conf, guint marker, Breakage broken, GError **error);
/* Puts in place what a reload is to read, once the model has taken the step. */
bool stage_reload(Session *session, const Step *step, GError **error);
bool any_master_leaving(const Session *session);
/* The worker that `kill worker=NUMBER` means, or NULL if there is none. */
Member *choose_victim(const Server *server, guint number);
/* The same for `kill helper`, as a pid; or 0. */
int choose_helper(const Server *server, guint number);

/* configs.c */
bool may_reload(const Session *session, const State *state, const Step *step);
bool may_upgrade(const Session *session, const State *state, const Step *step);
/* Whether the old master may have reuseport sockets that no worker accepts connections from. */
bool has_unserved_sockets(const Session *session, const State *state);
/* The listener of a background request, or NULL if the step under way may rightly disturb it. */
const Listener *steady_listener(const Session *session, const Request *request);
/* Whether nginx has connected to a listener of its own. */
bool is_own_upstream(const Session *session);
/* nginx cannot bind a `listen unix:` whose file is there. As an operator would, this removes those
 * that no config of `running` has, which may be NULL. Returns the path of one, or NULL. */
const char *clear_listener_files(const Session *session, const State *running);
bool is_listener_file(const Session *session, const char *path);

/* crashpoints.c */
/* Kills a worker in the middle of whatever is in flight. */
void fault_injection_kill(Session *session, Member *victim);
void fault_injection_excuse(const Session *session, OpenExchange *ongoing);

/* failalloc.c */
bool failalloc_struck(const Session *session);
void failalloc_stop(Session *session);

/* upgrade.c */
void upgrade_note_socket_files(Session *session);
void upgrade_read_files(Session *session, UpgradeSeen *seen);
void upgrade_observe(Session *session);

/* drain.c */
void drain_observe(Session *session, bool at_end);

/* dials.c */
void dials_observe(Session *session);
bool dials_reached_helper(const Session *session);

/* observe.c */
void observation_init(Observation *seen);
/* Forgets what the oracles have had. */
void observation_begin(Session *session);
/* Takes the processes as they are now for `before_clock`. */
void observation_mark(Session *session);
void observation_read_logs(Session *session);
void observation_finish(Session *session);
