/* Turns what was added to a plan into bindings, skeleton entries and writable places. */
#include "prober/sandbox/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* How much of the writable folders is looked at, and copied where the kernel cannot do it. Beyond
 * this they still show, but keep the host's permissions. */
enum { MAX_ENTRIES = 20000, MAX_COPIED_FILE = 1 << 20, MAX_COPIED_TOTAL = 16 << 20 };

typedef struct {
    Layout *layout;
    const SandboxPlan *plan;
    gint64 copied;
} MountPlanner;

/* Where programs write without being told to. */
static const struct {
    const char *path;
    mode_t mode;
} usual_folders[] = {
    {PRIVATE_FOLDER, 0777}, {"/dev/shm", 01777}, {"/run", 0777},       {"/run/lock", 01777},
    {"/tmp", 01777},        {"/var/tmp", 01777}, {"/var/log", 0777},   {"/var/cache", 0777},
    {"/var/lib", 0777},     {"/var/run", 0777},  {"/var/lock", 01777},
};

static bool is_ours_to_change(const MountPlanner *planner, const char *place)
{
    return !path_is_reserved(place) && !view_binding_at(planner->layout->view, place)->through &&
           !denial_hides(planner->plan->denial, place);
}

/* Whether putting something else at `place` would hide what one of the user's rules names. */
static bool would_hide_rule(const MountPlanner *planner, const char *place)
{
    const Binding *binding = view_binding_at(planner->plan->view, place);
    return g_str_equal(binding->place, place) || denial_needs(planner->plan->denial, place);
}

/* An overlay cannot look into a folder that is closed to this user, so it is shown empty. */
static void blank_closed_folders(const MountPlanner *planner, const char *place)
{
    if (g_str_equal(place, "/"))
        return;
    g_autofree char *parent = g_path_get_dirname(place);
    blank_closed_folders(planner, parent);
    g_autofree char *source = view_source(planner->layout->view, place);
    if (source && g_file_test(source, G_FILE_TEST_IS_DIR) && access(source, R_OK | X_OK) != 0 &&
        (access(source, X_OK) != 0 || g_hash_table_contains(planner->layout->writable, place)))
        view_bind(planner->layout->view, place, NULL, false);
}

/* Adds a place to the skeleton, and lets any user get there. */
static SkeletonEntry *add_reachable(const MountPlanner *planner, const char *place, mode_t type)
{
    blank_closed_folders(planner, place);
    SkeletonEntry *entry =
        skeleton_add(planner->layout->skeleton, planner->layout->view, place, type);
    skeleton_open_way(planner->layout->skeleton, place);
    return entry;
}

static void add_writable_folder(const MountPlanner *planner, const char *place, mode_t mode)
{
    g_hash_table_add(planner->layout->writable, g_strdup(place));
    SkeletonEntry *entry = add_reachable(planner, place, S_IFDIR);
    entry->mode |= mode;
}

static void note(const MountPlanner *planner, const char *place, const char *words)
{
    g_autofree char *line = g_strconcat(place, " ", words, NULL);
    if (!g_ptr_array_find_with_equal_func(planner->plan->notes, line, g_str_equal, NULL))
        g_ptr_array_add(planner->plan->notes, g_steal_pointer(&line));
}

/* The kernel copies a file before the first write, but not one whose owner is unknown inside. One
 * that cannot be read stays so, or it would be served as if it were empty. */
static void copy_foreign_file(MountPlanner *planner, const char *place, const struct stat *status)
{
    if (planner->layout->identity.all_ids ||
        (status->st_uid == geteuid() && status->st_gid == getegid()))
        return;
    g_autofree char *source = view_source(planner->layout->view, place);
    char *content = NULL;
    gsize length = 0;
    const bool readable = access(source, R_OK) == 0;
    if (readable) {
        if (status->st_size > MIN(MAX_COPIED_FILE, MAX_COPIED_TOTAL - planner->copied) ||
            !g_file_get_contents(source, &content, &length, NULL))
            return;
        planner->copied += (gint64)length;
    }
    SkeletonEntry *entry =
        skeleton_add(planner->layout->skeleton, planner->layout->view, place, S_IFREG);
    g_bytes_unref(entry->content);
    entry->content = g_bytes_new_take(content, length);
    entry->mode = readable ? entry->mode | S_IRUSR | S_IWUSR : S_IFREG | S_IWUSR;
    if (!readable)
        note(planner, place, "cannot be read by this user, so nginx can only write to it");
}

static void open_entry(MountPlanner *planner, const char *place, GQueue *folders)
{
    View *view = planner->layout->view;
    struct stat status;
    if (!is_ours_to_change(planner, place) || !view_stat(view, place, &status))
        return;
    if (S_ISREG(status.st_mode))
        copy_foreign_file(planner, place, &status);
    if (S_ISDIR(status.st_mode)) {
        skeleton_add(planner->layout->skeleton, view, place, S_IFDIR)->mode |= ACCESSPERMS;
        g_queue_push_tail(folders, g_strdup(place));
    }
}

/* Breadth first, so that the budget goes to what is nearest. */
static void open_tree(MountPlanner *planner, const char *top)
{
    GQueue folders = G_QUEUE_INIT;
    g_queue_push_tail(&folders, g_strdup(top));
    for (guint seen = 0; folders.length > 0;) {
        g_autofree char *folder = g_queue_pop_head(&folders);
        g_autofree char *source = view_source(planner->layout->view, folder);
        if (!source || seen >= MAX_ENTRIES)
            continue;
        g_autoptr(GPtrArray) names = folder_names(source);
        if (!names && errno == EACCES) {
            note(planner, folder, "cannot be read by this user, so it is shown empty");
            view_bind(planner->layout->view, folder, NULL, false);
            g_hash_table_add(planner->layout->writable, g_strdup(folder));
        }
        for (guint i = 0; names && i < names->len && seen < MAX_ENTRIES; i++, seen++) {
            g_autofree char *place = g_build_filename(folder, names->pdata[i], NULL);
            open_entry(planner, place, &folders);
            if (seen + 1 == MAX_ENTRIES)
                note(planner, top,
                     "has so many names that the deepest keep the host's permissions");
        }
    }
}

static bool is_usual_folder(const char *place)
{
    for (gsize i = 0; i < G_N_ELEMENTS(usual_folders); i++)
        if (path_within(usual_folders[i].path, place))
            return true;
    return false;
}

static void apply_writable(MountPlanner *planner, const PlanItem *item G_GNUC_UNUSED,
                           const char *place)
{
    struct stat status;
    if (view_stat(planner->layout->view, place, &status) && !S_ISDIR(status.st_mode))
        return;
    add_writable_folder(planner, place, ACCESSPERMS);
    /* What lies in /tmp or /var/lib is other programs', and can be vast. */
    if (!is_usual_folder(place) && g_hash_table_add(planner->layout->deep, g_strdup(place)))
        open_tree(planner, place);
}

static void apply_scratch(MountPlanner *planner, const PlanItem *item G_GNUC_UNUSED,
                          const char *place)
{
    if (!would_hide_rule(planner, place))
        view_bind(planner->layout->view, place, NULL, false);
    add_writable_folder(planner, place, ACCESSPERMS);
}

static void apply_bind(MountPlanner *planner, const PlanItem *item, const char *place)
{
    View *view = planner->layout->view;
    g_autofree char *source = realpath(item->source, NULL);
    struct stat status;
    if (!source || path_is_reserved(source) || stat(source, &status) != 0 ||
        !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return;
    g_autofree char *shown = view_source(view, place);
    if (g_strcmp0(shown, source) != 0) {
        bool user_bound = shown && !g_str_equal(shown, place);
        if (user_bound && g_str_equal(item->source, item->path))
            return;
        if (would_hide_rule(planner, place) ||
            (!g_str_equal(source, place) && denial_needs(planner->plan->denial, source)) ||
            denial_hides(planner->plan->denial, source))
            return;
        view_bind(view, place, source, false);
    }
    g_autofree char *parent = g_path_get_dirname(place);
    if (S_ISDIR(status.st_mode))
        add_reachable(planner, place, S_IFDIR)->mode |= 0555;
    else
        add_reachable(planner, parent, S_IFDIR)->mode |= 0111;
}

static void apply_file(MountPlanner *planner, const PlanItem *item, const char *place)
{
    if (would_hide_rule(planner, place) || skeleton_has_below(planner->layout->skeleton, place))
        return;
    SkeletonEntry *entry = add_reachable(planner, place, S_IFREG);
    g_bytes_unref(entry->content);
    entry->content = g_bytes_ref(item->content);
    entry->mode = S_IFREG | item->mode;
    entry->owner = geteuid();
    entry->group = getegid();
    if (item->mode & (g_bytes_get_size(item->content) == 0 ? 0222 : 0022))
        g_hash_table_add(planner->layout->writable, g_strdup(place));
}

static void (*const appliers[])(MountPlanner *planner, const PlanItem *item, const char *place) = {
    [ITEM_BIND] = apply_bind,
    [ITEM_SCRATCH] = apply_scratch,
    [ITEM_WRITABLE] = apply_writable,
    [ITEM_FILE] = apply_file,
};

/* A file replaces a link of its name, which may lead to /dev/stdout or to nowhere, unless a deny
 * rule holds that link. */
static char *place_of(const MountPlanner *planner, const PlanItem *item)
{
    const View *view = planner->layout->view;
    if (item->kind == ITEM_FILE) {
        g_autofree char *parent = g_path_get_dirname(item->path);
        g_autofree char *folder = view_resolve(view, parent);
        g_autofree char *name = g_path_get_basename(item->path);
        g_autofree char *place = g_canonicalize_filename(name, folder);
        if (!denial_needs(planner->plan->denial, place))
            return g_steal_pointer(&place);
    }
    return view_resolve(view, item->path);
}

static void add_devices(const Layout *layout)
{
    static const char *const links[][2] = {{"/dev/fd", "/proc/self/fd"},
                                           {"/dev/stdin", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/proc/self/fd/2"}};
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    for (gsize i = 0; i < G_N_ELEMENTS(links); i++)
        skeleton_add(layout->skeleton, layout->view, links[i][0], S_IFLNK)->target =
            g_strdup(links[i][1]);
    for (gsize i = 0; i < G_N_ELEMENTS(devices); i++)
        if (access(devices[i], F_OK) == 0)
            view_bind(layout->view, devices[i], devices[i], false);
}

/* A path may pass through folders that are not above its end. */
static void open_turns(const MountPlanner *planner, const char *path)
{
    g_autoptr(GPtrArray) turns = g_ptr_array_new_with_free_func(g_free);
    g_free(view_trace(planner->layout->view, path, turns));
    for (guint i = 0; i < turns->len; i++)
        if (is_ours_to_change(planner, turns->pdata[i]))
            add_reachable(planner, turns->pdata[i], S_IFDIR)->mode |= 0111;
}

static void apply_kind(MountPlanner *planner, PlanItemKind kind)
{
    for (guint i = 0; i < planner->plan->items->len; i++) {
        const PlanItem *item = planner->plan->items->pdata[i];
        g_autofree char *place = item->kind == kind ? place_of(planner, item) : NULL;
        if (place)
            open_turns(planner, item->path);
        if (place && is_ours_to_change(planner, place))
            appliers[kind](planner, item, place);
    }
}

void layout_apply_plan(Layout *layout, const SandboxPlan *plan)
{
    MountPlanner planner = {.layout = layout, .plan = plan};
    for (guint i = 0; i < plan->view->len; i++) {
        const Binding *binding = plan->view->pdata[i];
        g_autofree char *parent = g_path_get_dirname(binding->place);
        if (binding->source && !view_binding_at(plan->view, parent)->through)
            add_reachable(&planner, parent, S_IFDIR)->mode |= 0111;
    }
    add_devices(layout);
    apply_kind(&planner, ITEM_BIND);
    apply_kind(&planner, ITEM_SCRATCH);
    for (gsize i = 0; i < G_N_ELEMENTS(usual_folders); i++) {
        g_autofree char *place = view_resolve(layout->view, usual_folders[i].path);
        if (is_ours_to_change(&planner, place))
            add_writable_folder(&planner, place, usual_folders[i].mode);
    }
    apply_kind(&planner, ITEM_WRITABLE);
    apply_kind(&planner, ITEM_FILE);
    denial_add_hidden_names(plan->denial, layout->skeleton, layout->view);
}
