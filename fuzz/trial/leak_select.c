/* Chooses which suspects to repeat, so that what is settled does not eat the time. */
#include "fuzz/trial/trial.h"

#include "oracles/growth.h"

#include <string.h>

enum {
    SEARCH_WINDOW_LIMIT = 32,
    /* Each moves the clocks on by some months. */
    WINDOWS_ON_ONE_BOOT = 48,
    /* Seconds that a search may spend on suspects before their share of its time counts. */
    ALLOWANCE = 3,
};
#define LEAK_SHARE 0.3

typedef enum { NOTE_DISMISSED = 1, NOTE_EXPLAINED, NOTE_WARMS_UP, NOTE_UNDECIDED } Note;

/* What came of repeating a window. The sets have a bit for each oracle. */
typedef struct {
    bool complete; /* the repetitions could be made */
    guint64 failed;
    guint64 undecided; /* it still grew, below a bound that the config gives */
} Repetition;

static guint64 note_key(Note note, const Suspect *suspect, guint64 shape)
{
    const guint64 what =
        (guint64)suspect->key << 16 | suspect->figure << 8 | suspect->role << 4 | note;
    return hash_mix(hash_mix(0, what), shape);
}

/* A leak that one step is known to cause explains any window with that step in it. */
static bool is_explained(const Memo *memo, const Suspect *suspect)
{
    const Window *window = &suspect->window;
    for (guint index = 0; index < window->shape_count; index++) {
        if (memo_has(memo, note_key(NOTE_EXPLAINED, suspect, window->shapes[index])))
            return true;
    }
    return memo_has(memo, note_key(NOTE_EXPLAINED, suspect, window->shape));
}

/* Once a figure has been seen to warm up, a search looks at it again only when the same steps
 * raise it twice, as those of any leak soon do. */
static bool is_dismissed(const Memo *memo, const Trial *trial, const Suspect *suspect)
{
    return memo_has(memo, note_key(NOTE_DISMISSED, suspect, suspect->window.shape)) ||
           (trial->kind == TRIAL_SEARCH && !suspect->repeated &&
            memo_has(memo, note_key(NOTE_WARMS_UP, suspect, 0)));
}

static Repetition repeat_once(Runner *runner, const Trial *trial, const Sequence *sequence,
                              const Suspect *suspect)
{
    /* The run that is recorded gives the figures for the report, and is judged as a replay of its
     * sequence will be. */
    const bool seeking = trial->kind == TRIAL_SEEK;
    RunOptions run_options = {.work = confirm_leak,
                              .sequence = sequence,
                              .suspect = suspect,
                              .trial.kind = seeking && trial->record ? TRIAL_REPLAY : trial->kind,
                              .brief = seeking && !trial->record};
    const RunOutput *output = runner_run(runner, RUN_SPARE, &run_options);
    if (run_options.brief && output->result.failure_count == 0) {
        run_options.brief = false;
        output = runner_run(runner, RUN_SPARE, &run_options);
    }
    Repetition repetition = {output->complete, 0, 0};
    for (OracleId oracle = 0; oracle < ORACLE_COUNT; oracle++)
        repetition.undecided |= (guint64)(output->result.tallies[oracle].inconclusive > 0)
                                << oracle;
    for (guint index = 0; index < output->result.failure_count; index++) {
        const Failure *failure = &output->result.failures[index];
        /* Anything else would not show again in a replay of the sequence as it is. */
        if (failure->nature != NATURE_LEAK)
            continue;
        run_result_adopt(&runner->outputs[RUN_MAIN]->result, failure);
        repetition.failed |= (guint64)1 << failure->oracle;
    }
    return repetition;
}

static Repetition repeat_window(Runner *runner, const Trial *trial, const Sequence *sequence,
                                const Suspect *suspect)
{
    const Repetition alone = repeat_once(runner, trial, sequence, suspect);
    Suspect wider = *suspect;
    if (!alone.complete || alone.failed ||
        (alone.undecided & (guint64)1 << figure_oracle(suspect->figure)) || !suspect_widen(&wider))
        return alone;
    return repeat_once(runner, trial, sequence, &wider);
}

static void note_results(Memo *memo, const RunOutput *output, const Suspect *tried,
                         Repetition repetition)
{
    for (guint index = 0; index < output->suspect_count && repetition.complete; index++) {
        const Suspect *suspect = &output->suspects[index];
        if (!suspects_share_window(tried, suspect))
            continue;
        const guint64 bit = (guint64)1 << figure_oracle(suspect->figure);
        const bool leaks = repetition.failed & bit;
        if (!leaks)
            memo_add(memo, note_key(NOTE_WARMS_UP, suspect, 0));
        if (!leaks && (repetition.undecided & bit))
            memo_add(memo, note_key(NOTE_UNDECIDED, suspect, 0));
        memo_add(memo,
                 note_key(leaks ? NOTE_EXPLAINED : NOTE_DISMISSED, suspect, suspect->window.shape));
    }
}

static bool can_afford(const Runner *runner, const Trial *trial, const Suspect *suspect,
                       guint tried)
{
    if (trial->kind != TRIAL_SEARCH)
        return true;
    /* What only looks like a warm-up does not hold back the first verdict. */
    if (!suspect->repeated && runner->searching == 0)
        return false;
    return tried < SEARCH_WINDOW_LIMIT &&
           runner->repeating <= ALLOWANCE + LEAK_SHARE * runner->searching;
}

/* One window is one check for each oracle, however many of the heap's buckets rose in it. */
static bool is_counted(const RunOutput *output, guint position)
{
    const Suspect *suspect = &output->suspects[position];
    for (guint index = 0; index < position; index++) {
        const Suspect *earlier = &output->suspects[index];
        if (earlier->figure == suspect->figure && earlier->window.shape == suspect->window.shape)
            return true;
    }
    return false;
}

static int by_window_length(gconstpointer first, gconstpointer second, gpointer data G_GNUC_UNUSED)
{
    const Window *one = &((const Suspect *)first)->window;
    const Window *other = &((const Suspect *)second)->window;
    return (int)(one->last - one->first) - (int)(other->last - other->first);
}

static bool has_same_figure(const Suspect *first, const Suspect *second)
{
    return note_key(0, first, 0) == note_key(0, second, 0);
}

/* Whether what comes of one that is chosen will settle this suspect too, if that one is cleared. */
static bool is_represented(const GArray *chosen, const Trial *trial, const Suspect *suspect)
{
    for (guint index = 0; index < chosen->len; index++) {
        const Suspect *other = &g_array_index(chosen, Suspect, index);
        if (suspects_share_window(other, suspect) ||
            (trial->kind == TRIAL_SEARCH && !suspect->repeated && has_same_figure(other, suspect)))
            return true;
    }
    return false;
}

static int by_window_end(gconstpointer first, gconstpointer second)
{
    return (int)((const Suspect *)first)->window.last - (int)((const Suspect *)second)->window.last;
}

/* One suspect for each window that has to be repeated, in the order of the sequence. */
static GArray *choose_windows(const Runner *runner, const Trial *trial, const Memo *memo)
{
    const RunOutput *output = runner->outputs[RUN_MAIN];
    GArray *chosen = g_array_new(false, false, sizeof(Suspect));
    for (guint index = 0; index < output->suspect_count; index++) {
        const Suspect *suspect = &output->suspects[index];
        if (trial_wants(trial, figure_oracle(suspect->figure)) && !is_explained(memo, suspect) &&
            !is_dismissed(memo, trial, suspect) && !is_represented(chosen, trial, suspect) &&
            can_afford(runner, trial, suspect, chosen->len))
            g_array_append_val(chosen, *suspect);
    }
    g_array_sort(chosen, by_window_end);
    return chosen;
}

static void screen_on_one_boot(Runner *runner, const Trial *trial, const Sequence *sequence,
                               Memo *memo, const Suspect *windows, guint count)
{
    const RunOutput *output = runner->outputs[RUN_MAIN];
    g_autoptr(GArray) suspects = g_array_new(false, false, sizeof(Suspect));
    for (const Suspect *window = windows; window < windows + count; window++) {
        g_array_append_val(suspects, *window);
        for (guint index = 0; index < output->suspect_count; index++) {
            Suspect other = output->suspects[index];
            if (!suspects_share_window(window, &other) || has_same_figure(window, &other))
                continue;
            other.window = window->window;
            g_array_append_val(suspects, other);
        }
    }
    const RunOutput *screened = runner_run(runner, RUN_SPARE,
                                           &(RunOptions){.work = screen_leaks,
                                                         .sequence = sequence,
                                                         .trial.kind = trial->kind,
                                                         .suspect = (Suspect *)suspects->data,
                                                         .suspect_count = suspects->len});
    for (guint index = 0; index < screened->suspect_count; index++)
        note_results(memo, output, &screened->suspects[index], (Repetition){.complete = true});
}

/* Nearly all suspects are caches and warm-ups, and need no boot of their own. */
static void screen_suspects(Runner *runner, const Trial *trial, const Sequence *sequence,
                            Memo *memo)
{
    const gint64 start = g_get_monotonic_time();
    g_autoptr(GArray) windows = choose_windows(runner, trial, memo);
    for (guint first = 0; first + 1 < windows->len; first += WINDOWS_ON_ONE_BOOT)
        screen_on_one_boot(runner, trial, sequence, memo, &g_array_index(windows, Suspect, first),
                           MIN(windows->len - first, WINDOWS_ON_ONE_BOOT));
    if (trial->kind == TRIAL_SEARCH)
        runner->repeating += seconds_since(start);
}

void trial_check_leaks(Runner *runner, const Trial *trial, const Sequence *sequence)
{
    RunOutput *output = runner->outputs[RUN_MAIN];
    RunResult *result = &output->result;
    const guint failures = result->failure_count;
    g_autoptr(Memo) own = trial->kind == TRIAL_SEARCH || !output->suspect_count ? NULL : memo_new();
    Memo *memo = own ? own : runner->prepared->memo;
    /* The sort must be stable. GLib has the successor of this one only from 2.82. */
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    g_qsort_with_data(output->suspects, (gint)output->suspect_count, sizeof(Suspect),
                      by_window_length, NULL);
    G_GNUC_END_IGNORE_DEPRECATIONS
    screen_suspects(runner, trial, sequence, memo);

    for (guint index = 0, tried = 0; index < output->suspect_count; index++) {
        const Suspect *suspect = &output->suspects[index];
        const OracleId oracle = figure_oracle(suspect->figure);
        if (trial->kind == TRIAL_SEEK && run_result_find(result, trial->sought.signature))
            return;
        /* A new leak is reported at once. The other suspects will turn up again. */
        if (trial->kind == TRIAL_SEARCH && result->failure_count > failures &&
            run_result_has_new_failure(runner->prepared, result))
            return;
        if (!trial_wants(trial, oracle) || is_explained(memo, suspect))
            continue;
        if (!is_dismissed(memo, trial, suspect) && can_afford(runner, trial, suspect, tried++)) {
            const gint64 start = g_get_monotonic_time();
            note_results(memo, output, suspect, repeat_window(runner, trial, sequence, suspect));
            if (trial->kind == TRIAL_SEARCH)
                runner->repeating += seconds_since(start);
        }
        if (is_counted(output, index))
            continue;
        if (is_dismissed(memo, trial, suspect) &&
            !memo_has(memo, note_key(NOTE_UNDECIDED, suspect, 0)))
            result->tallies[oracle].passed++;
        else if (!is_explained(memo, suspect))
            result->tallies[oracle].inconclusive++;
    }
}
