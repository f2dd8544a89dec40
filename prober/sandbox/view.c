/* Maps paths inside the sandbox to the host's, and does the arithmetic on paths. */
#include "prober/sandbox/view.h"

#include "model/sorting.h"

#include <dirent.h>
#include <errno.h>

static void binding_free(gpointer data)
{
    Binding *binding = data;
    g_free(binding->place);
    g_free(binding->source);
    g_free(binding);
}

View *view_new(void)
{
    View *view = g_ptr_array_new_with_free_func(binding_free);
    view_bind(view, "/", "/", false);
    return view;
}

View *view_copy(const View *view)
{
    View *copy = g_ptr_array_new_with_free_func(binding_free);
    for (guint i = 0; i < view->len; i++) {
        const Binding *binding = view->pdata[i];
        view_bind(copy, binding->place, binding->source, binding->through);
    }
    return copy;
}

void view_bind(View *view, const char *place, const char *source, bool through)
{
    Binding *binding = g_new(Binding, 1);
    *binding = (Binding){g_strdup(place), g_strdup(source), through};
    g_ptr_array_add(view, binding);
}

const Binding *view_binding_at(const View *view, const char *place)
{
    const Binding *best = view->pdata[0];
    for (guint i = 1; i < view->len; i++) {
        const Binding *binding = view->pdata[i];
        if (path_within(place, binding->place) && path_within(binding->place, best->place))
            best = binding;
    }
    return best;
}

char *view_source(const View *view, const char *place)
{
    const Binding *binding = view_binding_at(view, place);
    return binding->source ? path_moved(place, binding->place, binding->source) : NULL;
}

bool view_stat(const View *view, const char *place, struct stat *status)
{
    g_autofree char *source = view_source(view, place);
    errno = ENOENT;
    return source && lstat(source, status) == 0;
}

char *view_resolve(const View *view, const char *path)
{
    return view_trace(view, path, NULL);
}

char *view_trace(const View *view, const char *path, GPtrArray *turns)
{
    GQueue names = G_QUEUE_INIT;
    path_push_names(&names, path);
    char *place = g_strdup("/");
    for (guint links = 0; names.length > 0;) {
        g_autofree char *name = g_queue_pop_head(&names);
        g_autofree char *next = g_canonicalize_filename(name, place);
        g_autofree char *source = view_source(view, next);
        g_autofree char *target = source ? g_file_read_link(source, NULL) : NULL;
        if (turns && (target || g_str_equal(name, "..")))
            g_ptr_array_add(turns, g_strdup(place));
        if (target && links++ < MAX_LINKS) {
            path_push_names(&names, target);
            if (target[0] == '/')
                place[1] = '\0';
        } else {
            g_free(place);
            place = g_steal_pointer(&next);
        }
    }
    return place;
}

bool path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return length == 1 ||
           (strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0'));
}

char *path_moved(const char *path, const char *from, const char *to)
{
    return g_build_filename(to, path + strlen(from), NULL);
}

bool path_is_reserved(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/sys") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

void path_push_names(GQueue *names, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (guint i = g_strv_length(parts); i-- > 0;)
        if (parts[i][0] != '\0' && !g_str_equal(parts[i], "."))
            g_queue_push_head(names, g_strdup(parts[i]));
}

GPtrArray *folder_names(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(folder);
    g_ptr_array_sort(names, compare_strings);
    return names;
}
