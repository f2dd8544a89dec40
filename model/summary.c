/* Building a summary, and what follows from it. */
#include "model/summary.h"

#include <math.h>
#include <string.h>

Finding *finding_new(const Failure *failure)
{
    Finding *finding = g_new0(Finding, 1);
    finding->failure = *failure;
    finding->timeline = g_array_new(FALSE, TRUE, sizeof(Moment));
    finding->related = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    return finding;
}

void finding_free(Finding *finding)
{
    if (!finding)
        return;
    g_clear_pointer(&finding->shrunk, sequence_free);
    g_clear_pointer(&finding->original, sequence_free);
    g_free(finding->log);
    g_array_unref(finding->timeline);
    g_ptr_array_unref(finding->related);
    g_free(finding->target_file);
    g_free(finding->repro_script);
    g_free(finding->small_config);
    g_free(finding->known_reason);
    g_free(finding->known_link);
    g_free(finding->folder);
    g_free(finding);
}

Reach *reach_add(GPtrArray *reaches, const char *name)
{
    Reach *reach = g_new0(Reach, 1);
    reach->name = g_strdup(name);
    reach->statuses = g_array_new(false, false, sizeof(StatusCount));
    g_ptr_array_add(reaches, reach);
    return reach;
}

static int commonest_first(gconstpointer first, gconstpointer second)
{
    const StatusCount *ours = first;
    const StatusCount *theirs = second;
    if (ours->count != theirs->count)
        return ours->count > theirs->count ? -1 : 1;
    return (int)ours->status - (int)theirs->status;
}

void reach_add_status(Reach *reach, guint status, guint64 count, const char *remark)
{
    GArray *statuses = reach->statuses;
    guint index = 0;
    while (index < statuses->len && g_array_index(statuses, StatusCount, index).status != status)
        index++;
    if (index == statuses->len)
        g_array_append_vals(statuses, &(StatusCount){.status = status}, 1);
    StatusCount *entry = &g_array_index(statuses, StatusCount, index);
    entry->count += count;
    if (!entry->remark && remark && *remark)
        entry->remark = g_strdup(remark);
    g_array_sort(statuses, commonest_first);
}

char *status_name(guint status)
{
    if (status > STREAM_REPLY)
        return g_strdup_printf("%u", status);
    return g_strdup(status == STREAM_REPLY ? "reply" : "none");
}

guint status_by_name(const char *name)
{
    return g_str_equal(name, "reply") ? STREAM_REPLY : (guint)g_ascii_strtoull(name, NULL, 10);
}

static void reach_free(Reach *reach)
{
    for (guint i = 0; i < reach->statuses->len; i++)
        g_free(g_array_index(reach->statuses, StatusCount, i).remark);
    g_array_unref(reach->statuses);
    g_free(reach->name);
    g_free(reach->obstacle);
    g_free(reach);
}

ReplayedFile *replayed_file_add(GPtrArray *files, const char *path)
{
    ReplayedFile *file = g_new0(ReplayedFile, 1);
    file->path = g_strdup(path);
    file->signatures = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(files, file);
    return file;
}

void summary_drop_dismissed(const Summary *summary, const GPtrArray *files)
{
    for (guint index = 0; index < files->len; index++) {
        GPtrArray *signatures = ((ReplayedFile *)files->pdata[index])->signatures;
        for (guint entry = signatures->len; entry-- > 0;) {
            const Finding *finding = summary_finding(summary, signatures->pdata[entry]);
            const char *own = finding ? finding->failure.signature : NULL;
            /* A second sign of one cause is listed only in a file that lacks the first. */
            if (!own || (!g_str_equal(own, signatures->pdata[entry]) &&
                         g_ptr_array_find_with_equal_func(signatures, own, g_str_equal, NULL)))
                g_ptr_array_remove_index(signatures, entry);
        }
    }
}

static void replayed_file_free(ReplayedFile *file)
{
    g_free(file->path);
    g_free(file->note);
    g_ptr_array_unref(file->signatures);
    g_free(file);
}

void lines_add_all(GPtrArray *lines, const GPtrArray *more)
{
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < lines->len; i++)
        g_hash_table_add(present, lines->pdata[i]);
    for (guint i = 0; i < more->len; i++)
        if (g_hash_table_add(present, more->pdata[i]))
            g_ptr_array_add(lines, g_strdup(more->pdata[i]));
}

Summary *summary_new(const char *command)
{
    Summary *summary = g_new0(Summary, 1);
    summary->command = g_strdup(command);
    summary->findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    summary->listeners = g_ptr_array_new_with_free_func((GDestroyNotify)reach_free);
    summary->locations = g_ptr_array_new_with_free_func((GDestroyNotify)reach_free);
    summary->upstreams = g_ptr_array_new_with_free_func((GDestroyNotify)reach_free);
    summary->modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_summary_free);
    summary->stand_ins = g_ptr_array_new_with_free_func(g_free);
    summary->sandbox = g_ptr_array_new_with_free_func(g_free);
    summary->notes = g_ptr_array_new_with_free_func(g_free);
    summary->unanswered = g_ptr_array_new_with_free_func(g_free);
    summary->unjudged = g_ptr_array_new_with_free_func(g_free);
    summary->files = g_ptr_array_new_with_free_func((GDestroyNotify)replayed_file_free);
    summary->seeds = g_ptr_array_new_with_free_func((GDestroyNotify)replayed_file_free);
    summary->coverage = g_array_new(FALSE, TRUE, sizeof(CoveragePoint));
    return summary;
}

void summary_free(Summary *summary)
{
    if (!summary)
        return;
    g_free(summary->command);
    g_free(summary->nginx);
    g_free(summary->target);
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++)
        g_free(summary->unavailable[oracle]);
    g_ptr_array_unref(summary->findings);
    g_ptr_array_unref(summary->listeners);
    g_ptr_array_unref(summary->locations);
    g_ptr_array_unref(summary->upstreams);
    g_ptr_array_unref(summary->modules);
    g_ptr_array_unref(summary->stand_ins);
    g_ptr_array_unref(summary->sandbox);
    g_ptr_array_unref(summary->notes);
    g_ptr_array_unref(summary->unanswered);
    g_ptr_array_unref(summary->unjudged);
    g_ptr_array_unref(summary->files);
    g_ptr_array_unref(summary->seeds);
    g_clear_pointer(&summary->history, history_free);
    g_clear_pointer(&summary->rehearsal, rehearsal_free);
    g_array_unref(summary->coverage);
    g_free(summary->race.svg);
    g_free(summary);
}

void summary_unjudged(Summary *summary, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(summary->unjudged, reason, g_str_equal, NULL))
        g_ptr_array_add(summary->unjudged, g_steal_pointer(&reason));
}

void replayed_file_unjudged(ReplayedFile *file, const char *reason)
{
    file->judged = false;
    if (file->note && strstr(file->note, reason))
        return;
    g_autofree char *earlier = file->note;
    file->note = earlier ? g_strjoin("; ", earlier, reason, NULL) : g_strdup(reason);
}

const char *summary_doubt(const Summary *summary)
{
    if (summary->unjudged->len > 0)
        return summary->unjudged->pdata[0];
    for (guint i = 0; i < summary->files->len; i++) {
        const ReplayedFile *file = summary->files->pdata[i];
        if (!file->judged)
            return "not every file could be judged";
    }
    if (summary->incomplete)
        return "a run reported a finding whose files are lost";
    if (summary->race.present)
        return summary->race.windows == 0 ? "the race's window never opened" : NULL;
    return summary->sequences == 0 && !summary->rehearsal ? "no sequence could be judged" : NULL;
}

bool summary_fails_on(const Summary *summary, const Finding *finding)
{
    return !finding->known || (summary->strict && !finding->provoked);
}

ExitStatus summary_status(const Summary *summary)
{
    for (guint i = 0; i < summary->findings->len; i++)
        if (summary_fails_on(summary, summary->findings->pdata[i]))
            return EXIT_FINDING;
    if (summary->rehearsal && rehearsal_fails(summary->rehearsal, summary->strict))
        return EXIT_FINDING;
    return summary_doubt(summary) ? EXIT_UNJUDGED : EXIT_CLEAN;
}

const char *summary_verdict(const Summary *summary)
{
    static const char *const verdicts[] = {
        [EXIT_CLEAN] = "pass", [EXIT_FINDING] = "fail", [EXIT_UNJUDGED] = "inconclusive"};
    return verdicts[summary_status(summary)];
}

bool finding_covers(const Finding *finding, const char *signature)
{
    for (guint i = 0; i < finding->related->len; i++) {
        if (g_str_equal(((const Finding *)finding->related->pdata[i])->failure.signature,
                        signature))
            return true;
    }
    return g_str_equal(finding->failure.signature, signature);
}

Finding *summary_finding(const Summary *summary, const char *signature)
{
    Finding *covering = NULL;
    for (guint i = 0; i < summary->findings->len; i++) {
        Finding *finding = summary->findings->pdata[i];
        if (g_str_equal(finding->failure.signature, signature))
            return finding;
        if (!covering && finding_covers(finding, signature))
            covering = finding;
    }
    return covering;
}

guint summary_known_count(const Summary *summary)
{
    guint count = 0;
    for (guint i = 0; i < summary->findings->len; i++)
        count += ((const Finding *)summary->findings->pdata[i])->known;
    return count;
}

guint64 summary_step_count(const Summary *summary)
{
    guint64 count = 0;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        count += summary->steps[kind];
    return count;
}

guint64 summary_check_count(const Summary *summary)
{
    guint64 count = 0;
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++)
        count += summary->oracles[oracle].passed + summary->oracles[oracle].failed;
    return count;
}

const char *spent_name(Spent spent)
{
    static const char *const names[SPENT_COUNT] = {
        [SPENT_PREPARING] = "preparing", [SPENT_BOOTING] = "booting",
        [SPENT_RELOADING] = "reloading", [SPENT_OTHER_STEPS] = "other_steps",
        [SPENT_TWINS] = "twins",         [SPENT_AMPLIFYING] = "amplifying",
        [SPENT_SHRINKING] = "shrinking",
    };
    return names[spent];
}

char *spent_shares(const double seconds[SPENT_COUNT])
{
    double total = 0;
    for (Spent part = 0; part < SPENT_COUNT; part++)
        total += seconds[part];
    GString *shares = g_string_new(NULL);
    for (Spent part = 0; part < SPENT_COUNT && total > 0; part++) {
        const int percent = (int)lround(100 * seconds[part] / total);
        if (percent > 0)
            g_string_append_printf(shares, "%s%s %d%%", shares->len ? ", " : "", spent_name(part),
                                   percent);
    }
    return g_strdelimit(g_string_free(shares, FALSE), "_", ' ');
}

bool summary_used_seed(const Summary *summary)
{
    return summary->files->len == 0 && !summary->rehearsal &&
           g_strcmp0(summary->command, "merge") != 0;
}
