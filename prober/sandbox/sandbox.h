/* The sandbox: a throw-away view of the machine in which nothing written reaches the host and no
 * packet leaves. A plan says what it contains; each sandbox_run() starts from the plan afresh. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    GStrv allow_write; /* each list may be NULL */
    GStrv deny_write;
    GStrv deny_read; /* paths or patterns */
    GStrv binds;     /* "SOURCE:PLACE" */
    bool no_hold_links;
    bool on_host; /* no namespaces: only the private folder and the clean-up of processes */
} SandboxRules;

/* The SOURCE of "SOURCE:PLACE", which the caller frees, or NULL if either part is missing. `place`
 * then points into the rule. PLACE is absolute, so SOURCE may have colons in it. */
char *sandbox_bind_split(const char *rule, const char **place);

typedef struct SandboxPlan SandboxPlan;
typedef struct Sandbox Sandbox;

/* Whether this process may make the namespaces. The error says how to allow it. */
bool sandbox_available(GError **error);

SandboxPlan *sandbox_plan_new(const SandboxRules *rules, GError **error);
void sandbox_plan_free(SandboxPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SandboxPlan, sandbox_plan_free)

/* These take absolute paths, make missing parents inside, and change nothing on the host. The
 * user's rules win over them. A plan that is on_host ignores them. */

/* A folder that exists inside, shows what the host has there, and takes private writes from any
 * user. */
void sandbox_plan_add_writable(SandboxPlan *plan, const char *path);
/* An empty folder that any user may write, whatever the host has there. */
void sandbox_plan_add_scratch(SandboxPlan *plan, const char *path);
/* A file with this content in place of the host's file or link, if any. With empty content and a
 * writable mode it takes private writes, and keeps nginx from copying a large log. */
void sandbox_plan_add_file(SandboxPlan *plan, const char *path, GBytes *content, mode_t mode);
/* Shows the host's `source` at `place`, read-only and reachable by any user, even where the
 * sandbox would hide it (below /tmp, /run or a closed home folder). The two may be equal. */
void sandbox_plan_add_bind(SandboxPlan *plan, const char *source, const char *place);
/* Makes an IPv4 or IPv6 address local, so that it can be bound and reached. */
void sandbox_plan_add_address(SandboxPlan *plan, const char *address);
/* All that a run writes is kept in memory. This bounds it, from the next run on. */
void sandbox_plan_limit_files(SandboxPlan *plan, guint64 bytes);

/* Leaves runs in the caller's session and process group, so that they can use its terminal and get
 * its Ctrl-C. Otherwise they have no terminal. */
void sandbox_plan_keep_terminal(SandboxPlan *plan);

bool sandbox_plan_is_on_host(const SandboxPlan *plan);

/* What the user should know, a line each: links that are not held, folders that take no new
 * names. The array belongs to the plan. */
const GPtrArray *sandbox_plan_notes(const SandboxPlan *plan);

/* What the code that runs inside is told. */
typedef struct {
    const char *folder; /* private, empty, short, and any user may write and execute there */
    bool isolated;      /* false on the host */
    const SandboxPlan *plan;
} SandboxInside;

/* Whether a change to `path` stays inside. False below --allow-write and on the host, but for the
 * private folder. */
bool sandbox_path_is_private(const SandboxInside *inside, const char *path);

/* All that a run writes is on one file system. */
typedef struct {
    bool full;          /* its files have all but used up their bound, so that writes may fail */
    gint64 free_inodes; /* or -1 if it does not count them */
} SandboxSpace;

SandboxSpace sandbox_space(const SandboxInside *inside);

/* Runs in a forked child that reaps orphans (pid 1, or a subreaper on the host) and cannot change
 * the mounts. It keeps the caller's descriptors and shared mappings. Returns the exit status. */
typedef int (*SandboxMain)(const SandboxInside *inside, gpointer data);

/* Does once what many runs can share. The plan must outlive it, and may grow. One process uses one
 * sandbox at a time; the calling process's own view of the machine does not change. */
Sandbox *sandbox_open(const SandboxPlan *plan, GError **error);
void sandbox_close(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_close)

/* Runs `main` in a fresh sandbox and stores its wait status. After `limit_ms` (negative: none) it
 * is killed. When this returns, or the caller dies, no process and no file of the run is left.
 * The caller keeps one exiting child, which the next run or sandbox_close() reaps. */
bool sandbox_run(Sandbox *sandbox, SandboxMain main, gpointer data, gint64 limit_ms, int *status,
                 GError **error);
