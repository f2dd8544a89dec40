/* Checks the user's rules and collects what a sandbox is to contain. */
#include "prober/sandbox/plan.h"

#include "model/error.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/statvfs.h>

enum { RESERVE_SHARE = 16 };

/* The host's version of these is never shown, unless a rule names it. */
static const char *const hidden[] = {"/dev", "/dev/shm", "/proc", "/run", "/sys", PRIVATE_FOLDER};

static void item_free(gpointer data)
{
    PlanItem *item = data;
    g_free(item->path);
    g_free(item->source);
    g_bytes_unref(item->content);
    g_free(item);
}

static bool has_any(char *const *list)
{
    return list && list[0];
}

static char *resolve_argument(const View *view, const char *path)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *absolute = g_build_filename(path[0] == '/' ? "/" : here, path, NULL);
    return view_resolve(view, absolute);
}

static bool check_place(const char *option, const char *rule, const char *place, GError **error)
{
    if (path_is_reserved(place) || path_within(place, PRIVATE_FOLDER))
        return fail(error, ERROR_INPUT, "%s %s: the sandbox has its own %s", option, rule, place);
    return true;
}

char *sandbox_bind_split(const char *rule, const char **place)
{
    const char *colon = g_strrstr(rule, ":/");
    *place = colon ? colon + 1 : NULL;
    return colon && colon > rule ? g_strndup(rule, (gsize)(colon - rule)) : NULL;
}

static bool apply_bind(View *view, const char *rule, GError **error)
{
    const char *written = NULL;
    g_autofree char *given = sandbox_bind_split(rule, &written);
    if (!given)
        return fail(error, ERROR_INPUT, "--bind %s: expected SOURCE:PLACE, with an absolute PLACE",
                    rule);
    g_autofree char *source = realpath(given, NULL);
    if (!source)
        return fail(error, ERROR_INPUT, "--bind %s: %s: %s", rule, given, g_strerror(errno));
    g_autofree char *place = view_resolve(view, written);
    if (g_str_equal(place, "/"))
        return fail(error, ERROR_INPUT, "--bind %s: the root folder cannot be replaced", rule);
    if (!check_place("--bind", rule, place, error))
        return false;
    view_bind(view, place, source, false);
    return true;
}

static bool apply_allow_write(View *view, const char *rule, GError **error)
{
    g_autofree char *place = resolve_argument(view, rule);
    if (!check_place("--allow-write", rule, place, error))
        return false;
    struct stat status;
    if (!view_stat(view, place, &status))
        return fail(error, ERROR_INPUT, "--allow-write %s: %s", rule, g_strerror(errno));
    g_autofree char *source = view_source(view, place);
    view_bind(view, place, source, true);
    return true;
}

static bool apply_rules(SandboxPlan *plan, const SandboxRules *rules, GError **error)
{
    for (char **rule = rules->binds; rule && *rule; rule++)
        if (!apply_bind(plan->view, *rule, error))
            return false;
    for (char **rule = rules->allow_write; rule && *rule; rule++)
        if (!apply_allow_write(plan->view, *rule, error))
            return false;
    for (gsize i = 0; i < G_N_ELEMENTS(hidden); i++)
        if (!g_str_equal(view_binding_at(plan->view, hidden[i])->place, hidden[i]))
            view_bind(plan->view, hidden[i], NULL, false);
    plan->denial = denial_plan(plan->view, rules, plan->notes, error);
    return plan->denial != NULL;
}

static bool check_host_rules(const SandboxRules *rules, GError **error)
{
    const char *option = has_any(rules->deny_write)  ? "--deny-write"
                         : has_any(rules->deny_read) ? "--deny-read"
                         : has_any(rules->binds)     ? "--bind"
                                                     : NULL;
    return !option ||
           fail(error, ERROR_INPUT,
                "%s needs the sandbox's namespaces, and cannot be honoured on the host", option);
}

SandboxPlan *sandbox_plan_new(const SandboxRules *rules, GError **error)
{
    g_autoptr(SandboxPlan) plan = g_new0(SandboxPlan, 1);
    plan->on_host = rules->on_host;
    plan->view = view_new();
    plan->items = g_ptr_array_new_with_free_func(item_free);
    plan->addresses = g_ptr_array_new_with_free_func(g_free);
    plan->notes = g_ptr_array_new_with_free_func(g_free);
    bool valid = rules->on_host ? check_host_rules(rules, error) : apply_rules(plan, rules, error);
    return valid ? g_steal_pointer(&plan) : NULL;
}

void sandbox_plan_free(SandboxPlan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->view);
    g_clear_pointer(&plan->denial, g_tree_unref);
    g_ptr_array_unref(plan->items);
    g_ptr_array_unref(plan->addresses);
    g_ptr_array_unref(plan->notes);
    g_free(plan);
}

/* Takes the item's content. Each config asks again for what it needs, which adds nothing. */
static void add_item(SandboxPlan *plan, PlanItem item, const char *path, const char *source)
{
    for (guint i = plan->items->len; i-- > 0;) {
        const PlanItem *last = plan->items->pdata[i];
        if (last->kind != item.kind || !g_str_equal(last->path, path))
            continue;
        if (last->mode != item.mode || g_strcmp0(last->source, source) != 0 ||
            (item.content && !g_bytes_equal(last->content, item.content)))
            break;
        g_bytes_unref(item.content);
        return;
    }
    item.path = g_strdup(path);
    item.source = g_strdup(source);
    g_ptr_array_add(plan->items, g_memdup2(&item, sizeof item));
}

void sandbox_plan_add_writable(SandboxPlan *plan, const char *path)
{
    add_item(plan, (PlanItem){.kind = ITEM_WRITABLE}, path, NULL);
}

void sandbox_plan_add_scratch(SandboxPlan *plan, const char *path)
{
    add_item(plan, (PlanItem){.kind = ITEM_SCRATCH}, path, NULL);
}

void sandbox_plan_add_file(SandboxPlan *plan, const char *path, GBytes *content, mode_t mode)
{
    GBytes *own = content ? g_bytes_ref(content) : g_bytes_new(NULL, 0);
    add_item(plan, (PlanItem){ITEM_FILE, .content = own, .mode = mode & ALLPERMS}, path, NULL);
}

void sandbox_plan_add_bind(SandboxPlan *plan, const char *source, const char *place)
{
    add_item(plan, (PlanItem){.kind = ITEM_BIND}, place, source);
}

void sandbox_plan_add_address(SandboxPlan *plan, const char *address)
{
    if (!g_ptr_array_find_with_equal_func(plan->addresses, address, g_str_equal, NULL))
        g_ptr_array_add(plan->addresses, g_strdup(address));
}

void sandbox_plan_keep_terminal(SandboxPlan *plan)
{
    plan->keep_terminal = true;
}

void sandbox_plan_limit_files(SandboxPlan *plan, guint64 bytes)
{
    plan->file_bytes = bytes;
}

SandboxSpace sandbox_space(const SandboxInside *inside)
{
    struct statvfs files;
    if (statvfs(inside->folder, &files) != 0)
        return (SandboxSpace){false, -1};
    return (SandboxSpace){inside->isolated && (files.f_bavail <= files.f_blocks / RESERVE_SHARE ||
                                               files.f_favail <= files.f_files / RESERVE_SHARE),
                          files.f_files > 0 ? (gint64)files.f_ffree : -1};
}

bool sandbox_plan_is_on_host(const SandboxPlan *plan)
{
    return plan->on_host;
}

const GPtrArray *sandbox_plan_notes(const SandboxPlan *plan)
{
    return plan->notes;
}

bool sandbox_path_is_private(const SandboxInside *inside, const char *path)
{
    g_autoptr(View) as_it_is = view_new();
    g_autofree char *place = resolve_argument(as_it_is, path);
    if (!inside->isolated)
        return path_within(place, inside->folder);
    return !view_binding_at(inside->plan->view, place)->through;
}
