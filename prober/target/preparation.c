/* Notes, paths and private files: what every part of preparation needs. */
#include "prober/target/preparation.h"

#include "model/sorting.h"

#include <string.h>
#include <unistd.h>

enum { MOUNT_LIMIT = 24 };

static void note(Preparation *preparation, GPtrArray *lines, char *line)
{
    if (g_hash_table_add(preparation->done, g_strconcat("said ", line, NULL)))
        g_ptr_array_add(lines, line);
    else
        g_free(line);
}

void note_stand_in(Preparation *preparation, const char *format, ...)
{
    /* The embedded config is written to lack things. */
    if (preparation->target->embedded)
        return;
    va_list arguments;
    va_start(arguments, format);
    note(preparation, preparation->target->stand_ins, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void note_warning(Preparation *preparation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(preparation, preparation->target->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

bool refuse(const Directive *directive, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *path = directive->file->path;
    return fail(error, ERROR_INPUT, "%s:%u: %s",
                path_is_below(path, PRIVATE) ? "the embedded config" : path, directive->line,
                message);
}

void private_file_free(PrivateFile *file)
{
    g_free(file->name);
    g_bytes_unref(file->content);
    g_free(file);
}

void supply_file(Preparation *preparation, const char *name, GBytes *content, const char *link)
{
    PrivateFile *file = g_new(PrivateFile, 1);
    *file = (PrivateFile){g_strdup(name), content, link};
    if (!g_hash_table_add(preparation->done, g_strconcat("file ", name, NULL))) {
        private_file_free(file);
        return;
    }
    g_autofree char *parent = g_path_get_dirname(name);
    if (strchr(name, '/'))
        supply_file(preparation, parent, NULL, NULL);
    g_ptr_array_add(preparation->supplies->files, file);
}

bool path_is_below(const char *path, const char *folder)
{
    const gsize length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

bool path_is_in_run(const char *path)
{
    return path_is_below(path, "/run") || path_is_below(path, "/var/run");
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *path_from_prefix(const Preparation *preparation, const char *path)
{
    return g_canonicalize_filename(path, preparation->supplies->prefix);
}

/* As in the sandbox, the deepest --bind decides, and the later of two equals. */
char *path_on_host(const Preparation *preparation, const char *path)
{
    char *found = g_strdup(path);
    gsize deepest = 0;
    for (char **rule = preparation->target->options->rules.binds; rule && *rule; rule++) {
        const char *written = sandbox_bind_place(*rule);
        g_autofree char *place = written ? g_canonicalize_filename(written, NULL) : NULL;
        if (!place || !path_is_below(path, place) || strlen(place) < deepest)
            continue;
        deepest = strlen(place);
        g_free(found);
        found = g_strdup_printf("%.*s%s", (int)(written - *rule) - 1, *rule, path + deepest);
    }
    return found;
}

void show_path(Preparation *preparation, const char *path, bool writable)
{
    /* Any user can reach these already, and each mount costs every sequence time. */
    static const char *const open_folders[] = {"/usr", "/lib", "/lib64", "/etc", "/dev", NULL};
    for (const char *const *folder = open_folders; *folder && !writable; folder++)
        if (path_is_below(path, *folder))
            return;
    if (!path_is_below(path, PRIVATE) && strchr(path + 1, '/') != NULL)
        g_ptr_array_add(writable ? preparation->writable : preparation->shown, g_strdup(path));
    else if (writable && path[1] && !path_is_below(path, PRIVATE) && !path_is_below(path, "/run"))
        g_ptr_array_add(preparation->writable, g_strdup(path));
}

/* Drops each path that is below another, and goes up to parents while there are too many. */
static void reduce(GPtrArray *paths)
{
    for (bool moved = true; moved;) {
        g_ptr_array_sort(paths, compare_strings);
        gsize count = 0;
        g_autofree char **all = (char **)g_ptr_array_steal(paths, &count);
        for (gsize i = 0; i < count; i++) {
            if (paths->len > 0 && path_is_below(all[i], paths->pdata[paths->len - 1]))
                g_free(all[i]);
            else
                g_ptr_array_add(paths, all[i]);
        }
        moved = false;
        for (guint i = 0; paths->len > MOUNT_LIMIT && i < paths->len; i++) {
            char *path = paths->pdata[i];
            if (strrchr(path, '/') != strchr(path + 1, '/') && strrchr(path, '/') != path) {
                *strrchr(path, '/') = '\0';
                moved = true;
            }
        }
    }
}

void plan_shown_paths(Preparation *preparation)
{
    SandboxPlan *plan = preparation->target->plan;
    reduce(preparation->writable);
    reduce(preparation->shown);
    for (guint i = 0; i < preparation->shown->len; i++) {
        const char *path = preparation->shown->pdata[i];
        bool covered = false;
        for (guint other = 0; other < preparation->writable->len; other++)
            covered |= path_is_below(path, preparation->writable->pdata[other]);
        if (!covered && path_exists(path))
            sandbox_plan_add_bind(plan, path, path);
    }
    for (guint i = 0; i < preparation->writable->len; i++)
        sandbox_plan_add_writable(plan, preparation->writable->pdata[i]);
    g_ptr_array_set_size(preparation->shown, 0);
    g_ptr_array_set_size(preparation->writable, 0);
}
