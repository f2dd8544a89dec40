/* Walks each denied path as the kernel would, and records every name that the way depends on. */
#include "prober/sandbox/deny.h"

#include "model/error.h"
#include "prober/sandbox/pattern.h"

#include <errno.h>

typedef struct {
    Denial *denial;
    const View *view;
    GPtrArray *notes;
    bool hold_links;
    PinFlags deny;    /* of the rule at hand */
    const char *rule; /* the path at hand */
    char *place;      /* how far the walk has come */
    GQueue names;     /* what is left of the way */
    guint links;
} DenyWalk;

static void pin_free(gpointer data)
{
    Pin *pin = data;
    g_free(pin->place);
    g_free(pin->target);
    g_free(pin);
}

G_GNUC_PRINTF(2, 3) static void note(const DenyWalk *walk, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(walk->notes, line, g_str_equal, NULL))
        g_ptr_array_add(walk->notes, g_steal_pointer(&line));
}

/* Also pins the folders above: moving one of them would take the pin away with it. */
static Pin *add_pin(const DenyWalk *walk, const char *place, mode_t type, PinFlags flags)
{
    Pin *pin = g_tree_lookup(walk->denial, place);
    if (!pin) {
        pin = g_new0(Pin, 1);
        pin->place = g_strdup(place);
        pin->type = type & S_IFMT;
        g_tree_insert(walk->denial, pin->place, pin);
        g_autofree char *parent = g_path_get_dirname(place);
        if (!g_str_equal(parent, "/") && !path_is_reserved(parent))
            add_pin(walk, parent, S_IFDIR, PIN_NAME);
    }
    pin->flags |= flags;
    return pin;
}

static void move_to(DenyWalk *walk, const char *name)
{
    char *next = g_canonicalize_filename(name, walk->place);
    g_free(walk->place);
    walk->place = next;
}

static void stop(DenyWalk *walk)
{
    g_queue_clear_full(&walk->names, g_free);
    g_clear_pointer(&walk->place, g_free);
}

/* A --bind shows the same files under a second name, which must be denied too. */
static void deny_other_names(const DenyWalk *walk, const char *place, mode_t type, PinFlags flags)
{
    g_autofree char *source = view_source(walk->view, place);
    for (guint i = 0; source && i < walk->view->len; i++) {
        const Binding *binding = walk->view->pdata[i];
        g_autofree char *other = NULL;
        if (binding->source && path_within(source, binding->source))
            other = path_moved(source, binding->source, binding->place);
        else if (binding->source && path_within(binding->source, source) && (flags & PIN_DENIED))
            other = g_strdup(binding->place);
        struct stat status;
        if (other && view_binding_at(walk->view, other) == binding &&
            view_stat(walk->view, other, &status))
            add_pin(walk, other, status.st_mode, flags);
    }
    add_pin(walk, place, type, flags);
}

static void keep_absent(const DenyWalk *walk, const char *place)
{
    g_autofree char *parent = g_path_get_dirname(place);
    add_pin(walk, place, 0, PIN_ABSENT);
    deny_other_names(walk, parent, S_IFDIR, PIN_FREEZE);
    note(walk, "%s takes no new names, so that %s cannot be created", parent, place);
}

/* The walk is at a name with nothing there. Returns whether the way comes back up from it. */
static bool pass_missing(DenyWalk *walk)
{
    g_autofree char *missing = g_strdup(walk->place);
    while (walk->names.length > 0 && path_within(walk->place, missing)) {
        g_autofree char *name = g_queue_pop_head(&walk->names);
        move_to(walk, name);
    }
    return !path_within(walk->place, missing);
}

static void meet_missing(DenyWalk *walk)
{
    g_autofree char *missing = g_strdup(walk->place);
    bool comes_back = pass_missing(walk);
    if (walk->hold_links || !comes_back)
        keep_absent(walk, missing);
    if (!comes_back)
        stop(walk);
}

/* Whether a rule shows something at or below `place`, whose parents then exist inside. */
static bool leads_to_binding(const View *view, const char *place)
{
    for (guint i = 0; i < view->len; i++) {
        const Binding *binding = view->pdata[i];
        if (path_within(binding->place, place))
            return true;
    }
    return false;
}

/* /proc, /sys and /dev are not the host's, so only their plain files and folders can be denied. */
static void meet_reserved(const DenyWalk *walk, const char *resolved, mode_t type)
{
    if (g_str_equal(resolved, walk->place) && (S_ISREG(type) || S_ISDIR(type)))
        add_pin(walk, walk->place, type, walk->deny | PIN_IF_THERE);
    else if (!g_str_equal(resolved, walk->place))
        note(walk, "links on the way to %s are not held or followed: the sandbox has its own",
             walk->place);
    else if (walk->links == 0)
        note(walk, "%s is not denied: the sandbox has its own", walk->place);
}

/* The walk has come to a part of the tree where the host's files are not shown. */
static void meet_hidden(DenyWalk *walk)
{
    if (pass_missing(walk))
        return;
    g_autoptr(View) host = view_new();
    g_autofree char *resolved = view_resolve(host, walk->place);
    struct stat status;
    mode_t type = stat(resolved, &status) == 0 ? status.st_mode : 0;
    if (path_is_reserved(walk->place)) {
        meet_reserved(walk, resolved, type);
        stop(walk);
        return;
    }
    add_pin(walk, walk->place, S_ISREG(type) ? S_IFREG : S_IFDIR, walk->deny | PIN_HIDDEN);
    if (g_str_equal(resolved, walk->place) || ++walk->links > MAX_LINKS) {
        stop(walk);
        return;
    }
    note(walk, "links on the way to %s are not held: the sandbox does not show them", walk->place);
    path_push_names(&walk->names, resolved);
    move_to(walk, "/");
}

static bool meet_link(DenyWalk *walk, GError **error)
{
    if (++walk->links > MAX_LINKS) {
        note(walk, "the link %s is not followed: %s has more than %d links, so leads nowhere",
             walk->place, walk->rule, MAX_LINKS);
        stop(walk);
        return true;
    }
    g_autofree char *source = view_source(walk->view, walk->place);
    g_autofree char *target = g_file_read_link(source, NULL);
    if (!target)
        return fail(error, ERROR_SYSTEM, "the link %s changed while it was read", walk->place);
    if (walk->hold_links) {
        Pin *pin = add_pin(walk, walk->place, S_IFLNK, PIN_NAME);
        if (!pin->target)
            pin->target = g_strdup(target);
    } else {
        note(walk, "the link %s is not held: --no-hold-links was given", walk->place);
    }
    path_push_names(&walk->names, target);
    move_to(walk, target[0] == '/' ? "/" : "..");
    return true;
}

static void meet_file(DenyWalk *walk, mode_t type)
{
    /* Nothing can be below a file, for as long as it stays one. A device is not data to protect. */
    bool only_pin = walk->names.length > 0 || S_ISCHR(type) || S_ISBLK(type);
    deny_other_names(walk, walk->place, type, only_pin ? PIN_NAME : walk->deny);
    stop(walk);
}

static bool meet_failure(DenyWalk *walk, GError **error)
{
    int cause = errno;
    if (cause == ENOENT) {
        meet_missing(walk);
        return true;
    }
    g_autofree char *source = view_source(walk->view, walk->place);
    bool cannot_exist = cause == ENAMETOOLONG && strlen(source) < PATH_MAX;
    if (cause != EACCES && !cannot_exist)
        return fail(error, ERROR_SYSTEM, "cannot deny %s: %s: %s", walk->rule, walk->place,
                    g_strerror(cause));
    if (cause == EACCES) {
        move_to(walk, "..");
        note(walk, "%s is denied whole: it cannot be searched for links", walk->place);
        deny_other_names(walk, walk->place, S_IFDIR, walk->deny);
    }
    stop(walk);
    return true;
}

static bool take_step(DenyWalk *walk, GError **error)
{
    g_autofree char *name = g_queue_pop_head(&walk->names);
    /* Were this folder replaced by a link, ".." would lead somewhere else. */
    if (g_str_equal(name, "..") && walk->hold_links && !g_str_equal(walk->place, "/"))
        add_pin(walk, walk->place, S_IFDIR, PIN_NAME);
    move_to(walk, name);
    struct stat status;
    if (!view_stat(walk->view, walk->place, &status)) {
        if (errno == ENOENT && leads_to_binding(walk->view, walk->place))
            return true;
        if (view_binding_at(walk->view, walk->place)->source)
            return meet_failure(walk, error);
        meet_hidden(walk);
    } else if (S_ISLNK(status.st_mode)) {
        return meet_link(walk, error);
    } else if (!S_ISDIR(status.st_mode)) {
        meet_file(walk, status.st_mode);
    }
    return true;
}

static bool deny_path(DenyWalk *walk, const char *path, GError **error)
{
    walk->rule = path;
    walk->place = g_strdup("/");
    walk->links = 0;
    path_push_names(&walk->names, path);
    bool walked = true;
    while (walked && walk->names.length > 0)
        walked = take_step(walk, error);
    if (walked && walk->place)
        deny_other_names(walk, walk->place, S_IFDIR, walk->deny);
    stop(walk);
    return walked;
}

static bool deny_rule(DenyWalk *walk, const char *rule, GError **error)
{
    if (rule[0] == '\0')
        return fail(error, ERROR_INPUT, "a deny rule has an empty path");
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_build_filename(rule[0] == '/' ? "/" : here, rule, NULL);
    if (walk->deny != PIN_NO_READ || !pattern_has_wildcards(rule))
        return deny_path(walk, path, error);
    g_autoptr(GPtrArray) matches = pattern_expand(walk->view, path, error);
    if (!matches)
        return false;
    if (matches->len == 0)
        note(walk, "--deny-read %s matches nothing", rule);
    for (guint i = 0; i < matches->len; i++)
        if (!deny_path(walk, matches->pdata[i], error))
            return false;
    return true;
}

static bool deny_rules(DenyWalk *walk, char *const *rules, PinFlags deny, GError **error)
{
    walk->deny = deny;
    for (; rules && *rules; rules++)
        if (!deny_rule(walk, *rules, error))
            return false;
    return true;
}

Denial *denial_plan(const View *view, const SandboxRules *rules, GPtrArray *notes, GError **error)
{
    Denial *denial = g_tree_new_full(compare_places, NULL, NULL, pin_free);
    DenyWalk walk = {denial, view, notes, .hold_links = !rules->no_hold_links};
    if (!deny_rules(&walk, rules->deny_write, PIN_NO_WRITE, error) ||
        !deny_rules(&walk, rules->deny_read, PIN_NO_READ, error))
        g_clear_pointer(&denial, g_tree_unref);
    return denial;
}

bool denial_hides(Denial *denial, const char *place)
{
    g_autofree char *folder = g_strdup(place);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        const Pin *pin = g_tree_lookup(denial, folder);
        if (pin && (pin->flags & (PIN_NO_READ | PIN_ABSENT)))
            return true;
    }
    return false;
}

bool denial_needs(Denial *denial, const char *place)
{
    return g_tree_lookup(denial, place) != NULL;
}

void denial_add_hidden_names(Denial *denial, Skeleton *skeleton, const View *view)
{
    for (GTreeNode *node = g_tree_node_first(denial); node; node = g_tree_node_next(node)) {
        const Pin *pin = g_tree_node_value(node);
        if (pin->flags & PIN_HIDDEN)
            skeleton_add(skeleton, view, pin->place, pin->type);
    }
}
