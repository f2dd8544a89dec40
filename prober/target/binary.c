/* Finds the nginx binary and reads what `nginx -V` says. */
#include "model/error.h"
#include "prober/target/program.h"

#include <string.h>
#include <unistd.h>

enum { VERSION_LIMIT_SECONDS = 10 };

static char *find_binary(const char *path, GError **error)
{
    g_autofree char *found = path ? g_strdup(path) : g_find_program_in_path("nginx");
    const char *chosen = found ? found : "/usr/sbin/nginx";
    if (access(chosen, X_OK) == 0)
        return g_canonicalize_filename(chosen, NULL);
    if (found)
        fail(error, ERROR_INPUT, "cannot run %s: %s", chosen, g_strerror(errno));
    else
        fail(error, ERROR_INPUT,
             "nginx is neither on PATH nor at %s; install it, or name it with --nginx", chosen);
    return NULL;
}

/* conda's bin/nginx is a script that only adds the prefix and runs sbin/nginx. */
static Program *read_behind_wrapper(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    const gsize size = file ? g_mapped_file_get_length(file) : 0;
    if (size < 2 || memcmp(g_mapped_file_get_contents(file), "#!", 2) != 0)
        return program_read(path, error);
    g_autofree char *behind = g_canonicalize_filename("../../sbin/nginx", path);
    if (g_strstr_len(g_mapped_file_get_contents(file), (gssize)size, "${ROOT_PATH}/sbin/nginx"))
        return program_read(behind, error);
    fail(error, ERROR_INPUT, "%s is a wrapper script; name the binary that it runs with --nginx",
         path);
    return NULL;
}

static void limit_time(G_GNUC_UNUSED gpointer data)
{
    alarm(VERSION_LIMIT_SECONDS);
}

GStrv environment_for_query(GStrv environment)
{
    return g_environ_setenv(environment, "ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0",
                            true);
}

static bool ask_version(const char *path, Binary *binary, GError **error)
{
    const char *command[] = {path, "-V", NULL};
    g_auto(GStrv) environment = environment_for_query(g_get_environ());
    g_autofree char *output = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_sync(NULL, (char **)command, environment, G_SPAWN_STDOUT_TO_DEV_NULL, limit_time,
                      NULL, NULL, &output, NULL, &cause))
        return fail(error, ERROR_INPUT, "cannot run %s: %s", path, cause->message);
    g_autoptr(GRegex) pattern = g_regex_new("version: ([\\w-]+)/([\\d.]+)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, output, 0, &match))
        return fail(error, ERROR_INPUT, "%s -V names no version: %s", path, g_strstrip(output));
    const char *arguments = strstr(output, "configure arguments:");
    binary->path = g_strdup(path);
    binary->product = g_match_info_fetch(match, 1);
    binary->version = g_match_info_fetch(match, 2);
    binary->configure_arguments = g_strstrip(g_strdup(arguments ? strchr(arguments, ':') + 1 : ""));
    return true;
}

Program *binary_open(const char *path, Binary *binary, GError **error)
{
    g_autofree char *found = find_binary(path, error);
    g_autoptr(Program) program = found ? read_behind_wrapper(found, error) : NULL;
    if (!program)
        return NULL;
    if (!program_has(program, "worker_processes")) {
        fail(error, ERROR_INPUT, "%s is not nginx; name the binary itself with --nginx", found);
        return NULL;
    }
    if (!program->interpreter) {
        fail(error, ERROR_INPUT, "%s is linked statically, so nothing can be preloaded", found);
        return NULL;
    }
    if (strstr(program->interpreter, "musl")) {
        fail(
            error, ERROR_INPUT,
            "%s uses musl, as Alpine's does, and ngxfuzz's agent needs glibc; use the image of the "
            "same nginx that is based on Debian, with your config",
            found);
        return NULL;
    }
    binary->sanitized = program->sanitized;
    return ask_version(program->path, binary, error) ? g_steal_pointer(&program) : NULL;
}

void binary_clear(Binary *binary)
{
    g_free(binary->path);
    g_free(binary->product);
    g_free(binary->version);
    g_free(binary->configure_arguments);
}

char *binary_setting(const Binary *binary, const char *option, const char *fallback)
{
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(binary->configure_arguments, NULL, &words, NULL);
    for (char **word = words; word && *word; word++)
        if (g_str_has_prefix(*word, option))
            fallback = *word + strlen(option);
    return g_strdup(fallback);
}

bool binary_is_at_least(const Binary *binary, guint minor, guint patch)
{
    g_autofree char *wanted = g_strdup_printf("1.%u.%u", minor, patch);
    /* Angie numbers its own releases, which are taken for the nginx that 1.3 was based on. */
    if (strcmp(binary->product, "Angie") == 0)
        return minor <= (strverscmp(binary->version, "1.3") >= 0 ? 25 : 23);
    return strverscmp(binary->version, wanted) >= 0;
}
