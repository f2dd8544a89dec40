/* The fuzzer's side of prober/agent/config_tests.c. */
#include "prober/modules/tester.h"

#include "model/error.h"
#include "prober/agent/staged.h"
#include "prober/target/program.h"
#include "prober/target/samples.h"
#include "prober/target/stage.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SESSION_LIMIT_MS = 600000, OUTPUT_LIMIT = 4096, CONFIG_ARGUMENT = 4, LOG_ARGUMENT = 6 };

typedef struct {
    ConfigTester tester;
    const Target *target;
    TesterWork work;
    gpointer data;
    char *samples;
    GRegex *complaint;
    int tested; /* the file */
    int output; /* what nginx says */
    int orders;
    int statuses;
} TestSession;

static void read_complaint(const TestSession *session, const char *output, char **message,
                           guint *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    const bool matched = g_regex_match(session->complaint, output, 0, &match);
    g_autofree char *said = matched ? g_match_info_fetch(match, 1) : g_strdup("");
    g_autofree char *number = matched ? g_match_info_fetch(match, 2) : NULL;
    GString *text = g_string_new(said);
    g_string_replace(text, session->samples, SAMPLE_FOLDER, 0);
    *message = g_string_free(text, false);
    *line = number ? (guint)g_ascii_strtoull(number, NULL, 10) : 0;
}

static ConfigOutcome test(ConfigTester *tester, const char *text, char **message, guint *line)
{
    const TestSession *session = (TestSession *)tester;
    g_autoptr(GString) config = g_string_new(text);
    g_string_replace(config, SAMPLE_FOLDER, session->samples, 0);
    g_string_replace(config, " site.", " " PRIVATE_SAMPLES "sample.", 0);
    int status = 0;
    if (ftruncate(session->output, 0) != 0 || ftruncate(session->tested, 0) != 0 ||
        pwrite(session->tested, config->str, config->len, 0) != (gssize)config->len ||
        write(session->orders, "", 1) != 1 ||
        read(session->statuses, &status, sizeof status) != sizeof status)
        _exit(1);
    if (status == 0)
        return TEST_ACCEPTED;
    char output[OUTPUT_LIMIT] = "";
    if (pread(session->output, output, sizeof output - 1, 0) < 0)
        _exit(1);
    read_complaint(session, output, message, line);
    return config_test_crashed(status, output) ? TEST_CRASHED : TEST_REJECTED;
}

static char *main_config(const Target *target, const char *folder)
{
    const GPtrArray *loaded = target_config(target, NULL)->text->loaded;
    GString *text = g_string_new(NULL);
    for (guint index = 0; index < loaded->len; index++) {
        g_autofree char *line =
            directive_text("load_module", ((const Program *)loaded->pdata[index])->path);
        g_string_append(text, line);
    }
    g_string_append_printf(
        text, "pid tested.pid; error_log stderr; include \"%s/" AGENT_TESTED_FILE "\";", folder);
    return g_string_free(text, false);
}

static char *http_settings(const Target *target)
{
    GString *text = g_string_new("access_log off;");
    for (const char *const *name = temp_paths; *name; name++)
        if (program_has(target->machine->nginx, *name))
            g_string_append_printf(text, " %s out/%s;", *name, *name);
    return g_string_free(text, false);
}

static int create(const char *folder, const char *name, int flags)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0644);
}

static bool start_nginx(TestSession *session, const Stage *stage, const char *folder)
{
    g_auto(GStrv) arguments = stage_arguments(stage);
    g_auto(GStrv) environment = environment_for_query(stage_environment(stage));
    g_autofree char *path = g_build_filename(folder, "tester.conf", NULL);
    g_autofree char *config = main_config(session->target, folder);
    const char *command[LOG_ARGUMENT + 3] = {NULL};
    gsize count = 0;
    for (; arguments[count]; count++)
        command[count] = count == CONFIG_ARGUMENT ? path
                         : count == LOG_ARGUMENT  ? "stderr"
                                                  : arguments[count];
    command[count] = "-tq";
    session->tested = create(folder, AGENT_TESTED_FILE, 0);
    session->output = create(folder, "tester.log", O_APPEND);
    return session->tested >= 0 && session->output >= 0 &&
           g_file_set_contents(path, config, -1, NULL) &&
           g_spawn_async_with_pipes_and_fds(folder, command, (const char *const *)environment,
                                            G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, -1, -1,
                                            session->output, NULL, NULL, 0, NULL, &session->orders,
                                            &session->statuses, NULL, NULL);
}

/* Nothing is closed or stopped: the sandbox ends with this process. */
static int test_inside(const SandboxInside *inside, gpointer data)
{
    TestSession *session = data;
    g_autoptr(Stage) stage = stage_open(session->target, inside, NULL);
    if (!stage || !start_nginx(session, stage, inside->folder))
        return 1;
    (void)signal(SIGPIPE, SIG_IGN);
    session->samples = g_strconcat(inside->folder, "/" PRIVATE_SAMPLES, NULL);
    session->tester = (ConfigTester){test, http_settings(session->target)};
    session->complaint = g_regex_new("\\[(?:emerg|alert|crit|error)\\] (?:\\d+#\\d+: )?(.*?)"
                                     "(?: in \\S+/" AGENT_TESTED_FILE ":(\\d+))?$",
                                     G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    session->work(&session->tester, session->data);
    return 0;
}

bool tester_run(Target *target, TesterWork work, gpointer data, GError **error)
{
    if (target->machine->on_host)
        return fail(error, ERROR_INPUT, "that needs the sandbox, since they may write anywhere");
    samples_provide(target->machine);
    TestSession session = {.target = target, .work = work, .data = data};
    g_autoptr(Sandbox) sandbox = sandbox_open(target->plan, error);
    int status = 0;
    if (!sandbox || !sandbox_run(sandbox, test_inside, &session, SESSION_LIMIT_MS, &status, error))
        return false;
    return status == 0 || fail(error, ERROR_SYSTEM, "`nginx -t` ended before its tests were done");
}
