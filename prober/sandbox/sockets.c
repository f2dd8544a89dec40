/* Finds the host's unix sockets that no overlay disarms: where writes go through, and on a file
 * system that cannot be a layer. */
#include "prober/sandbox/layout.h"

#include <dirent.h>

enum { MAX_ENTRIES = 50000 };

static void add_where_shown(const Layout *layout, const char *path)
{
    for (guint i = 0; i < layout->mounts->len; i++) {
        const Mount *mount = layout->mounts->pdata[i];
        /* A rule that names the socket itself asks for it. */
        if ((mount->kind == MOUNT_THROUGH || mount->kind == MOUNT_LAYER) &&
            path_within(path, mount->source)) {
            g_autofree char *place = path_moved(path, mount->source, mount->place);
            if (!g_str_equal(view_binding_at(layout->view, place)->place, place))
                g_hash_table_add(layout->sockets, g_steal_pointer(&place));
        }
    }
}

static void ask_kernel(const Layout *layout)
{
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/self/net/unix", &table, NULL, NULL))
        return;
    g_autoptr(View) host = view_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    char *rest = NULL;
    for (char *line = strtok_r(table, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *bound = strstr(line, " /");
        if (bound && g_hash_table_add(seen, bound)) {
            g_autofree char *path = view_resolve(host, bound + 1);
            add_where_shown(layout, path);
        }
    }
}

/* The kernel's list lacks sockets that were bound by a relative name, moved since, or made in
 * another network namespace. */
static void search_folders(const Layout *layout)
{
    GQueue folders = G_QUEUE_INIT;
    for (guint i = 0; i < layout->mounts->len; i++) {
        const Mount *mount = layout->mounts->pdata[i];
        if (mount->kind == MOUNT_THROUGH)
            g_queue_push_tail(&folders, g_strdup(mount->source));
    }
    for (guint seen = 0; folders.length > 0;) {
        g_autofree char *path = g_queue_pop_head(&folders);
        DIR *folder = seen < MAX_ENTRIES ? opendir(path) : NULL;
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder)); seen++) {
            g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
            if (entry->d_type == DT_SOCK)
                add_where_shown(layout, child);
            else if (entry->d_type == DT_DIR && !g_str_equal(entry->d_name, ".") &&
                     !g_str_equal(entry->d_name, ".."))
                g_queue_push_tail(&folders, g_steal_pointer(&child));
        }
        closedir(folder);
    }
}

void layout_find_sockets(Layout *layout)
{
    ask_kernel(layout);
    search_folders(layout);
}
