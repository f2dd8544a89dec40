/* One writer for each kind of step that a shell can take. */
#include "fuzz/report/repro/commands.h"

#include "fuzz/report/escape.h"
#include "fuzz/report/repro/changed_files.h"
#include "fuzz/report/repro/request.h"
#include "fuzz/report/repro/script.h"
#include "model/kinds.h"
#include "model/state.h"

#include <string.h>

enum { STEP_LIMIT = 60, LONGEST_WAIT_MILLISECONDS = 600000, SHORT_WAIT_MILLISECONDS = 1000 };

#define STARTED "start worker process "
#define EXITED "exited (with|on)"

typedef struct {
    const Target *target;
    State state; /* before the step */
    GString *lines;
    FakedClocks clocks;
    GArray *respawned; /* of guint: the workers that have been replaced, the latest last */
} CommandWriter;

/* Returns false if this step needs more after all. */
typedef bool (*StepWriter)(CommandWriter *writer, const Step *step);

static void write_repeated(CommandWriter *writer, guint times, const char *command)
{
    if (times > 1)
        g_string_append_printf(writer->lines, "for _ in $(seq %u); do %s; done\n", times, command);
    else
        g_string_append_printf(writer->lines, "%s\n", command);
}

/* `effect` matches what the log says when the signal has had its effect. */
static void write_signal(CommandWriter *writer, const Step *step, const char *name, const char *pid,
                         const char *effect)
{
    g_autofree char *command = step->nowait
                                   ? g_strdup_printf("kill -s %s \"%s\"", name, pid)
                                   : g_strdup_printf("signal %s \"%s\" '%s'", name, pid, effect);
    write_repeated(writer, step->times, command);
}

guint repro_config_number(const Target *target, const char *name)
{
    guint index = 0;
    g_ptr_array_find(target->configs, target_config(target, name), &index);
    return index;
}

static bool write_config(CommandWriter *writer, const char *name, Breakage broken)
{
    /* No machine maps 900 TB, and nothing can be bound below /dev/null. */
    static const char *const mistakes[] = {
        [BROKEN_ZONE] = "upstream too_large { zone too_large 900000000m; server 127.0.0.1; }",
        [BROKEN_BIND] = "server { listen unix:/dev/null/socket; }",
    };
    const guint index = repro_config_number(writer->target, name);
    const Config *config = target_config(writer->target, name);
    if (!config || (mistakes[broken] && !config->has_http))
        return false;
    if (mistakes[broken])
        g_string_append_printf(writer->lines, "sed 's|^http {$|& %s|' %u.conf", mistakes[broken],
                               index);
    else if (broken == BROKEN_SYNTAX)
        g_string_append_printf(writer->lines, "{ cat %u.conf; echo 'no_such_directive;'; }", index);
    else
        g_string_append_printf(writer->lines, "cat %u.conf", index);
    g_string_append(writer->lines, " >\"$conf\"\n");
    return true;
}

static bool write_cannot(CommandWriter *writer, const char *action)
{
    g_string_append_printf(writer->lines,
                           "echo 'A script cannot %s. Use ngxfuzz replay.'\n"
                           "echo '" REPRO_CANNOT_TELL "'\nexit 0\n",
                           action);
    return true;
}

static bool write_request(CommandWriter *writer, const Step *step)
{
    const Config *config = target_config(writer->target, writer->state.master.conf);
    const char *obstacle = config ? repro_request_obstacle(config, step->request) : NULL;
    if (obstacle)
        return write_cannot(writer, obstacle);
    g_autofree char *command = config ? repro_request(writer->target, config, step->request) : NULL;
    if (!command)
        return false;
    g_autofree char *checked = g_strdup_printf("%s; expect %u", command, step->request->expect);
    write_repeated(writer, step->times, step->request->expect ? checked : command);
    return true;
}

static bool write_hup(CommandWriter *writer, const Step *step)
{
    if (!write_config(writer, state_reads(&writer->state, step), step->broken))
        return false;
    write_signal(writer, step, "HUP", "$(master)",
                 state_rejects(&writer->state, step) ? "emerg|alert"
                                                     : "emerg|gracefully shutting down");
    return true;
}

/* A step names a worker by nginx's number for it, which a replacement takes over. pgrep lists them
 * by age, so that those never replaced come first. Returns its place in that list, from 1. */
static guint replace_worker(GArray *respawned, guint number, guint workers)
{
    guint place = number + 1;
    for (guint i = 0; i < respawned->len; i++) {
        const guint other = g_array_index(respawned, guint, i);
        place -= other < number;
        if (other == number) {
            place = workers - respawned->len + i + 1;
            g_array_remove_index(respawned, i);
            break;
        }
    }
    g_array_append_val(respawned, number);
    return place;
}

static bool write_kill(CommandWriter *writer, const Step *step)
{
    const Config *config = target_config(writer->target, writer->state.master.conf);
    if (!config)
        return false;
    if (step->helper) {
        g_autofree char *helper = g_strdup_printf("$(nth_helper %u)", step->worker);
        write_signal(writer, step, "KILL", helper, EXITED);
        return true;
    }
    const guint workers = MAX(config->workers, 1);
    g_autofree char *pid = g_strdup_printf(
        "$(nth_worker %u)", replace_worker(writer->respawned, step->worker % workers, workers));
    write_signal(writer, step, "KILL", pid, STARTED);
    return true;
}

/* nginx is always started through the link nginx.bin, so moving it stands for an installation. */
static void write_binary(CommandWriter *writer, bool upgraded)
{
    const char *next = writer->target->options->upgrade_to;
    if (!next)
        return;
    g_autofree char *word = upgraded ? escape_shell(next) : g_strdup("\"$nginx\"");
    g_string_append_printf(writer->lines, "ln -sf %s nginx.bin\n", word);
}

static bool write_usr2(CommandWriter *writer, const Step *step)
{
    if (!write_config(writer, state_reads(&writer->state, step), BROKEN_NONE))
        return false;
    write_binary(writer, true);
    write_signal(writer, step, "USR2", "$(master)",
                 state_rejects(&writer->state, step) ? "new binary process" : STARTED);
    return true;
}

static bool write_winch(CommandWriter *writer, const Step *step)
{
    write_signal(writer, step, "WINCH", "$(cat logs/nginx.pid.oldbin)", EXITED);
    return true;
}

static bool write_commit(CommandWriter *writer, const Step *step)
{
    write_signal(writer, step, "QUIT", "$(cat logs/nginx.pid.oldbin)", ": exit$");
    return true;
}

static bool write_rollback(CommandWriter *writer, const Step *step)
{
    if (writer->state.upgrade == UPGRADE_WINCHED)
        write_signal(writer, step, "HUP", "$(cat logs/nginx.pid.oldbin)", STARTED);
    write_signal(writer, step, "QUIT", "$(master)", "new binary process");
    return true;
}

static bool write_reopen(CommandWriter *writer, const Step *step)
{
    g_string_append(writer->lines,
                    "for log in logs/*.log; do mv \"$log\" \"$log.$(date +%s%N)\"; done\n");
    write_signal(writer, step, "USR1", "$(master)", "reopening logs");
    return true;
}

static const char *const stop_signals[] = {
    [STOP_QUIT] = "QUIT", [STOP_TERM] = "TERM", [STOP_KILL] = "KILL"};

static bool write_stop(CommandWriter *writer, const Step *step)
{
    g_string_append_printf(writer->lines, "end_nginx %s\n", stop_signals[step->signal]);
    return true;
}

static bool write_restart(CommandWriter *writer, const Step *step)
{
    write_binary(writer, true);
    g_string_append_printf(writer->lines, "restart %s %u.conf\n", stop_signals[step->signal],
                           repro_config_number(writer->target, state_reads(&writer->state, step)));
    return true;
}

static bool write_configtest(CommandWriter *writer, const Step *step)
{
    if (!write_config(writer, state_reads(&writer->state, step), BROKEN_NONE))
        return false;
    write_binary(writer, writer->state.master.lineage > 0);
    g_string_append(writer->lines, "(start \"$conf\" logs/error.log '' -t)\n");
    return true;
}

/* The step that reads the config copies it into place. */
static bool write_edit(CommandWriter *writer, const Step *step)
{
    if (step->conf)
        g_string_append_printf(
            writer->lines, ": see %u.conf\n",
            repro_config_number(writer->target, *step->conf ? step->conf : NULL));
    return step->conf != NULL;
}

/* These steps are the agent's work. A shell could imitate them only by harming the host. */
static bool write_needs_agent(CommandWriter *writer, const Step *step)
{
    g_autofree char *action =
        g_strdup_printf("take a %s step without changing the host", step_kind_name(step->kind));
    return write_cannot(writer, action);
}

static bool write_backend(CommandWriter *writer, const Step *step G_GNUC_UNUSED)
{
    return write_cannot(writer, "take a backend step, since it starts no helper");
}

static bool write_file(CommandWriter *writer, const Step *step)
{
    g_autofree char *source = changed_file_source(writer->target, step->file);
    if (!source)
        return write_needs_agent(writer, step);
    g_autofree char *copy = changed_file_copy(step->file);
    g_string_append_printf(writer->lines, "change_file %s %s\n",
                           argument_of(ARG_CHANGE)->words[step->change], copy);
    return true;
}

static bool write_clock(CommandWriter *writer, const Step *step)
{
    g_string_append_printf(writer->lines, "clock %" G_GINT64_FORMAT "\n", step->seconds);
    return writer->clocks == FAKED_WALL;
}

static bool moves_clock(const Step *wait, FakedClocks clocks)
{
    return clocks != FAKED_NONE && wait->milliseconds > SHORT_WAIT_MILLISECONDS;
}

static bool write_wait(CommandWriter *writer, const Step *step)
{
    if (moves_clock(step, writer->clocks)) {
        g_string_append_printf(writer->lines, "clock %" G_GINT64_FORMAT "\n",
                               (step->milliseconds + 999) / 1000);
        return true;
    }
    g_string_append_printf(writer->lines, "sleep %" G_GINT64_FORMAT ".%03d\n",
                           step->milliseconds / 1000, (int)(step->milliseconds % 1000));
    return step->milliseconds <= LONGEST_WAIT_MILLISECONDS;
}

gint64 repro_sleep_ms(const Sequence *sequence, FakedClocks clocks)
{
    gint64 total = 0;
    for (guint i = 0; i < sequence_length(sequence); i++) {
        const Step *step = sequence_step(sequence, i);
        total += step->kind == STEP_WAIT && !moves_clock(step, clocks) ? step->milliseconds : 0;
    }
    return total;
}

bool repro_waits_miss_timers(const Sequence *sequence, FakedClocks clocks)
{
    return clocks == FAKED_WALL &&
           repro_sleep_ms(sequence, clocks) < repro_sleep_ms(sequence, FAKED_NONE);
}

FakedClocks repro_clocks(const Target *target, const Sequence *sequence)
{
    /* libfaketime deadlocks with an allocator that reads the clock. */
    const char *preload = g_environ_getenv(target->options->env, "LD_PRELOAD");
    if (target->binary.sanitized || (preload && strstr(preload, "jemalloc")) ||
        strstr(target->binary.configure_arguments, "jemalloc"))
        return FAKED_NONE;
    if (sequence_kinds(sequence) & KIND_BIT(STEP_CLOCK))
        return FAKED_WALL;
    return repro_sleep_ms(sequence, FAKED_BOTH) < repro_sleep_ms(sequence, FAKED_NONE) ? FAKED_BOTH
                                                                                       : FAKED_NONE;
}

char *repro_commands(const Target *target, const Sequence *sequence, FakedClocks clocks)
{
    static const StepWriter writers[STEP_KIND_COUNT] = {
        [STEP_REQUEST] = write_request,   [STEP_HUP] = write_hup,
        [STEP_KILL] = write_kill,         [STEP_USR2] = write_usr2,
        [STEP_WINCH] = write_winch,       [STEP_COMMIT] = write_commit,
        [STEP_ROLLBACK] = write_rollback, [STEP_REOPEN] = write_reopen,
        [STEP_WAIT] = write_wait,         [STEP_CLOCK] = write_clock,
        [STEP_EDIT] = write_edit,         [STEP_FAULT] = write_needs_agent,
        [STEP_FILE] = write_file,         [STEP_DNS] = write_needs_agent,
        [STEP_BACKEND] = write_backend,   [STEP_STOP] = write_stop,
        [STEP_RESTART] = write_restart,   [STEP_CONFIGTEST] = write_configtest,
    };
    if (sequence_length(sequence) > STEP_LIMIT)
        return NULL;
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GArray) respawned = g_array_new(false, false, sizeof(guint));
    CommandWriter writer = {
        .target = target, .lines = lines, .clocks = clocks, .respawned = respawned};
    state_init(&writer.state, sequence);
    for (guint i = 0; i < sequence_length(sequence); i++) {
        const Step *step = sequence_step(sequence, i);
        if (!state_allows(&writer.state, step))
            continue;
        g_autofree char *text = step_print(step);
        g_string_append_printf(lines, "# step: %s\n", text);
        if (step->at || !writers[step->kind] || !writers[step->kind](&writer, step))
            return NULL;
        const MasterState before = writer.state.master;
        state_apply(&writer.state, step);
        if (writer.state.master.lineage != before.lineage ||
            writer.state.master.generation_high != before.generation_high)
            g_array_set_size(respawned, 0);
    }
    return g_string_free(g_steal_pointer(&lines), FALSE);
}
