/* Chooses the mounts that show a view.
 *
 * Host folders are shown through overlays, not binds: an overlay gives a socket or a FIFO an inode
 * of its own, so that it leads nowhere. An overlay stops at mount points, so each mount of the host
 * needs its own, and in a user namespace a folder with mounts below it cannot be a layer at all.
 * Such a folder is rebuilt in the skeleton, name by name. */
#include "prober/sandbox/layout.h"

#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    Layout *layout;
    GHashTable *host_mounts; /* from mount point to whether it is worth showing */
    GHashTable *chosen;      /* from place to Mount */
} Chooser;

static void show(Chooser *chooser, const char *place);

static void mount_free(gpointer data)
{
    Mount *mount = data;
    g_free(mount->place);
    g_free(mount->source);
    g_free(mount);
}

/* Leaves out the kernel's interfaces, what would mount or hang at a touch, and the many mounts of
 * container engines. */
static bool is_worth_showing(const struct mntent *entry)
{
    static const char *const types[] = {"proc",       "sysfs",      "devtmpfs", "devpts",
                                        "cgroup",     "cgroup2",    "nsfs",     "autofs",
                                        "rpc_pipefs", "fuse.lxcfs", NULL};
    static const char *const engines[] = {"/var/lib/docker/", "/var/lib/containers/",
                                          "/var/lib/kubelet/"};
    for (gsize i = 0; i < G_N_ELEMENTS(engines); i++)
        if (g_str_has_prefix(entry->mnt_dir, engines[i]))
            return false;
    return !g_strv_contains(types, entry->mnt_type);
}

static GHashTable *read_host_mounts(void)
{
    GHashTable *mounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return mounts;
    for (const struct mntent *entry; (entry = getmntent(table));)
        g_hash_table_replace(mounts, g_strdup(entry->mnt_dir),
                             GINT_TO_POINTER(is_worth_showing(entry)));
    endmntent(table);
    return mounts;
}

/* The members of a set of paths that are `folder` or below it. They still belong to the set. */
static GPtrArray *members_within(GHashTable *set, const char *folder)
{
    GPtrArray *found = g_ptr_array_new();
    GHashTableIter members;
    g_hash_table_iter_init(&members, set);
    for (gpointer path; g_hash_table_iter_next(&members, &path, NULL);)
        if (path_within(path, folder))
            g_ptr_array_add(found, path);
    return found;
}

/* What a table keyed by paths has for `path` or for the nearest folder above it. */
static gpointer nearest(GHashTable *table, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        gpointer found = g_hash_table_lookup(table, folder);
        if (found)
            return found;
    }
    return g_hash_table_lookup(table, "/");
}

static void choose(Chooser *chooser, MountKind kind, const char *place, mode_t type)
{
    Mount *mount = g_new(Mount, 1);
    *mount = (Mount){kind, g_strdup(place), view_source(chooser->layout->view, place), false};
    g_hash_table_replace(chooser->chosen, mount->place, mount);
    skeleton_add(chooser->layout->skeleton, chooser->layout->view, place, type);
}

static bool is_left_out(const Chooser *chooser, const char *source)
{
    gpointer worth = NULL;
    return g_hash_table_lookup_extended(chooser->host_mounts, source, NULL, &worth) && !worth;
}

static void show_each_name(Chooser *chooser, const char *place, const char *source)
{
    g_autoptr(GPtrArray) names = folder_names(source);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(place, names->pdata[i], NULL);
        if (!g_str_equal(view_binding_at(chooser->layout->view, child)->place, child))
            show(chooser, child);
    }
}

static void show_mounts_below(Chooser *chooser, const char *place, const char *source,
                              const GPtrArray *points)
{
    const View *view = chooser->layout->view;
    for (guint i = 0; i < points->len; i++) {
        g_autofree char *below = path_moved(points->pdata[i], source, place);
        if (g_hash_table_lookup(chooser->host_mounts, points->pdata[i]) &&
            view_binding_at(view, below) == view_binding_at(view, place) &&
            !g_hash_table_contains(chooser->chosen, below))
            show(chooser, below);
    }
}

static void show_folder(Chooser *chooser, const char *place, const char *source)
{
    g_autoptr(GPtrArray) points = members_within(chooser->host_mounts, source);
    bool has_mounts = points->len > (guint)g_hash_table_contains(chooser->host_mounts, source);
    bool is_root = g_str_equal(source, "/");
    if (view_binding_at(chooser->layout->view, place)->through && !is_root) {
        choose(chooser, MOUNT_THROUGH, place, S_IFDIR);
    } else if (access(source, X_OK) != 0) {
        choose(chooser, MOUNT_SKELETON, place, S_IFDIR);
    } else if (is_root || (has_mounts && !chooser->layout->identity.privileged)) {
        choose(chooser, MOUNT_SKELETON, place, S_IFDIR);
        show_each_name(chooser, place, source);
    } else {
        choose(chooser, MOUNT_LAYER, place, S_IFDIR);
        show_mounts_below(chooser, place, source, points);
    }
}

static void show(Chooser *chooser, const char *place)
{
    Layout *layout = chooser->layout;
    const Binding *binding = view_binding_at(layout->view, place);
    bool asked_for = g_str_equal(binding->place, place);
    g_autofree char *source = view_source(layout->view, place);
    const SkeletonEntry *entry = g_tree_lookup(layout->skeleton, place);
    struct stat status;
    if (!source || (!asked_for && is_left_out(chooser, source))) {
        choose(chooser, g_str_equal(place, "/sys") ? MOUNT_SYSFS : MOUNT_SKELETON, place, S_IFDIR);
        return;
    }
    if (lstat(source, &status) != 0)
        return;
    /* What the plan has put in the skeleton wins, but a folder there merges with the host's. */
    if (entry && (entry->content || (!S_ISDIR(status.st_mode) && !asked_for)))
        return;
    if (S_ISDIR(status.st_mode))
        show_folder(chooser, place, source);
    else if (S_ISLNK(status.st_mode))
        skeleton_add(layout->skeleton, layout->view, place, S_IFLNK)->target =
            g_file_read_link(source, NULL);
    else if (S_ISREG(status.st_mode) || asked_for)
        choose(chooser, binding->through ? MOUNT_THROUGH : MOUNT_FILE, place, S_IFREG);
}

/* Shortens `folder` until `path` is within it. */
static void widen(char *folder, const char *path)
{
    while (!path_within(path, folder)) {
        char *slash = strrchr(folder, '/');
        slash[slash == folder] = '\0';
    }
}

/* An overlay is the dearest mount, so a layer gets one, over all its writable folders. */
static void choose_overlay(Chooser *chooser, const Mount *layer)
{
    const Layout *layout = chooser->layout;
    g_autofree char *top = nearest(layout->deep, layer->place) ? g_strdup(layer->place) : NULL;
    g_autoptr(GPtrArray) places = members_within(layout->writable, layer->place);
    for (guint i = 0; i < places->len; i++) {
        const char *place = places->pdata[i];
        struct stat status;
        if (nearest(chooser->chosen, place) != layer || !view_stat(layout->view, place, &status) ||
            !S_ISDIR(status.st_mode))
            continue;
        if (top)
            widen(top, place);
        else
            top = g_strdup(place);
    }
    if (top)
        choose(chooser, MOUNT_OVERLAY, top, S_IFDIR);
}

static bool takes_private_writes(const Mount *mount)
{
    return mount->kind == MOUNT_COPY || mount->kind == MOUNT_OVERLAY;
}

static void choose_writable(Chooser *chooser)
{
    const Layout *layout = chooser->layout;
    g_autoptr(GList) mounts = g_hash_table_get_values(chooser->chosen);
    for (const GList *each = mounts; each; each = each->next) {
        const Mount *mount = each->data;
        if (mount->kind == MOUNT_LAYER)
            choose_overlay(chooser, mount);
    }
    g_autoptr(GList) places =
        g_list_sort(g_hash_table_get_keys(layout->writable), (GCompareFunc)strcmp);
    for (const GList *each = places; each; each = each->next) {
        const SkeletonEntry *entry = g_tree_lookup(layout->skeleton, each->data);
        if (!takes_private_writes(nearest(chooser->chosen, each->data)))
            choose(chooser, MOUNT_COPY, each->data, entry->mode & S_IFMT);
    }
}

/* Puts the mounts in order, without those that would show only what their parent shows. */
static void list_mounts(const Chooser *chooser)
{
    g_autoptr(GList) places =
        g_list_sort(g_hash_table_get_keys(chooser->chosen), (GCompareFunc)strcmp);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (const GList *each = places; each; each = each->next) {
        Mount *mount = g_hash_table_lookup(chooser->chosen, each->data);
        const Mount *parent = nearest(listed, mount->place);
        if (parent && mount->kind == MOUNT_SKELETON &&
            (parent->kind == MOUNT_SKELETON || parent->kind == MOUNT_COPY))
            continue;
        if (parent && mount->kind == MOUNT_COPY && parent->kind == MOUNT_COPY)
            continue;
        mount->fresh = takes_private_writes(mount) || (parent && parent->fresh);
        g_hash_table_steal(chooser->chosen, mount->place);
        g_hash_table_insert(listed, mount->place, mount);
        g_ptr_array_add(chooser->layout->mounts, mount);
    }
}

Layout *layout_new(const SandboxPlan *plan)
{
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){.view = view_copy(plan->view),
                       .skeleton = skeleton_new(),
                       .identity = privileges_identify(),
                       .writable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .deep = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .mounts = g_ptr_array_new_with_free_func(mount_free),
                       .sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    layout_apply_plan(layout, plan);

    g_autoptr(GHashTable) host_mounts = read_host_mounts();
    g_autoptr(GHashTable) chosen = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, mount_free);
    Chooser chooser = {layout, host_mounts, chosen};
    for (guint i = 0; i < layout->view->len; i++) {
        const Binding *binding = layout->view->pdata[i];
        if (view_binding_at(layout->view, binding->place) == binding)
            show(&chooser, binding->place);
    }
    choose_writable(&chooser);
    list_mounts(&chooser);
    layout_find_sockets(layout);
    return layout;
}

void layout_free(Layout *layout)
{
    if (!layout)
        return;
    g_ptr_array_unref(layout->view);
    g_tree_unref(layout->skeleton);
    g_hash_table_unref(layout->writable);
    g_hash_table_unref(layout->deep);
    g_ptr_array_unref(layout->mounts);
    g_hash_table_unref(layout->sockets);
    g_free(layout);
}
