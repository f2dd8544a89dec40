/* `ngxfuzz sandbox`: runs the user's command in the sandbox that nginx gets. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/shell_status.h"
#include "fuzz/report/progress.h"
#include "model/error.h"
#include "prober/target/stage.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    GStrv words;
    const Target *target; /* or NULL */
    bool in_foreground;   /* of the terminal on standard input */
} SandboxCommand;

static void take_terminal(void)
{
    sighandler_t before = signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(STDIN_FILENO, getpgrp());
    signal(SIGTTOU, before);
}

static bool is_interactive_shell(char *const *words)
{
    return g_str_has_suffix(words[0], "sh") && !g_str_has_suffix(words[0], ".sh") &&
           (!words[1] || g_str_equal(words[1], "-i"));
}

static bool stage_target(const Target *target, const SandboxInside *inside)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Stage) stage = stage_open(target, inside, &error);
    const Staging staging = {.config = target_config(target, NULL)};
    if (stage && stage_config(stage, &staging, &error) && stage_launcher(stage, &error))
        progress_say("note: %s/" STAGE_LAUNCHER " starts nginx with its stand-ins", inside->folder);
    else
        progress_say("ngxfuzz: %s", error->message);
    return !error;
}

/* The command is not pid 1 itself, which would ignore signals and have orphans to reap. */
static int run_command(const SandboxInside *inside, gpointer data)
{
    const SandboxCommand *job = data;
    char *const *words = job->words;
    if (job->target && !stage_target(job->target, inside))
        return EXIT_USAGE;
    /* At its exit a shell hands the terminal back to the process group that it started in, so that
     * group must exist in the sandbox's pid namespace. */
    if (job->in_foreground && is_interactive_shell(words) && setpgid(0, 0) == 0)
        take_terminal();
    signal(SIGCHLD, SIG_DFL);
    pid_t command = 0;
    int cause = posix_spawnp(&command, words[0], NULL, NULL, words, environ);
    if (cause != 0) {
        progress_say("ngxfuzz: cannot run %s: %s", words[0], g_strerror(cause));
        return shell_status_unstarted(cause);
    }
    int status = 0;
    for (pid_t ended = 0; ended >= 0 && ended != command;)
        ended = (pid_t)TEMP_FAILURE_RETRY(wait(&status));
    return shell_status(status);
}

/* The terminal's keys reach the command as well, and it decides what they mean. The same signal
 * from a process ends everything. */
static void on_key_signal(int number, siginfo_t *about, void *context G_GNUC_UNUSED)
{
    if (about->si_code != SI_KERNEL) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void leave_keys_to_command(void)
{
    static const int keys[] = {SIGINT, SIGQUIT};
    const struct sigaction action = {.sa_sigaction = on_key_signal, .sa_flags = SA_SIGINFO};
    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++)
        if (signal(keys[i], SIG_IGN) != SIG_IGN)
            sigaction(keys[i], &action, NULL);
}

static void say_each(const char *label, const GPtrArray *lines)
{
    for (guint i = 0; i < lines->len; i++)
        progress_say("%s: %s", label, (const char *)lines->pdata[i]);
}

static ExitStatus run_in(SandboxPlan *plan, const Target *target, GStrv words, GError **error)
{
    say_each("note", sandbox_plan_notes(plan));
    sandbox_plan_keep_terminal(plan);
    g_autofree char *directory = g_get_current_dir();
    sandbox_plan_add_bind(plan, directory, directory);
    g_autoptr(Sandbox) sandbox = sandbox_open(plan, error);
    if (!sandbox)
        return EXIT_USAGE;
    SandboxCommand job = {words, target, .in_foreground = tcgetpgrp(STDIN_FILENO) == getpgrp()};
    leave_keys_to_command();
    int status = 0;
    bool ran = sandbox_run(sandbox, run_command, &job, -1, &status, error);
    /* It may have been left to a group inside, which is gone. */
    if (job.in_foreground && kill(-tcgetpgrp(STDIN_FILENO), 0) != 0)
        take_terminal();
    return ran ? (ExitStatus)shell_status(status) : EXIT_USAGE;
}

ExitStatus command_sandbox(const Options *options, GError **error)
{
    if (options->target->rules.on_host) {
        fail(error, ERROR_INPUT, "--no-sandbox leaves no sandbox to run %s in", options->paths[0]);
        return EXIT_USAGE;
    }
    if (!sandbox_available(error))
        return EXIT_USAGE;
    if (!options->target_given) {
        g_autoptr(SandboxPlan) plan = sandbox_plan_new(&options->target->rules, error);
        return plan ? run_in(plan, NULL, options->paths, error) : EXIT_USAGE;
    }
    g_autoptr(Target) target = target_prepare(options->target, error);
    if (!target)
        return EXIT_USAGE;
    say_each("stand-in", target->stand_ins);
    return run_in(target->plan, target, options->paths, error);
}
