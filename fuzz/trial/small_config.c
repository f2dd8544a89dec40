/* Tries each smaller config as edits before the sequence, since those need no new target. Only the
 * result is tried as a target of its own. */
#include "fuzz/trial/small_config.h"

#include "model/config/change.h"
#include "model/config/minimize.h"
#include "prober/host/files.h"
#include "prober/host/scratch.h"
#include "prober/target/edited.h"
#include "prober/target/plans.h"

#include <string.h>

typedef struct {
    ConfigTest test;
    Runner *runner;
    const Sequence *sequence;
    const ConfigShrinking *wanted;
    const ConfigTree *whole;
    GHashTable *sound; /* digests of the configs that did not fail */
} ConfigSearch;

/* The signature of a difference from a twin names its location, and a smaller config may give that
 * location another name. So such a failure is matched by its oracle and reason alone. */
static bool shows(const ConfigSearch *search, Runner *runner, const Sequence *sequence)
{
    const ConfigShrinking *wanted = search->wanted;
    const bool anywhere = wanted->sought.nature == NATURE_DIFFERENCE;
    const Trial trial = {anywhere ? TRIAL_REPLAY : TRIAL_SEEK, .sought = wanted->sought};
    for (guint turn = 0; turn < wanted->tries; turn++) {
        const RunResult *result = trial_run(runner, &trial, sequence);
        for (guint index = 0; index < result->failure_count; index++) {
            const Failure *failure = &result->failures[index];
            if (anywhere ? failure->oracle == wanted->sought.oracle &&
                               g_str_equal(failure->reason, wanted->reason)
                         : g_str_equal(failure->signature, wanted->sought.signature))
                return true;
        }
    }
    return false;
}

static void append_taking(Sequence *sequence, Step *step)
{
    sequence_append(sequence, step);
    step_unref(step);
}

/* Edits that put `text` in place of the whole config. The last directive goes first, so that those
 * which are named by their order keep their names. */
static Sequence *replacement(const ConfigTree *whole, const char *text)
{
    g_autoptr(ConfigTree) tree = config_parse_text(text);
    Sequence *edits = sequence_new();
    for (guint index = whole->root->children->len; index-- > 0;) {
        const Directive *old = whole->root->children->pdata[index];
        if (old->file == whole->root->file)
            append_taking(edits, change_new(EDIT_REMOVE, old, NULL));
    }
    for (guint index = 0; tree && index < tree->root->children->len; index++) {
        const Directive *fresh = tree->root->children->pdata[index];
        const gsize name_end = fresh->start + strlen(fresh->name);
        g_autofree char *rest = g_strndup(text + name_end, fresh->close + 1 - name_end);
        Step *step = change_new(EDIT_ADD, whole->root, rest);
        step->directive = g_strdup(fresh->name);
        append_taking(edits, step);
    }
    return edits;
}

/* Edits that nginx refuses are left out, and then the user's own config runs. */
static bool boots_edited(Runner *runner, const Sequence *sequence)
{
    g_autoptr(Sequence) planned = runner_plan(runner, sequence, NULL);
    return planned && planned->boot_conf;
}

static bool still_fails(ConfigTest *test, const char *text)
{
    ConfigSearch *search = (ConfigSearch *)test;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    test->spent = g_get_monotonic_time() >= search->wanted->deadline;
    if (test->spent || g_hash_table_contains(search->sound, digest))
        return false;
    g_autoptr(Sequence) sequence = replacement(search->whole, text);
    sequence->poison = search->sequence->poison;
    sequence_extend(sequence, search->sequence);
    /* `nginx -t` may refuse it at once, or the boot during the trial. */
    if (boots_edited(search->runner, sequence) && shows(search, search->runner, sequence) &&
        boots_edited(search->runner, sequence))
        return true;
    g_hash_table_add(search->sound, g_steal_pointer(&digest));
    return false;
}

/* As someone would run it who has only this config, the modules and the steps. */
static bool fails_alone(const ConfigSearch *search, const char *text)
{
    const char *folder = scratch_folder(NULL);
    if (!folder)
        return false;
    g_autoptr(TargetOptions) options =
        target_options_copy(search->runner->prepared->target->options);
    g_free(options->conf);
    options->conf = g_build_filename(folder, "nginx.conf", NULL);
    g_clear_pointer(&options->prefix, g_free);
    g_clear_pointer(&options->modules, g_strfreev);
    g_clear_pointer(&options->directives, g_strfreev);
    g_autoptr(PreparedTarget) prepared = file_write(options->conf, text, -1, NULL)
                                             ? prepared_target_new(options, KINDS_DEFAULT, NULL)
                                             : NULL;
    g_autoptr(Runner) runner =
        prepared && prepared_target_calibrate(prepared, NULL) ? runner_new(prepared, NULL) : NULL;
    return runner && shows(search, runner, search->sequence);
}

char *trial_shrink_config(Runner *runner, const Sequence *sequence, const ConfigShrinking *wanted)
{
    g_autoptr(GHashTable) sound = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ConfigSearch search = {{still_fails, false},
                           runner,
                           sequence,
                           wanted,
                           target_editable_tree(runner->prepared->target),
                           sound};
    g_autofree char *whole = config_print_flat(search.whole->root, NULL);
    if (!still_fails(&search.test, whole))
        return NULL;
    g_autofree char *small = config_minimize(whole, &search.test);
    g_autofree char *neutral = config_neutralize(small, &search.test);
    g_autoptr(GString) text = g_string_new(neutral);
    g_string_replace(text, PRIVATE, "/tmp", 0);
    const char *remark =
        search.test.spent
            ? "The time ended first: `ngxfuzz shrink -o` makes this smaller and more neutral."
        : fails_alone(&search, text->str)
            ? "The steps fail on this config alone. Values that they need are still the original's."
            : "The steps fail on this config only with the files and options of the original.";
    return g_strconcat("# ", remark, "\n", text->str, NULL);
}
