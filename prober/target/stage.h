/* Staging: nginx is started on the user's own config path, and the agent hands it edited copies
 * from the sandbox's private folder in place of the files that need a change. Edits keep every
 * line where it was, so nginx's messages hold for the user's files.
 *
 * The staged config runs as a daemon with a master, has a fixed number of workers, keeps its pid
 * file at STAGE_PID, and also logs from `notice` up, at every level that logs, to STAGE_LOG. */
#pragma once

#include "prober/target/target.h"

/* Names inside the private folder. */
#define STAGE_PID "nginx.pid"
#define STAGE_LOG "error.log"
#define STAGE_LAUNCHER "start-nginx"
#define STAGE_PROBE_SOCKET "probe.sock"

enum { STAGE_PROBE_KEEPALIVE_MS = 100 };

typedef struct {
    const Config *config;
    guint marker;    /* written at a fixed width as `env NGXFUZZ_MARKER_000000007;` */
    Breakage broken; /* added at the very end, after every module has parsed its directives */
    /* Adds a server of the fuzzer's own on STAGE_PROBE_SOCKET, if the config has an http block. It
     * answers 204 and keeps connections for STAGE_PROBE_KEEPALIVE_MS, so that clock oracles can
     * ask the time and leave the user's locations alone. */
    bool probe;
} Staging;

typedef struct Stage Stage;

/* Call inside a fresh sandbox. Writes the agent, and all else that does not change between
 * reloads. On the host it also picks the ports of this run. */
Stage *stage_open(const Target *target, const SandboxInside *inside, GError **error);
void stage_free(Stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stage, stage_free)

/* Puts a config in place, by rename, for the next boot, reload or upgrade. */
bool stage_config(Stage *stage, const Staging *staging, GError **error);

/* nginx's arguments, and its environment with the agent preloaded and --env applied last. The
 * caller frees them. */
GStrv stage_arguments(const Stage *stage);
GStrv stage_environment(const Stage *stage);
/* Writes a script that runs nginx with those, and with its own arguments after them. */
bool stage_launcher(const Stage *stage, GError **error);

/* The listener and the upstreams with the addresses of this run. Use these in a sandbox too, where
 * a unix socket may have moved. They belong to the stage. */
const Listener *stage_listener(const Stage *stage, const Listener *listener);
const GPtrArray *stage_upstreams(const Stage *stage);
