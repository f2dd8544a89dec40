/* Which files a `file` step can change, and the names by which it knows them. */
#include "prober/session/parts.h"

#include "prober/net/certificates.h"
#include "prober/sandbox/view.h"
#include "prober/server/procfs.h"
#include "prober/target/outputs.h"
#include "prober/target/plans.h"

#include <string.h>
#include <sys/stat.h>

enum { OFFERED_SIZE_LIMIT = 8 << 20, OFFERED_LOGS = 2 };

/* The path that nginx is given in place of the directive's first argument, or NULL. */
static char *substitute(const Session *session, const ConfigText *text, const Directive *directive)
{
    const Edit *edit = g_hash_table_lookup(text->edits->places, directive);
    const char *value =
        edit && edit->arguments && directive->count > 0 ? edit->arguments->pdata[0] : NULL;
    if (value && g_str_has_prefix(value, PRIVATE "/"))
        return g_strconcat(session->inside->folder, value + strlen(PRIVATE), NULL);
    return value && *value == '/' ? g_strdup(value) : NULL;
}

/* A step names a file as the config does, also where nginx reads a stand-in for it. */
char *file_path(const Session *session, const char *name)
{
    const ConfigText *text = target_config(session->target, NULL)->text;
    for (guint index = 0; index < text->tree->directives->len; index++) {
        const Directive *directive = text->tree->directives->pdata[index];
        char *path = directive->count > 0 && g_str_equal(directive->arguments[0], name)
                         ? substitute(session, text, directive)
                         : NULL;
        if (path)
            return path;
    }
    g_autofree char *folder = g_path_get_dirname(session->target->machine->conf);
    return g_build_filename(*name == '/' ? "/" : folder, name, NULL);
}

static char *name_of(const Session *session, const char *path)
{
    const ConfigText *text = target_config(session->target, NULL)->text;
    g_autofree char *folder = g_path_get_dirname(session->target->machine->conf);
    const gsize length = strlen(folder);
    const char *name =
        g_str_has_prefix(path, folder) && path[length] == '/' ? path + length + 1 : path;
    for (guint index = 0; index < text->tree->directives->len; index++) {
        const Directive *directive = text->tree->directives->pdata[index];
        g_autofree char *given = substitute(session, text, directive);
        if (g_strcmp0(given, path) == 0) {
            name = directive->arguments[0];
            break;
        }
    }
    /* Two directives may name one file, and get different stand-ins. */
    g_autofree char *meant = file_path(session, name);
    return g_strdup(g_str_equal(meant, path) ? name : path);
}

/* Libraries read these for themselves, and `edit` is the step for the config's own files. */
static bool is_left_alone(const Session *session, const char *path)
{
    static const char pattern[] = "^/(proc|sys|dev|(usr/(local/)?)?lib[^/]*|"
                                  "usr/(local/)?share/(lua|perl|zoneinfo|locale)[^/]*)/|"
                                  "^/etc/[^/]*$|\\.cnf$";
    const GPtrArray *files = target_config(session->target, NULL)->text->tree->files;
    g_autofree char *hook = g_build_filename(session->inside->folder, HOOK_FILE, NULL);
    g_autofree char *tail = g_build_filename(session->inside->folder, TAIL_FILE, NULL);
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    for (guint index = 0; index < files->len; index++) {
        g_autofree char *conf =
            g_canonicalize_filename(((const ConfigFile *)files->pdata[index])->path, NULL);
        if (g_str_equal(plain, conf))
            return true;
    }
    return g_str_equal(path, hook) || g_str_equal(path, tail) ||
           g_regex_match_simple(pattern, plain, G_REGEX_RAW, 0);
}

/* Of two files with one certificate, there is no telling which one a client was shown. */
static bool has_twin_certificate(const GArray *fingerprints, guint index)
{
    const guint64 own = g_array_index(fingerprints, guint64, index);
    for (guint other = 0; own && other < fingerprints->len; other++) {
        if (other != index && g_array_index(fingerprints, guint64, other) == own)
            return true;
    }
    return false;
}

static bool is_from_this_run(const Session *session, const struct stat *status)
{
    const gint64 booted_at =
        g_get_real_time() - (g_get_monotonic_time() - session->server->started_at);
    return status->st_mtim.tv_sec * G_USEC_PER_SEC + status->st_mtim.tv_nsec / 1000 >= booted_at;
}

/* The fuzzer keeps its own files at the top of the private folder. */
static bool is_own_file(const Session *session, const char *path, struct stat *status)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return session->inside->isolated && !g_str_equal(folder, session->inside->folder) &&
           lstat(path, status) == 0 && S_ISREG(status->st_mode) &&
           sandbox_path_is_private(session->inside, path);
}

static GPtrArray *open_logs(const Session *session)
{
    GPtrArray *logs = g_ptr_array_new_with_free_func(g_free);
    const Member *master = server_master(session->server, session->after->master.lineage);
    g_autoptr(GArray) descriptors = master ? procfs_list_descriptors(master->descriptors) : NULL;
    for (guint index = 0; descriptors && index < descriptors->len; index++) {
        const OpenDescriptor *entry = &g_array_index(descriptors, OpenDescriptor, index);
        if (master_reopens(master, entry->number) &&
            is_own_file(session, entry->target, &(struct stat){0}))
            g_ptr_array_add(logs, g_strdup(entry->target));
    }
    return logs;
}

/* Those that nginx has made, and read again. */
static GPtrArray *made_files(const Session *session)
{
    const AgentReadFiles *listed = &session->server->board->files;
    GPtrArray *made = g_ptr_array_new_with_free_func(g_free);
    for (guint index = 0; index < MIN(listed->opened_count, AGENT_OPENED_FILES); index++) {
        g_autofree char *path = g_strndup(listed->opened[index], AGENT_OPENED_PATH);
        struct stat status;
        if (is_own_file(session, path, &status) && is_from_this_run(session, &status) &&
            !is_left_alone(session, path))
            g_ptr_array_add(made, g_steal_pointer(&path));
    }
    return made;
}

/* A config may end a folder's name with slashes, which path_within() does not expect. */
static bool is_within(const char *path, const char *place)
{
    g_autofree char *inner = g_build_filename(place, ".", NULL);
    g_autofree char *folder = g_path_get_dirname(inner);
    return path_within(path, folder);
}

GPtrArray *own_files_named(const Session *session, const char *name, bool *is_log)
{
    g_autofree char *place = file_path(session, name);
    g_autoptr(GPtrArray) logs = open_logs(session);
    const bool log = g_ptr_array_find_with_equal_func(logs, place, g_str_equal, NULL);
    if (is_log)
        *is_log = log;
    GPtrArray *paths = log ? g_steal_pointer(&logs) : made_files(session);
    for (guint index = paths->len; index-- > 0;) {
        if (!is_within(paths->pdata[index], place))
            g_ptr_array_remove_index(paths, index);
    }
    return paths;
}

/* The innermost folder that the config names and that holds the file, or NULL. */
static char *folder_of(const Session *session, const char *path)
{
    const ConfigText *text = target_config(session->target, NULL)->text;
    char *best = NULL;
    for (guint index = 0; index < text->tree->directives->len; index++) {
        const Directive *directive = text->tree->directives->pdata[index];
        g_autofree char *place = substitute(session, text, directive);
        if (!place && directive->count > 0 && !directive->children)
            place =
                g_canonicalize_filename(directive->arguments[0], session->target->machine->prefix);
        if (place && is_within(path, place) && strlen(place) > (best ? strlen(best) : 1)) {
            g_free(best);
            best = g_steal_pointer(&place);
        }
    }
    return best;
}

/* Logs are all alike to nginx, so only the last few are offered: those of modules come late. */
static void add_own_files(const Session *session, GPtrArray *names)
{
    g_autoptr(GPtrArray) made = made_files(session);
    for (guint index = 0; index < made->len; index++) {
        g_autofree char *folder = folder_of(session, made->pdata[index]);
        g_autofree char *name = folder ? name_of(session, folder) : NULL;
        if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_autoptr(GPtrArray) logs = open_logs(session);
    g_autoptr(GPtrArray) error_logs = target_error_logs(session->target, session->inside->folder);
    for (guint index = logs->len, left = OFFERED_LOGS; index-- > 0 && left > 0;) {
        if (g_ptr_array_find_with_equal_func(error_logs, logs->pdata[index], g_str_equal, NULL))
            continue;
        g_ptr_array_add(names, name_of(session, logs->pdata[index]));
        left--;
    }
}

GPtrArray *session_read_files(const Session *session)
{
    const AgentReadFiles *listed = &session->server->board->files;
    g_autoptr(GArray) fingerprints = g_array_new(false, false, sizeof(guint64));
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint index = 0; index < MIN(listed->opened_count, AGENT_OPENED_FILES); index++) {
        g_autofree char *path = g_strndup(listed->opened[index], AGENT_OPENED_PATH);
        struct stat status;
        char *bytes = NULL;
        gsize size = 0;
        /* What nginx has made itself, such as a cache entry, is not there to copy at the next boot.
         */
        if (is_left_alone(session, path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_size > OFFERED_SIZE_LIMIT || is_from_this_run(session, &status) ||
            !g_file_get_contents(path, &bytes, &size, NULL))
            continue;
        g_autoptr(GBytes) content = g_bytes_new_take(bytes, size);
        const guint64 fingerprint = certificate_in(content);
        g_array_append_val(fingerprints, fingerprint);
        g_ptr_array_add(names, name_of(session, path));
    }
    for (guint index = names->len; index-- > 0;) {
        if (has_twin_certificate(fingerprints, index))
            g_ptr_array_remove_index(names, index);
    }
    add_own_files(session, names);
    return names;
}
