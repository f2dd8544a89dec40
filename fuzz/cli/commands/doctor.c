/* ngxfuzz doctor: tries each thing that fuzzing needs, by its effect where a server can be had. */
#include "fuzz/cli/commands.h"

#include "fuzz/exec/runner.h"
#include "fuzz/report/checkup.h"
#include "fuzz/report/terminal.h"
#include "model/error.h"
#include "prober/host/locales.h"
#include "prober/host/strace.h"
#include "prober/host/symbol_quality.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* Padding and start-up code have no name even in a binary that is not stripped. */
enum { NAMED_ENOUGH_PERCENT = 75 };

typedef struct {
    const Options *options;
    GArray *checks;
    /* The target's; if its config is refused, the binary's alone; or NULL. */
    PreparedTarget *prepared;
    Runner *runner; /* NULL unless that boots */
} Doctor;

G_GNUC_PRINTF(5, 6)
static void report(Doctor *doctor, const char *name, Health health, const char *remedy,
                   const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const Check check = {name, health, g_strdup_vprintf(format, values), g_strdup(remedy)};
    va_end(values);
    g_array_append_val(doctor->checks, check);
}

static void report_lines(Doctor *doctor, const char *name, Health health, const GPtrArray *lines)
{
    for (guint index = 0; index < lines->len; index++)
        report(doctor, name, health, NULL, "%s", (const char *)lines->pdata[index]);
}

/* What the target's own bugs do to the steps is for `run` to say. */
static const RunResult *try_steps(Doctor *doctor, const char *steps)
{
    g_autoptr(Sequence) sequence = sequence_parse_lenient(steps, strlen(steps));
    const RunOptions run_options = {.work = play, .sequence = sequence};
    return &runner_run(doctor->runner, RUN_MAIN, &run_options)->result;
}

static void check_namespaces(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    if (sandbox_available(&error))
        report(doctor, "namespaces", HEALTH_OK, NULL, "a sandbox starts and ends");
    else
        report(doctor, "namespaces", HEALTH_LIMITED, error->message,
               "there is no sandbox: the embedded config runs on the host, and any other needs "
               "--no-sandbox");
}

/* The same binary on the embedded config, to tell its faults from those of a config. */
static PreparedTarget *prepare_binary_alone(const Options *options)
{
    g_autoptr(TargetOptions) plain = target_options_new();
    plain->nginx = g_strdup(options->target->nginx);
    plain->root = g_strdup(options->target->root);
    plain->rules.on_host = options->target->rules.on_host;
    return prepared_target_new(plain, options->kinds, NULL);
}

static void check_nginx(Doctor *doctor)
{
    const Options *options = doctor->options;
    g_autoptr(GError) error = NULL;
    doctor->prepared = prepared_target_new(options->target, options->kinds, &error);
    if (!doctor->prepared)
        doctor->prepared = prepare_binary_alone(options);
    if (!doctor->prepared) {
        report(doctor, "nginx", HEALTH_FAILED,
               options->target->root
                   ? "give --root an unpacked image whose nginx starts"
                   : "install nginx (apt install nginx), or name a working binary with --nginx",
               "%s", error->message);
        report(doctor, "config", HEALTH_UNTRIED, NULL, "it needs nginx");
        return;
    }

    const Target *target = doctor->prepared->target;
    report(doctor, "nginx", HEALTH_OK, NULL, "%s %s at %s%s", target->binary.product,
           target->binary.version, target->binary.path,
           target->binary.sanitized ? ", with AddressSanitizer" : "");
    if (error) {
        report(doctor, "config", HEALTH_FAILED,
               "mend what the message names; the checks below use the embedded config", "%s",
               error->message);
        return;
    }
    report(doctor, "config", HEALTH_OK, NULL, "%s loads; routes: %u, upstreams: %u, stand-ins: %u",
           target->embedded ? "the embedded config" : options->target->conf,
           target->surface->routes->len, target->upstreams->len, target->stand_ins->len);
    report_lines(doctor, "config", HEALTH_LIMITED, target->warnings);
    if (options->verbose)
        report_lines(doctor, "stand-in", HEALTH_OK, target->stand_ins);
}

static void check_agent(Doctor *doctor)
{
    if (!doctor->prepared) {
        report(doctor, "agent", HEALTH_UNTRIED, NULL, "it needs nginx");
        return;
    }
    g_autoptr(GError) error = NULL;
    if (prepared_target_calibrate(doctor->prepared, &error))
        doctor->runner = runner_new(doctor->prepared, &error);
    const Calibration *calibration = doctor->prepared->calibration;
    if (!doctor->runner)
        report(doctor, "agent", HEALTH_FAILED,
               "use an nginx that is linked dynamically and starts on this config by itself", "%s",
               error->message);
    else if (!calibration->understood)
        report(doctor, "agent", HEALTH_LIMITED,
               "use a build whose ngx_cycle_t is laid out as in stock nginx",
               "nginx boots, but its structures are not recognized, so C3, C4, C5 and slab cannot "
               "judge");
    else if (!calibration->heap_counted && !doctor->prepared->target->binary.sanitized)
        report(doctor, "agent", HEALTH_LIMITED, "link nginx with the C library's malloc()",
               "nginx has an allocator of its own, so only large leaks show");
    else
        report(doctor, "agent", HEALTH_OK, NULL, "nginx boots, and the agent reads its cycle%s",
               calibration->heap_counted ? " and counts its heap" : "");
}

/* Returns 0, or why a child may not be traced. */
static int try_ptrace(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 ? 0 : errno);
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static void check_tracing(Doctor *doctor)
{
    const int refusal = try_ptrace();
    if (refusal == 0)
        report(doctor, "ptrace", HEALTH_OK, NULL, "a child can be traced");
    else
        report(doctor, "ptrace", HEALTH_LIMITED,
               "set kernel.yama.ptrace_scope to 1 or less, give a container --cap-add SYS_PTRACE, "
               "and run ngxfuzz under no other tracer",
               "a child cannot be traced (%s), so crash points and `trace` steps cannot run",
               g_strerror(refusal));

    g_autoptr(GError) error = NULL;
    if (strace_available(&error))
        report(doctor, "strace", HEALTH_OK, NULL, "it attaches to a running process");
    else
        report(doctor, "strace", HEALTH_LIMITED, error->message,
               "the syscalls oracle cannot judge");
}

static void check_faketime(Doctor *doctor)
{
    static const char name[] = "libfaketime";
    glob_t found = {0};
    const bool can_ask = doctor->runner && !doctor->prepared->unavailable[ORACLE_O1];
    const RunResult *result = can_ask ? try_steps(doctor, "clock +86400\n") : NULL;
    if (result && result->tallies[ORACLE_O1].passed == 0)
        report(doctor, name, HEALTH_LIMITED, "fuzz with --without clock",
               "a clock step does not show in nginx's Date header, so O1 to O4 cannot pass%s%s",
               result->error[0] ? ": " : "", result->error);
    else if (glob("/usr/{lib/*,lib*,local/lib}/faketime/libfaketime.so.1", GLOB_BRACE, NULL,
                  &found) != 0)
        report(doctor, name, HEALTH_LIMITED, "install it: apt install libfaketime",
               "it is missing, so no finding with a clock step can be checked on plain nginx");
    else
        report(doctor, name, HEALTH_OK, NULL, "%s%s", found.gl_pathv[0],
               result ? "; a clock step shows in nginx's Date header" : "");
    globfree(&found);
}

static void check_locale(Doctor *doctor, const char *locale)
{
    g_autoptr(GError) error = NULL;
    if (!locales_provide(locale, &error)) {
        report(doctor, "locales", HEALTH_LIMITED, error->message, "no step can switch to %s",
               locale);
        return;
    }
    g_autofree char *steps = g_strdup_printf("locale C\nlocale %s\n", locale);
    const RunResult *result = doctor->runner ? try_steps(doctor, steps) : NULL;
    if (result && result->error[0])
        report(doctor, "locales", HEALTH_LIMITED,
               "use an nginx that is linked with this machine's C library, or --without locale",
               "%s", result->error);
    else
        report(doctor, "locales", HEALTH_OK, NULL, "%s %s", locale,
               result ? "takes effect inside nginx" : "is built");
}

static void check_object(Doctor *doctor, const char *path)
{
    static const char remedy[] = "build it with -g and do not strip it, or install its debug "
                                 "package (on Debian, the package's name with -dbgsym)";
    SymbolQuality quality;
    if (!object_symbol_quality(path, &quality))
        report(doctor, "symbols", HEALTH_UNTRIED, NULL, "%s cannot be read from the host", path);
    else if (quality.has_lines)
        report(doctor, "symbols", HEALTH_OK, NULL, "%s has function names and lines", path);
    else if (quality.named_percent >= NAMED_ENOUGH_PERCENT)
        report(doctor, "symbols", HEALTH_LIMITED, remedy, "%s has function names but no lines",
               path);
    else
        report(doctor, "symbols", HEALTH_LIMITED, remedy,
               "%s names about %u%% of its code; a fault elsewhere in it is shown as an offset",
               path, quality.named_percent);
}

static void check_symbols(Doctor *doctor)
{
    if (!doctor->prepared) {
        report(doctor, "symbols", HEALTH_UNTRIED, NULL, "it needs nginx");
        return;
    }
    const Target *target = doctor->prepared->target;
    check_object(doctor, target->binary.path);
    for (guint index = 0; index < target->modules->len; index++)
        check_object(doctor, target->modules->pdata[index]);
}

ExitStatus command_doctor(const Options *options, GError **error)
{
    g_autoptr(GArray) checks = checks_new();
    Doctor doctor = {.options = options, .checks = checks};
    check_nginx(&doctor);
    check_agent(&doctor);
    check_namespaces(&doctor);
    check_tracing(&doctor);
    check_faketime(&doctor);
    check_locale(&doctor, "tr_TR.UTF-8");
    check_locale(&doctor, "de_DE.UTF-8");
    check_symbols(&doctor);
    g_clear_pointer(&doctor.runner, runner_free);
    g_clear_pointer(&doctor.prepared, prepared_target_free);

    g_autofree char *text = checks_print(checks, options->format);
    if (!terminal_print(text, error))
        return EXIT_USAGE;
    const Check *failure = checks_first_failure(checks);
    if (failure)
        fail(error, ERROR_INPUT, "this target cannot be fuzzed: %s", failure->found);
    return failure ? EXIT_USAGE : EXIT_CLEAN;
}
