/* The syscalls oracle. */
#include "oracles/syscalls.h"

#include "oracles/table.h"

#include <string.h>

/* The first by name is the place, since strace orders its rows by time taken. */
static Verdict judge_names(const Baseline *baseline, const SyscallCapture *capture)
{
    g_autoptr(GList) unlisted = NULL;
    for (guint index = 0; index < capture->length; index++) {
        const char *name = capture->counts[index].name;
        if (!g_hash_table_contains(baseline->allowed, name))
            unlisted = g_list_insert_sorted(unlisted, (gpointer)name, (GCompareFunc)strcmp);
    }
    if (!unlisted)
        return verdict_pass();
    g_autoptr(GString) names = g_string_new(unlisted->data);
    for (const GList *name = unlisted->next; name; name = name->next)
        g_string_append_printf(names, ", %s", (const char *)name->data);
    return verdict_fail("unlisted", unlisted->data,
                        "a worker made %s that the baseline does not list: %s",
                        unlisted->next ? "syscalls" : "a syscall", names->str);
}

static Verdict judge_budget(const Budget *budget, const SyscallCapture *capture)
{
    bool seen = false;
    const guint64 calls = capture_calls(capture, budget->family, &seen);
    if (!seen && !budget->optional) {
        g_autofree char *why =
            g_strdup_printf("the %s family has a budget but is not in the capture", budget->family);
        return verdict_inconclusive(why);
    }
    /* A tenth has no exact binary form: 0.7 times 10 must still allow 7. */
    const guint64 allowed =
        (guint64)(budget->per_response * capture->responses + 1e-6) + budget->plus;
    if (calls <= allowed)
        return verdict_pass();
    return verdict_fail("budget", budget->family,
                        "a worker made %" G_GUINT64_FORMAT " calls of the %s family for %u "
                        "response%s, where the budget allows %" G_GUINT64_FORMAT,
                        calls, budget->family, capture->responses,
                        capture->responses == 1 ? "" : "s", allowed);
}

Verdict judge_syscall_capture(const Baseline *baseline, const SyscallCapture *capture)
{
    if (!capture->captured || capture->length == 0)
        return verdict_inconclusive("strace gave no counts");
    Verdict verdict = judge_names(baseline, capture);
    if (verdict.ruling == RULING_FAIL)
        return verdict;
    if (capture->responses == 0)
        return verdict_inconclusive("the traced worker served no response");
    /* A family that is missing hides no other's excess. */
    for (guint index = 0; index < baseline->budgets->len; index++) {
        const Verdict own = judge_budget(&g_array_index(baseline->budgets, Budget, index), capture);
        if (own.ruling == RULING_FAIL)
            return own;
        if (verdict.ruling == RULING_PASS)
            verdict = own;
    }
    return verdict;
}

static Verdict judge_trace(const Expected *expected, const Observation *seen)
{
    if (!seen->capture || !expected->baseline)
        return verdict_none();
    /* Another config rightly makes other calls, if only to log an error. */
    return expected->edited ? verdict_inconclusive("the baseline is not that of an edited config")
                            : judge_syscall_capture(expected->baseline, seen->capture);
}

ORACLE_ROW(SYSCALLS) = {
    .of_whole_config = true,
    .rule = "Workers make only listed syscalls, within their budgets.",
    .step = judge_trace,
};
