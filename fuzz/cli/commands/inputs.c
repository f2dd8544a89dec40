/* Finds and reads sequence files. */
#include "fuzz/cli/commands/inputs.h"

#include "fuzz/report/finding_folder.h"
#include "fuzz/report/progress.h"
#include "model/config/change.h"
#include "model/error.h"
#include "model/logs/import.h"
#include "model/shrink.h"
#include "prober/host/files.h"
#include "prober/host/locales.h"
#include "prober/host/redact.h"
#include "prober/record/record.h"
#include "prober/sandbox/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* libFuzzer names its files by a SHA-1, and `fuzz` names its own by the start of a SHA-256. */
#define LIBFUZZER_NAME "(crash|timeout|oom|leak|minimized-from)-[0-9a-f]{40}$"
#define GENERATED_NAME LIBFUZZER_NAME "|(^|/)[0-9a-f]{16}\\.seq$"

static void input_free(gpointer data)
{
    Input *input = data;
    g_free(input->path);
    sequence_free(input->sequence);
    facts_free(input->facts);
    g_free(input->target);
    g_free(input->home);
    g_clear_error(&input->error);
    g_free(input);
}

static void hide_bytes(GBytes *bytes)
{
    if (bytes && g_bytes_get_size(bytes) > 0)
        redact_add_config(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Recorded and logged requests carry passwords and tokens, and a report shows a finding's steps. */
static void hide_requests(const Sequence *sequence)
{
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Step *step = sequence_step(sequence, index);
        const Request *request = step->request;
        hide_bytes(request ? request->data : step->bytes);
        if (!request)
            continue;
        redact_add(request->path);
        for (guint line = 0; line < request->headers->len; line++)
            redact_add(strchr(request->headers->pdata[line], ':'));
    }
}

/* libFuzzer's files mean what its target made of their bytes. */
static void read_input(Input *input)
{
    const char *path = input->path;
    if (g_regex_match_simple(LIBFUZZER_NAME, path, G_REGEX_RAW, 0) &&
        g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &input->error);
        const gsize length = file ? g_mapped_file_get_length(file) : 0;
        input->sequence =
            sequence_parse_lenient(length ? g_mapped_file_get_contents(file) : "", length);
        input->facts = facts_parse("");
        return;
    }
    gsize length = 0;
    g_autofree char *text = file_read_text(path, SEQUENCE_BYTE_LIMIT, &length, &input->error);
    Sequence *sequence = text ? sequence_parse(text, length, path, &input->error) : NULL;
    input->sequence = sequence ? sequence : sequence_new();
    input->facts = facts_parse(sequence ? text : "");
    input->recorded = sequence && strstr(text, RECORDED_MARK);
    if (input->recorded || (sequence && strstr(text, IMPORTED_MARK)))
        hide_requests(sequence);
}

/* A shrunk sequence whose header has no rate has it in the finding.json beside it. */
static void read_rate(Input *input, const char *folder)
{
    Facts *facts = input->facts;
    g_autoptr(Finding) finding =
        facts->signature && facts->attempts == 0 ? finding_load(folder, ".", NULL) : NULL;
    if (finding && sequence_compare(finding->shrunk, input->sequence) == 0) {
        facts->reproduced = finding->reproduced;
        facts->attempts = finding->attempts;
    }
}

static void add_file(GPtrArray *inputs, const Options *options, const char *path)
{
    Input *input = g_new0(Input, 1);
    input->path = g_strdup(path);
    input->generated = g_regex_match_simple(GENERATED_NAME, path, G_REGEX_RAW, 0);
    g_ptr_array_add(inputs, input);
    read_input(input);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autofree char *target = g_steal_pointer(&input->sequence->target);
    read_rate(input, folder);
    if (target && !options->target_given)
        input->target = g_canonicalize_filename(target, folder);
    else if (input->facts->options && !options->target_given)
        input->home = g_steal_pointer(&folder);
}

/* Links are followed. `visited` has the real paths of folders, so that none is read twice. */
static bool add_folder(GPtrArray *inputs, const Options *options, const char *path,
                       GHashTable *visited, GError **error)
{
    g_autoptr(GPtrArray) names = folder_names(path);
    char *real = names ? realpath(path, NULL) : NULL;
    if (!real)
        return fail(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
    if (!g_hash_table_add(visited, real))
        return true;
    for (guint index = 0; index < names->len; index++) {
        const char *name = g_ptr_array_index(names, index);
        g_autofree char *entry = g_build_filename(path, name, NULL);
        g_autofree char *lower = g_ascii_strdown(name, -1);
        if (name[0] == '.')
            continue;
        if (g_file_test(entry, G_FILE_TEST_IS_DIR)) {
            if (!add_folder(inputs, options, entry, visited, error))
                return false;
        } else if (g_str_has_suffix(lower, ".seq")) {
            add_file(inputs, options, entry);
        } else if (!g_file_test(entry, G_FILE_TEST_EXISTS) &&
                   g_file_test(entry, G_FILE_TEST_IS_SYMLINK)) {
            progress_say("warning: %s is a link that leads nowhere, and is left out", entry);
        }
    }
    return true;
}

GPtrArray *inputs_read_all(const Options *options, char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *paths; paths++) {
        if (!g_file_test(*paths, G_FILE_TEST_IS_DIR))
            add_file(inputs, options, *paths);
        else if (!add_folder(inputs, options, *paths, visited, error))
            return NULL;
        if (!g_file_test(*paths, G_FILE_TEST_EXISTS)) {
            g_propagate_error(error,
                              g_steal_pointer(&((Input *)inputs->pdata[inputs->len - 1])->error));
            return NULL;
        }
    }
    return g_steal_pointer(&inputs);
}

GPtrArray *inputs_read(const Options *options, char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) inputs = inputs_read_all(options, paths, error);
    for (guint index = 0; inputs && index < inputs->len; index++) {
        Input *input = g_ptr_array_index(inputs, index);
        if (input->error) {
            g_propagate_error(error, g_steal_pointer(&input->error));
            return NULL;
        }
    }
    return g_steal_pointer(&inputs);
}

bool inputs_share_target(const Input *one, const Input *other)
{
    return g_strcmp0(one->target, other->target) == 0 && g_strcmp0(one->home, other->home) == 0 &&
           (!one->home || g_str_equal(one->facts->options, other->facts->options));
}

Campaign *input_campaign(const Input *input, const Options *options, Purpose purpose,
                         Summary *summary, gint64 started_at, GError **error)
{
    g_autoptr(TargetOptions) target = target_options_copy(options->target);
    if (input->target ? !target_options_load(target, input->target, error)
                      : input->home && !target_options_parse(target, input->facts->options,
                                                             input->path, error)) {
        g_prefix_error(error, "%s: its target: ", input->path);
        return NULL;
    }
    return command_campaign(options, purpose, target, summary, started_at, error);
}

bool input_fits(const Input *input, Campaign *campaign, GError **error)
{
    const Target *target = campaign->prepared->target;
    const char *provided = NULL;
    const bool edits = sequence_kinds(input->sequence) & KIND_BIT(STEP_EDIT);
    for (guint index = 0; index < sequence_length(input->sequence); index++) {
        const Step *step = sequence_step(input->sequence, index);
        const char *point = step->at ? step->at : step->in;
        g_autoptr(GArray) places =
            point ? catalog_resolve(campaign->prepared->catalog, point, error) : NULL;
        if ((point && !places) || (step->kind == STEP_EDIT && !change_check(step, error))) {
            g_prefix_error(error, "%s:%u: ", input->path, step->line);
            return false;
        }
        if (step->conf && !target_config(target, step->conf))
            return fail(error, ERROR_INPUT,
                        "%s:%u: there is no config \"%s\"; give it to --alt-conf", input->path,
                        step->line, step->conf);
        if (step->locale && g_strcmp0(step->locale, provided) != 0 &&
            !locales_provide(provided = step->locale, error)) {
            g_prefix_error(error, "%s:%u: ", input->path, step->line);
            return false;
        }
        if (!step->request || !step->request->listen || target->surface->alt_confs->len > 0 ||
            edits || config_listener(target_config(target, NULL), step->request))
            continue;
        /* A campaign's corpus moves between targets, but a finding needs all of its steps. */
        if (input->facts->signature)
            return fail(error, ERROR_INPUT, "%s:%u: the config has no listener %s", input->path,
                        step->line, step->request->listen);
        campaign_note(campaign,
                      "%s: requests to listen=%s are skipped, as the config has no such listener",
                      input->path, step->request->listen);
    }
    return true;
}
