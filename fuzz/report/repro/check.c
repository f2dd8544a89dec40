/* Runs repro.sh without poison first, to learn whether the finding needs it. */
#include "fuzz/report/repro/check.h"

#include "fuzz/report/repro/script.h"
#include "prober/target/edited.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUN_LIMIT_MS = 30000, SLEEP_LIMIT_MS = 5000 };

typedef struct {
    Sandbox *sandbox;
    const char *script;
    gint64 deadline;
    bool poisoned;
} ScriptRun;

static PlainResult read_verdict(const char *path)
{
    g_autofree char *output = NULL;
    if (!g_file_get_contents(path, &output, NULL, NULL))
        return PLAIN_FAILED;
    return g_str_has_suffix(output, "\n" REPRO_SHOWN "\n")         ? PLAIN_SHOWN
           : g_str_has_suffix(output, "\n" REPRO_NOT_SHOWN "\n")   ? PLAIN_NOT_SHOWN
           : g_str_has_suffix(output, "\n" REPRO_CANNOT_TELL "\n") ? PLAIN_CANNOT_TELL
                                                                   : PLAIN_FAILED;
}

/* As with the fuzzer's own runs, nginx gets little of the user's environment. */
static GStrv script_environment(const ScriptRun *run, const char *folder)
{
    static const char *const inherited[] = {"PATH", "HOME", "TZ", "LD_LIBRARY_PATH", NULL};
    GStrv environment = g_environ_setenv(NULL, "TMPDIR", folder, true);
    for (const char *const *name = inherited; *name; name++)
        if (g_getenv(*name))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), true);
    environment = g_environ_setenv(environment, "ROUNDS", "3", true);
    return run->poisoned ? environment : g_environ_setenv(environment, "POISON", "0", true);
}

/* Its exit status is a PlainResult. */
static int run_inside(const SandboxInside *inside, gpointer data)
{
    const ScriptRun *run = data;
    g_autofree char *script = g_build_filename(inside->folder, "repro.sh", NULL);
    g_autofree char *log = g_build_filename(inside->folder, "repro.out", NULL);
    g_auto(GStrv) environment = script_environment(run, inside->folder);
    const char *const words[] = {"/bin/sh", script, REPRO_SANDBOXED, NULL};
    const int output = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    GPid shell = 0;
    if (output < 0 || !g_file_set_contents_full(script, run->script, -1, 0, 0600, NULL) ||
        !g_spawn_async_with_fds(NULL, (char **)words, environment,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                                &shell, -1, output, -1, NULL))
        return PLAIN_FAILED;
    for (pid_t ended = 0; ended >= 0 && ended != shell;)
        ended = (pid_t)TEMP_FAILURE_RETRY(wait(NULL));
    return (int)read_verdict(log);
}

static PlainResult run_once(ScriptRun *run, bool poisoned)
{
    const gint64 left_ms = (run->deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    int status = 0;
    run->poisoned = poisoned;
    if (left_ms <= 0)
        return PLAIN_NO_TIME;
    if (!sandbox_run(run->sandbox, run_inside, run, MIN(left_ms, RUN_LIMIT_MS), &status, NULL))
        return PLAIN_FAILED;
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGKILL ? PLAIN_NO_TIME : PLAIN_FAILED;
    return WEXITSTATUS(status) < PLAIN_COUNT ? (PlainResult)WEXITSTATUS(status) : PLAIN_FAILED;
}

static PlainResult run_until_shown(ScriptRun *run, const Failure *failure)
{
    const PlainResult plain = run_once(run, false);
    if (plain != PLAIN_NOT_SHOWN &&
        !(plain == PLAIN_CANNOT_TELL && failure->nature == NATURE_CRASH))
        return plain;
    const PlainResult poisoned = run_once(run, true);
    if (poisoned != PLAIN_SHOWN)
        return poisoned;
    /* The first run may have missed it by chance. */
    return run_once(run, false) == PLAIN_SHOWN ? PLAIN_SHOWN : PLAIN_NEEDS_POISON;
}

static PlainResult check(const Target *target, const Finding *finding, const ScriptTraits *traits,
                         gint64 deadline)
{
    if (!finding->repro_script)
        return PLAIN_NO_SCRIPT;
    if (!traits->has_symptom)
        return PLAIN_CANNOT_TELL;
    if (sandbox_plan_is_on_host(target->plan))
        return PLAIN_NO_SANDBOX;
    if (traits->sleep_ms > SLEEP_LIMIT_MS || g_get_monotonic_time() >= deadline)
        return PLAIN_NO_TIME;
    g_autoptr(Sandbox) sandbox = sandbox_open(target->plan, NULL);
    if (!sandbox)
        return PLAIN_FAILED;
    ScriptRun run = {sandbox, finding->repro_script, .deadline = deadline};
    const PlainResult result = run_until_shown(&run, &finding->failure);
    if (traits->fakes_clock && result == PLAIN_SHOWN)
        return PLAIN_NEEDS_CLOCK;
    return traits->fakes_clock && result == PLAIN_NEEDS_POISON ? PLAIN_NEEDS_BOTH : result;
}

void repro_make_and_check(Target *target, Finding *finding, bool fails, gint64 deadline)
{
    ScriptTraits traits = {0};
    g_autoptr(Sequence) steps =
        finding->shrunk ? target_plan_sequence(target, finding->shrunk, NULL, NULL) : NULL;
    Finding planned = *finding;
    planned.shrunk = steps;
    g_free(finding->repro_script);
    finding->repro_script = repro_script(target, &planned, &traits);
    finding->plain = fails ? check(target, finding, &traits, deadline) : PLAIN_KNOWN;
}
