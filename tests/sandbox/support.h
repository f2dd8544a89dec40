/* What the sandbox's tests share. Each program runs once as root and once as an ordinary user. */
#pragma once

#include "model/error.h"
#include "prober/sandbox/sandbox.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

enum { PATIENCE_MS = 60000, NOBODY = 65534 };

/* g_test_init(). Unless given --as-root, a program that is started by root becomes `nobody`. */
void support_init(int *argc, char ***argv);
/* Adds a test that starts in an empty 0700 folder of its own, which $W names too. */
void support_add(const char *name, void (*test)(void));
/* The path of a name in that folder. It lasts as long as the program. */
char *here(const char *name);

/* Runs a script where this process is, and returns whether it succeeded. */
G_GNUC_PRINTF(1, 2) bool shell(const char *format, ...);

SandboxPlan *plan_for(SandboxRules rules);
/* Runs `main` in a sandbox of its own, and returns the wait status. */
int run_once(const SandboxPlan *plan, SandboxMain main, gpointer data);
/* Its data is a script. Errors are shown. */
int script_main(const SandboxInside *inside, gpointer script);
/* Whether a script, run with -e, succeeds inside. In it, `no COMMAND` holds if the command fails,
 * and `as_worker SCRIPT` runs as a user other than root. */
bool inside(const SandboxPlan *plan, const char *script);
bool has_note(const SandboxPlan *plan, const char *pattern);
