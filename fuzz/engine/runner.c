/* Takes an assignment into a sandbox. */
#include "fuzz/engine/runner.h"

#include "fuzz/engine/driver.h"
#include "prober/host/locales.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

double seconds_since(gint64 start)
{
    return (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
}

Runner *runner_new(const Rig *rig, GError **error)
{
    g_autoptr(Runner) runner = g_new0(Runner, 1);
    runner->rig = rig;
    runner->volatility = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (RunPlace place = 0; place < RUN_COUNT; place++)
        runner->outcomes[place] = shared_new(sizeof(Outcome));
    runner->sandbox = sandbox_open(rig->target->plan, error);
    return runner->sandbox ? g_steal_pointer(&runner) : NULL;
}

void runner_free(Runner *runner)
{
    g_clear_pointer(&runner->sandbox, sandbox_close);
    for (RunPlace place = 0; place < RUN_COUNT; place++)
        shared_free(runner->outcomes[place], sizeof(Outcome));
    g_hash_table_unref(runner->volatility);
    g_free(runner);
}

static int inside_sandbox(const SandboxInside *inside, gpointer data)
{
    Driver *driver = data;
    if (driver->hooks)
        driver->hooks->before_boot(driver->hooks, inside);
    if (driver_start(driver, inside))
        driver->assignment->work(driver);
    if (driver->hooks)
        driver->hooks->after_run(driver->hooks);
    driver_finish(driver);
    return 0;
}

static bool provide_locales(const Sequence *sequence, GError **error)
{
    const char *provided = NULL;
    for (guint index = 0; sequence && index < sequence_length(sequence); index++) {
        const char *name = sequence_step(sequence, index)->locale;
        if (name && g_strcmp0(name, provided) != 0 && !locales_provide(name, error))
            return false;
        provided = name ? name : provided;
    }
    return true;
}

Outcome *runner_run(Runner *runner, RunPlace place, const Assignment *assignment)
{
    Outcome *outcome = runner->outcomes[place];
    Judgement *judgement = &outcome->judgement;
    outcome_clear(outcome);
    Driver driver = {.rig = runner->rig,
                     .assignment = assignment,
                     .outcome = outcome,
                     .hooks = place == RUN_MAIN ? runner->hooks : NULL,
                     .started_at = g_get_monotonic_time(),
                     .outer_proc = assignment->pause ? open("/proc", O_PATH | O_CLOEXEC) : -1};
    g_autoptr(GError) error = NULL;
    int status = 0;
    /* Every wait inside has a bound of its own. */
    if (!provide_locales(assignment->sequence, &error) ||
        !sandbox_run(runner->sandbox, inside_sandbox, &driver, -1, &status, &error))
        g_strlcpy(judgement->error, error->message, sizeof judgement->error);
    else if (!outcome->finished)
        g_snprintf(judgement->error, sizeof judgement->error,
                   "the fuzzer's own process in the sandbox ended with %s %d",
                   WIFSIGNALED(status) ? "signal" : "status",
                   WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    if (driver.outer_proc >= 0)
        close(driver.outer_proc);
    return outcome;
}
