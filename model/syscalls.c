/* Counts calls by family, and records captures as a baseline. */
#include "model/syscalls.h"

#include "model/families.h"

#include <math.h>
#include <string.h>

/* More left-over calls than this are a rate, not a warm-up. */
enum { PLUS_LIMIT = 8 };

guint64 capture_calls(const SyscallCapture *capture, const char *name, bool *seen)
{
    const Family *family = family_find(name);
    guint64 calls = 0;
    *seen = false;
    for (guint index = 0; index < capture->length; index++) {
        const SyscallCount *count = &capture->counts[index];
        if (family ? !g_strv_contains(family->members, count->name)
                   : strcmp(name, count->name) != 0)
            continue;
        *seen = true;
        calls +=
            count->calls - (family && family->successes ? MIN(count->errors, count->calls) : 0);
    }
    return calls;
}

/* A steady family gets room for half a call, so that one more in each response shows. */
static void record_budget(GString *text, const Family *family, const SyscallCapture *captures,
                          guint count)
{
    double most = -1;
    guint64 plus = 0;
    bool optional = false;
    for (const SyscallCapture *capture = captures; capture < captures + count; capture++) {
        if (!capture->captured || capture->responses == 0)
            continue;
        bool seen = false;
        const guint64 calls = capture_calls(capture, family->name, &seen);
        optional |= !seen;
        if (seen)
            most = MAX(most, (double)calls / capture->responses);
        plus = MAX(plus, MIN(calls % capture->responses, PLUS_LIMIT));
    }
    if (most < 0 || family->pace == PACE_NONE)
        return;
    const guint64 tenths =
        (guint64)ceil(10 * (family->pace == PACE_STEADY ? most + 0.5 : 2 * most + 2));
    g_string_append_printf(text, "budget %s %" G_GUINT64_FORMAT ".%u", family->name, tenths / 10,
                           (guint)(tenths % 10));
    if (plus)
        g_string_append_printf(text, " plus %u", (guint)plus);
    g_string_append(text, optional ? " optional\n" : "\n");
}

static void record_names(GString *text, const char *heading, GHashTable *names)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    g_string_append_printf(text, "\n# %s\n", heading);
    for (const GList *name = sorted; name; name = name->next)
        g_string_append_printf(text, "%s\n", (const char *)name->data);
}

static void add_neighbours(const Family *family, GHashTable *seen, GHashTable *neighbours)
{
    bool wanted = family->ambient;
    for (const char *const *member = family->members; *member; member++)
        wanted |= g_hash_table_contains(seen, *member) != 0;
    for (const char *const *member = family->members; wanted && *member; member++) {
        if (!g_hash_table_contains(seen, *member))
            g_hash_table_add(neighbours, (gpointer)*member);
    }
}

char *baseline_record(const SyscallCapture *captures, guint count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) neighbours = g_hash_table_new(g_str_hash, g_str_equal);
    for (const SyscallCapture *capture = captures; capture < captures + count; capture++) {
        for (guint index = 0; capture->captured && index < capture->length; index++)
            g_hash_table_add(seen, (gpointer)capture->counts[index].name);
    }
    for (const Family *family = syscall_families; family->name; family++)
        add_neighbours(family, seen, neighbours);

    GString *text = g_string_new("# The syscalls that an nginx worker may make. Edit freely: one "
                                 "that is not listed is a\n# finding, and one that is never made "
                                 "is not.\n");
    record_names(text, "Seen while recording.", seen);
    record_names(text, "Not seen, but libc may make these instead, or at any time.", neighbours);
    g_string_append(text,
                    "\n# Calls of a whole family for each response. \"plus\" allows so many "
                    "more in one trace;\n# \"optional\" says that some requests make none.\n");
    for (const Family *family = syscall_families; family->name; family++)
        record_budget(text, family, captures, count);
    return g_string_free(text, false);
}
