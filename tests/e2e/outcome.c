/* Runs the built ngxfuzz in a scratch folder, and checks what came of it. */
#include "tests/e2e/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <grp.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static const char summary_name[] = "ngxfuzz-out/summary.json";

static void redirect(int fd, const char *name)
{
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file == -1 || dup2(file, fd) == -1)
        _exit(126);
}

/* Output goes to files, so that neither a full pipe nor a stray holder of one can block a test. */
static void set_up_child(gpointer data)
{
    const Scratch *scratch = data;
    redirect(STDOUT_FILENO, "stdout.txt");
    redirect(STDERR_FILENO, "stderr.txt");
    setpgid(0, 0);
    signal(SIGINT, SIG_DFL);
    if (scratch->as_nobody && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        _exit(126);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Outcome *ngxfuzz_start(const Scratch *scratch, const char *arguments)
{
    g_autofree char *stale = scratch_path(scratch, summary_name);
    g_unlink(stale);

    g_autofree char *program = g_shell_quote(scratch->program);
    g_autofree char *line = g_strjoin(" ", program, arguments, NULL);
    g_auto(GStrv) argv = NULL;
    g_autoptr(GError) error = NULL;
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->arguments = g_strdup(arguments);
    if (!g_shell_parse_argv(line, NULL, &argv, &error) ||
        !g_spawn_async(scratch->folder, argv, scratch->environment, G_SPAWN_DO_NOT_REAP_CHILD,
                       set_up_child, (gpointer)scratch, &outcome->pid, &error))
        g_error("cannot run %s: %s", line, error->message);
    return outcome;
}

static bool ends_in_time(GPid pid)
{
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (process.fd == -1)
        g_error("pidfd_open: %s", g_strerror(errno));
    long ready = TEMP_FAILURE_RETRY(poll(&process, 1, PATIENCE_SECONDS * 1000));
    close(process.fd);
    return ready == 1;
}

void ngxfuzz_finish(const Scratch *scratch, Outcome *outcome)
{
    bool ended = ends_in_time(outcome->pid);
    if (!ended)
        kill(outcome->pid, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(outcome->pid, &status, 0));

    g_autofree char *summary = scratch_path(scratch, summary_name);
    outcome->status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
    outcome->out = scratch_read(scratch, "stdout.txt");
    outcome->err = scratch_read(scratch, "stderr.txt");
    outcome->summary = json_object_from_file(summary);
    check(outcome, ended, "still running after %d seconds", PATIENCE_SECONDS);
}

Outcome *ngxfuzz(const Scratch *scratch, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *arguments = g_strdup_vprintf(format, values);
    va_end(values);

    Outcome *outcome = ngxfuzz_start(scratch, arguments);
    ngxfuzz_finish(scratch, outcome);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    g_free(outcome->arguments);
    g_free(outcome->out);
    g_free(outcome->err);
    json_object_put(outcome->summary);
    g_free(outcome);
}

gint64 outcome_number(const Outcome *outcome, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *pointer = g_strdup_vprintf(format, values);
    va_end(values);

    json_object *number = NULL;
    bool found = outcome->summary && json_pointer_get(outcome->summary, pointer, &number) == 0;
    return found ? json_object_get_int64(number) : -1;
}

/* NULL past the last. */
static json_object *finding_at(const Outcome *outcome, size_t index)
{
    json_object *findings = json_object_object_get(outcome->summary, "findings");
    return findings ? json_object_array_get_idx(findings, index) : NULL;
}

static bool is_known(json_object *finding)
{
    return json_object_get_boolean(json_object_object_get(finding, "known"));
}

const char *finding_text(json_object *finding, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(finding, key));
    return text ? text : "";
}

json_object *outcome_finding(const Outcome *outcome, const char *oracle, bool known)
{
    json_object *finding;
    for (size_t i = 0; (finding = finding_at(outcome, i)); i++) {
        if (is_known(finding) == known && g_str_equal(finding_text(finding, "oracle"), oracle))
            break;
    }
    return finding;
}

guint outcome_new_findings(const Outcome *outcome)
{
    guint count = 0;
    for (size_t i = 0; finding_at(outcome, i); i++)
        count += !is_known(finding_at(outcome, i));
    return count;
}

static void show(const char *label, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(valid), "\n", -1);
    for (char **line = lines; *line; line++)
        g_test_message("%s| %s", label, *line);
}

bool check(Outcome *outcome, bool holds, const char *format, ...)
{
    if (holds)
        return true;
    va_list values;
    va_start(values, format);
    g_autofree char *complaint = g_strdup_vprintf(format, values);
    va_end(values);

    g_test_message("ngxfuzz %s: %s", outcome->arguments, complaint);
    if (!outcome->shown) {
        show("out", outcome->out);
        show("err", outcome->err);
    }
    outcome->shown = true;
    g_test_fail();
    return false;
}

bool check_status(Outcome *outcome, int status)
{
    return check(outcome, outcome->status == status, "status %d, not %d", outcome->status, status);
}

void check_clean(Outcome *outcome, const char *oracle)
{
    check_status(outcome, STATUS_CLEAN);
    check(outcome, outcome_new_findings(outcome) == 0, "a new finding");
    check(outcome, outcome_number(outcome, "/oracles/%s/passed", oracle) > 0, "%s never passed",
          oracle);
}

json_object *check_red(Outcome *outcome, const char *oracle, const char *also)
{
    check_status(outcome, STATUS_FINDING);
    g_auto(GStrv) related = g_strsplit(also ? also : "", " ", -1);
    json_object *finding;
    for (size_t i = 0; (finding = finding_at(outcome, i)); i++) {
        const char *name = finding_text(finding, "oracle");
        check(outcome,
              is_known(finding) || g_str_equal(name, oracle) ||
                  g_strv_contains((const char *const *)related, name),
              "an unrelated oracle is red: %s", finding_text(finding, "signature"));
    }
    finding = outcome_finding(outcome, oracle, false);
    check(outcome, finding != NULL, "no new finding of %s", oracle);
    return finding;
}

void check_mentions(Outcome *outcome, json_object *finding, const char *text)
{
    static const char *const keys[] = {"signature", "message", "detail", "culprit"};
    bool mentioned = false;
    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++)
        mentioned = mentioned || strstr(finding_text(finding, keys[i]), text);
    check(outcome, mentioned, "the finding does not mention \"%s\"", text);
}

void check_shrunk(Outcome *outcome, json_object *finding, int most)
{
    int steps = json_object_get_int(json_object_object_get(finding, "steps"));
    check(outcome, finding && steps <= most, "shrunk to %d steps, not %d or fewer", steps, most);
}
