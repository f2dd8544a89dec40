/* Has nginx test each staged config, stands in for what it still misses, and explains a refusal. */
#include "model/config/template.h"
#include "prober/target/preparation.h"
#include "prober/target/program.h"
#include "prober/target/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUND_LIMIT = 24, TEST_LIMIT_MS = 300000, OUTPUT_LIMIT = 8192 };

typedef struct {
    const Target *target;
    const Config *config;
    const char *binary;
    char *output; /* shared with the sandbox */
} ConfigCheck;

#define CRASHED "`nginx -t` crashed: "

bool config_test_crashed(int status, const char *output)
{
    const int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGTRAP || strstr(output, "ERROR: AddressSanitizer: ");
}

/* The output goes to the file at `path`. A pipe would stay open for as long as any process that a
 * module has forked, and those end only with the sandbox. */
static bool run_to_end(GStrv command, GStrv environment, const char *path, int *status,
                       GError **error)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(error, "cannot make %s", path);
    GPid pid = 0;
    const bool spawned = g_spawn_async_with_fds(
        NULL, command, environment, G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
        NULL, &pid, -1, -1, file, error);
    close(file);
    if (spawned && TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) != pid)
        return fail_errno(error, "cannot wait for %s", command[0]);
    return spawned;
}

/* Fails with nginx's own words, in which each config has the name that the user knows it by. */
static bool fail_as_nginx_did(const ConfigCheck *check, const char *folder, int status,
                              const char *output, GError **error)
{
    if (config_test_crashed(status, output))
        return fail(error, ERROR_INPUT, CRASHED "%s",
                    WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "a sanitizer's report");
    const char *fatal = strstr(output, "[emerg] ");
    g_autoptr(GString) message = g_string_new(fatal ? fatal + strlen("[emerg] ") : output);
    if (WIFSIGNALED(status))
        g_string_append_printf(message, "it died of signal %d while reading the config",
                               WTERMSIG(status));
    /* Every config is staged at the path of the main one. */
    const char *main_path = check->target->machine->conf;
    g_autofree char *embedded = g_strconcat(folder, "/nginx.conf", NULL);
    if (strcmp(check->config->text->path, main_path) != 0)
        g_string_replace(message, check->target->embedded ? embedded : main_path,
                         check->config->text->path, 0);
    g_string_replace(message, embedded, "the embedded config", 0);
    g_autoptr(GRegex) summary =
        g_regex_new("\\n?\\w+: configuration file .* test failed\\s*$", G_REGEX_RAW, 0, NULL);
    g_autofree char *short_message =
        g_regex_replace_literal(summary, message->str, -1, 0, "", 0, NULL);
    return fail(error, ERROR_INPUT, "%s", g_strstrip(short_message));
}

static bool run_test(const ConfigCheck *check, const SandboxInside *inside, GError **error)
{
    const Staging staging = {.config = check->config, .probe = true};
    g_autoptr(Stage) stage = stage_open(check->target, inside, error);
    if (!stage || !stage_config(stage, &staging, error))
        return false;
    g_auto(GStrv) arguments = stage_arguments(stage);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, check->binary);
    g_strv_builder_addv(builder, (const char **)arguments + 1);
    g_strv_builder_add(builder, "-tq");
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_auto(GStrv) environment = environment_for_query(stage_environment(stage));
    g_autofree char *path = g_build_filename(inside->folder, "test-output", NULL);
    g_autofree char *output = NULL;
    int status = 0;
    return run_to_end(command, environment, path, &status, error) &&
           g_file_get_contents(path, &output, NULL, error) &&
           (status == 0 || fail_as_nginx_did(check, inside->folder, status, output, error));
}

static int test_inside(const SandboxInside *inside, gpointer data)
{
    const ConfigCheck *check = data;
    g_autoptr(GError) error = NULL;
    if (run_test(check, inside, &error))
        return 0;
    g_strlcpy(check->output, error->message, OUTPUT_LIMIT);
    return 1;
}

/* Leaves `complaint` NULL if nginx accepts the config. */
static bool test_config(ConfigCheck check, char **complaint, GError **error)
{
    Sandbox *lent = check.target->machine->sandbox;
    g_autoptr(Sandbox) own = lent ? NULL : sandbox_open(check.target->plan, error);
    Sandbox *sandbox = lent ? lent : own;
    if (!sandbox)
        return false;
    check.output =
        mmap(NULL, OUTPUT_LIMIT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (check.output == MAP_FAILED)
        return fail_errno(error, "cannot map memory");
    int status = 0;
    const bool ran = sandbox_run(sandbox, test_inside, &check, TEST_LIMIT_MS, &status, error);
    if (ran && status != 0)
        *complaint = g_strdup(*check.output ? check.output
                                            : "`nginx -t` failed without a word, or never ended");
    munmap(check.output, OUTPUT_LIMIT);
    return ran;
}

static char *capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Stands in for what the complaint names, if that has not been tried. */
static bool stand_in_for_missing(MachinePlan *machine, ConfigText *text, const char *complaint)
{
    g_autofree char *host =
        capture("host not found in [\\w ]*\"(?:\\w+://)?([a-z][\\w.-]*)", complaint);
    /* The first path, unless it only says where in the config the trouble is. */
    g_autofree char *path = capture("(?:[\"'(]|unix:|(?<! in) )(/[^\\s\"':)]+)", complaint);
    const bool unreachable =
        strstr(complaint, "No such file") || strstr(complaint, "Permission denied");
    if (machine->on_host || text->tree->problem)
        return false;
    if (host && first_time(machine, "tried", host)) {
        stand_in_host(machine, host);
        return true;
    }
    if (unreachable && strstr(complaint, "SSL:") && first_time(machine, "tried", text->path)) {
        machine->distrust_secrets = true;
        plan_secrets(machine, text);
        return true;
    }
    if (!path || strstr(complaint, "dlopen()") || !first_time(machine, "tried", path))
        return false;
    g_autofree char *folder = g_path_get_dirname(path);
    const bool refused = strstr(complaint, "Read-only") || strstr(complaint, "Permission denied") ||
                         strstr(path, "log");
    if (strstr(path, "log"))
        cover_log(machine, path);
    show_path(machine, folder, refused || !path_exists(path));
    note_stand_in(machine, "folder %s: supplied for %s", folder, path);
    return true;
}

static char *line_named_in(const ConfigTree *tree, const char *complaint)
{
    g_autofree char *path = capture(" in (/(?:(?! in /).)*):\\d+$", complaint);
    const ConfigFile *file = path ? g_hash_table_lookup(tree->by_path, path) : NULL;
    if (!file || g_bytes_get_size(file->content) == 0)
        return g_strdup("");
    g_autofree char *content =
        g_strndup(g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content));
    g_auto(GStrv) lines = g_strsplit(content, "\n", -1);
    const guint64 number = g_ascii_strtoull(strrchr(complaint, ':') + 1, NULL, 10);
    return g_strdup(number >= 1 && number <= g_strv_length(lines) ? lines[number - 1] : "");
}

static const char *advice(const ConfigTree *tree, const char *complaint)
{
    static const struct {
        const char *line;
        const char *complaint;
        const char *advice;
    } rows[] = {
        {"^[^#]*(\\$\\{[A-Z_]+|\\{\\{|\\{%|<%|__[A-Z_]+__|[%@][A-Z_]+[%@]|<[\\w -]+>|\\$[A-Z_]{3})",
         "", "; the line seems to hold a template's placeholder, which must be filled in first"},
        {"^\xef\xbb\xbf", "", "; the file starts with a byte-order mark, which nginx cannot read"},
        {"^\\s*include", "^open\\(\\)",
         "; add the included file, or show its folder with --bind SOURCE:PLACE"},
        {"", "^dlopen\\(\\)", "; install the module, or name it with --module"},
        {"", "is not binary compatible|version \\d+ instead of",
         "; build the module for this nginx, or choose another with --nginx"},
        {"", "requires ngx_", "; name an nginx that is built with it with --nginx"},
        {"", "^unknown directive",
         "; if it is spelled right, name its module with --module, or an nginx version that has it "
         "with --nginx"},
        {"", "^unknown \".*\" variable",
         "; define it, or name its module with --module, or fill it in if it is a placeholder"},
        {"", "^invalid parameter", "; if another nginx version has it, name that with --nginx"},
        {"", "No such file", "; show the file with --bind SOURCE:PLACE"},
    };
    g_autofree char *line = line_named_in(tree, complaint);
    for (gsize i = 0; i < G_N_ELEMENTS(rows); i++)
        if (g_regex_match_simple(rows[i].line, line, G_REGEX_RAW, 0) &&
            g_regex_match_simple(rows[i].complaint, complaint, G_REGEX_RAW, 0))
            return rows[i].advice;
    return "";
}

static char *duplicate_in(const char *complaint)
{
    return capture("^\"(\\w+)\" directive is duplicate", complaint);
}

/* nginx names only the second of two settings, and the first is often in an included file. */
static char *explain(const ConfigTree *tree, const char *complaint)
{
    g_autofree char *name = duplicate_in(complaint);
    const GPtrArray *settings = config_named(tree, name ? name : "");
    for (guint i = 0; i < settings->len; i++) {
        const Directive *second = settings->pdata[i];
        const Directive *first = block_find(second->parent, name);
        g_autofree char *place = g_strdup_printf("%s:%u", second->file->path, second->line);
        if (first != second && g_str_has_suffix(complaint, place))
            return g_strdup_printf("; it is already set in %s:%u", first->file->path, first->line);
    }
    g_autofree char *unset = template_unset(tree);
    return unset ? g_strconcat("; ", unset, NULL) : g_strdup(advice(tree, complaint));
}

static void plan_hosts(MachinePlan *machine)
{
    char *text = hosts_text(machine);
    g_autoptr(GBytes) content = g_bytes_new_take(text, strlen(text));
    if (!machine->target->embedded || g_hash_table_size(machine->hosts) > 1)
        sandbox_plan_add_file(machine->target->plan, "/etc/hosts", content, 0644);
}

bool check_config(MachinePlan *machine, const Config *config, const char *binary, GError **error)
{
    ConfigText *text = config->text;
    const char *problem = text->tree->problem;
    const bool upgraded = strcmp(binary, machine->target->binary.path) != 0;
    /* What was not read was not made harmless, so on the host nginx must not see it. */
    for (guint round = 1; !(problem && machine->on_host); round++) {
        text_render(machine, text);
        plan_shown_paths(machine);
        plan_hosts(machine);
        g_autofree char *complaint = NULL;
        if (!test_config((ConfigCheck){machine->target, config, binary, NULL}, &complaint, error))
            return false;
        if (!complaint)
            break;
        /* That is a finding, and no fault of the input. */
        if (g_str_has_prefix(complaint, CRASHED)) {
            g_strlcpy(machine->target->test_crash, complaint, sizeof machine->target->test_crash);
            break;
        }
        if (round < ROUND_LIMIT && stand_in_for_missing(machine, text, complaint))
            continue;
        g_autofree char *duplicate = duplicate_in(complaint);
        if (duplicate)
            directives_note_duplicate(machine, duplicate);
        g_autofree char *explanation = explain(text->tree, complaint);
        return fail(error, ERROR_INPUT, "%s rejects the config: %s%s", upgraded ? binary : "nginx",
                    complaint, explanation);
    }
    return !problem || fail(error, ERROR_INPUT, "%s", problem);
}
