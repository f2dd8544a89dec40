/* Adds up the jobs' counters, and has llvm-cov show them. */
#include "fuzz/search/guided/lines.h"

#include "fuzz/search/guided/profile.h"
#include "model/error.h"
#include "prober/host/files.h"

#include <glib/gstdio.h>
#include <string.h>

enum { OLDEST_LLVM = 14, NEWEST_LLVM = 40 };

/* Debian gives the plain name only with the package `llvm`. */
static char *find_tool(const char *name)
{
    char *path = g_find_program_in_path(name);
    for (int version = NEWEST_LLVM; !path && version >= OLDEST_LLVM; version--) {
        g_autofree char *numbered = g_strdup_printf("%s-%d", name, version);
        path = g_find_program_in_path(numbered);
    }
    return path;
}

/* Returns what it printed. `more` may be NULL. */
static char *run_tool(const char *const *words, const GPtrArray *more, GError **error)
{
    g_autofree char *tool = find_tool(words[0]);
    if (!tool) {
        fail(error, ERROR_UNAVAILABLE, "%s is not installed (Debian: llvm)", words[0]);
        return NULL;
    }
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    for (const char *const *word = words; *word; word++)
        g_ptr_array_add(command, word == words ? tool : (gpointer)*word);
    if (more)
        g_ptr_array_extend(command, (GPtrArray *)more, NULL, NULL);
    g_ptr_array_add(command, NULL);

    g_autofree char *printed = NULL;
    g_autofree char *complaint = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)command->pdata, NULL, G_SPAWN_DEFAULT, NULL, NULL, &printed,
                      &complaint, &status, error))
        return NULL;
    if (status == 0)
        return g_steal_pointer(&printed);
    fail(error, ERROR_SYSTEM, "%s failed: %.*s", words[0], (int)strcspn(complaint, "\n"),
         complaint);
    return NULL;
}

/* Each job's counts go in as they are, since llvm-profdata sums the records of a function. */
static bool gather(const Feedback *feedbacks, guint jobs, GString *profile, GPtrArray *objects,
                   GError **error)
{
    for (guint job = 0; job < jobs; job++) {
        const GatheredCoverage *gathered = &feedbacks[job].gathered;
        for (guint index = 0; index < gathered->objects.count; index++) {
            const CoveredObject *object = &gathered->objects.entries[index];
            if (object->counter_count == 0)
                continue;
            if (!profile_append(profile, object->path, gathered->counters + object->first_counter,
                                object->counter_count, error))
                return false;
            if (g_ptr_array_find_with_equal_func(objects, object->path, g_str_equal, NULL))
                continue;
            if (objects->len > 0)
                g_ptr_array_add(objects, (gpointer) "-object");
            g_ptr_array_add(objects, (gpointer)object->path);
        }
    }
    return true;
}

static guint64 sum_of(const char *lcov, const char *label)
{
    guint64 sum = 0;
    for (const char *line = lcov; (line = strstr(line, label)); line++)
        sum += g_ascii_strtoull(line + strlen(label), NULL, 10);
    return sum;
}

/* Returns the coverage in lcov's format. */
static char *show(const char *folder, const GString *profile, const GPtrArray *objects,
                  GError **error)
{
    g_autofree char *text = g_build_filename(folder, "profile.proftext", NULL);
    g_autofree char *data = g_build_filename(folder, "profile.profdata", NULL);
    g_autofree char *info = g_build_filename(folder, "lcov.info", NULL);
    if (g_mkdir_with_parents(folder, 0777) != 0) {
        fail_errno(error, "cannot make %s", folder);
        return NULL;
    }
    if (!file_write(text, profile->str, (gssize)profile->len, error))
        return NULL;
    const char *const merging[] = {"llvm-profdata", "merge", "-o", data, text, NULL};
    const char *const showing[] = {"llvm-cov",       "show",        "-format=html",
                                   "-num-threads=1", "-output-dir", folder,
                                   "-instr-profile", data,          NULL};
    const char *const exporting[] = {"llvm-cov",       "export", "-format=lcov",
                                     "-instr-profile", data,     NULL};
    g_autofree char *merged = run_tool(merging, NULL, error);
    g_unlink(text);
    g_autofree char *shown = merged ? run_tool(showing, objects, error) : NULL;
    g_autofree char *lcov = shown ? run_tool(exporting, objects, error) : NULL;
    return lcov && file_write(info, lcov, -1, error) ? g_steal_pointer(&lcov) : NULL;
}

char *lines_report(const Feedback *feedbacks, guint jobs, const char *out)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) profile = g_string_new(NULL);
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    const bool gathered = gather(feedbacks, jobs, profile, objects, &error);
    if (gathered && objects->len == 0)
        return NULL;
    g_autofree char *folder = g_build_filename(out, "coverage", NULL);
    g_autofree char *lcov = gathered ? show(folder, profile, objects, &error) : NULL;
    if (!lcov)
        return g_strdup_printf("there is no line coverage: %s", error->message);
    return g_strdup_printf("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                           " lines were reached; %s/index.html shows which",
                           sum_of(lcov, "\nLH:"), sum_of(lcov, "\nLF:"), folder);
}
