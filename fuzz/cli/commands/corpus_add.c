/* ngxfuzz corpus add: runs each finding again, and keeps those that still fail in a regression
 * corpus, with all that a replay needs to know of them. */
#include "fuzz/cli/commands.h"

#include "fuzz/cli/commands/inputs.h"
#include "fuzz/exec/fault_injection.h"
#include "fuzz/report/escape.h"
#include "fuzz/report/finding_folder.h"
#include "fuzz/report/ownership.h"
#include "fuzz/report/progress.h"
#include "fuzz/report/summary_json.h"
#include "fuzz/report/terminal.h"
#include "model/error.h"
#include "model/shrink.h"
#include "model/signature.h"
#include "oracles/table.h"
#include "prober/host/files.h"
#include "prober/host/redact.h"
#include "prober/target/needs.h"

enum {
    HASH_LENGTH = 12,
    /* A rate is measured until the failure has shown so often, so a rare one gets more runs. */
    WANTED_SHOWINGS = 10,
    MOST_RUNS = 300,
};

typedef struct {
    const Options *options;
    const char *out;
    const char *corpus;
    const char *version; /* of nginx, or NULL */
    GPtrArray *present;  /* of Input: the corpus as it was */
    Summary *summary;    /* for the campaigns, and never shown */
    Campaign *campaign;  /* on the latest finding's target, or NULL if that cannot be run */
    char *target_text;   /* that target */
} Addition;

static void append_file_name(GString *text, const char *lead, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_string_append_printf(text, "%s%s", lead, name);
}

/* Names only: folders, like pids, would mean nothing on the machines that the corpus moves to. */
static char *describe_target(const TargetOptions *target, const char *version)
{
    g_autoptr(GString) text = g_string_new("nginx");
    if (version && *version)
        g_string_append_printf(text, " %s", version);
    if (!target)
        return escape_line(text->str);
    append_file_name(text, ", ", target->conf ? target->conf : "the embedded config");
    for (GStrv conf = target->alt_confs; conf && *conf; conf++)
        append_file_name(text, ", --alt-conf ", *conf);
    for (GStrv module = target->modules; module && *module; module++)
        append_file_name(text, ", --module ", *module);
    for (GStrv directive = target->directives; directive && *directive; directive++)
        g_string_append_printf(text, ", --directive '%s'", *directive);
    if (target->workers > 0)
        g_string_append_printf(text, ", --workers %u", target->workers);
    return escape_line(text->str);
}

/* A corpus is committed and uploaded, so it gets no value of --env, and nothing that opens the
 * sandbox of the machine that replays it. --strict is for each replay to choose. */
static char *options_to_keep(const TargetOptions *target, const char *corpus)
{
    g_autoptr(TargetOptions) kept = target_options_copy(target);
    g_clear_pointer(&kept->env, g_strfreev);
    g_clear_pointer(&kept->rules.allow_write, g_strfreev);
    kept->strict = kept->rules.on_host = kept->rules.no_hold_links = false;
    g_autofree char *text = target_options_print(kept);
    g_autofree char *folder = realpath(corpus, NULL);
    g_autofree char *line = target_text_portable(text, folder ? folder : corpus, true);
    return strlen(line) + strlen("# options: ") < SEQUENCE_LINE_LIMIT ? g_steal_pointer(&line)
                                                                      : NULL;
}

/* The name comes from the steps, so that no wording, seed or machine changes it. */
static char *entry_path(const char *corpus, const Finding *finding, const char *salt)
{
    g_autofree char *steps = sequence_print(finding->shrunk);
    g_autofree char *salted = g_strconcat(steps, salt, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, salted, -1);
    g_autofree char *name =
        g_strdup_printf("%s-%.*s.seq", oracle_name(finding->failure.oracle), HASH_LENGTH, hash);
    return g_build_filename(corpus, name, NULL);
}

/* The finding's own, with the command line's flags on top; or NULL. */
static TargetOptions *target_of(const Addition *addition, const Finding *finding)
{
    const Options *options = addition->options;
    g_autoptr(TargetOptions) target = target_options_copy(options->target);
    g_autofree char *path = g_build_filename(addition->out, finding->folder, "target.json", NULL);
    return options->target_given || target_options_load(target, path, NULL)
               ? g_steal_pointer(&target)
               : NULL;
}

static void start_campaign(Addition *addition, const TargetOptions *target)
{
    g_autofree char *text = target ? target_options_print(target) : NULL;
    if (g_strcmp0(text, addition->target_text) == 0)
        return;
    g_clear_pointer(&addition->campaign, campaign_free);
    g_free(addition->target_text);
    addition->target_text = g_steal_pointer(&text);
    g_autoptr(GError) error = NULL;
    if (target)
        addition->campaign = command_campaign(addition->options, PURPOSE_REPLAY, target,
                                              addition->summary, g_get_monotonic_time(), &error);
    if (error)
        progress_say("warning: cannot run the target, so its findings are not checked: %s",
                     error->message);
}

typedef struct {
    guint shown;
    guint judged;
} Showings;

/* Runs `*sequence` until it has shown the signature `wanted` times, or in none of `patience` runs.
 * From the first that does, its failing allocations have their names. */
static Showings measure(Campaign *campaign, Sequence **sequence, const char *signature,
                        guint wanted, guint patience)
{
    const Order order = {.trial = {TRIAL_REPLAY, .must_reach = true}};
    Showings showings = {0};
    for (guint run = 0;
         showings.shown < wanted && run < MIN(showings.shown ? MOST_RUNS : patience, MOST_RUNS);
         run++) {
        const RunResult *result = campaign_run(campaign, order, *sequence, "measuring");
        if (!result)
            break;
        bool shown = false;
        for (guint index = 0; index < result->failure_count; index++)
            shown |= failure_matches(&result->failures[index], signature);
        const bool hidden =
            result->error[0] || result->unjudged[0] || run_result_fatal_failure(result);
        showings.judged += shown || !hidden;
        if (shown && showings.shown++ == 0) {
            g_autoptr(Sequence) counted = *sequence;
            *sequence = sequence_name_allocations(counted, result);
        }
    }
    return showings;
}

static bool is_same_target(const Input *input, const char *options)
{
    return !input->facts->options || !options || g_str_equal(input->facts->options, options);
}

/* A file with the same signature and other steps guards against the bug only if it still fails. */
static const Input *find_present(const Addition *addition, const Finding *finding,
                                 const char *options)
{
    for (guint index = 0; index < addition->present->len; index++) {
        const Input *input = g_ptr_array_index(addition->present, index);
        const Facts *facts = input->facts;
        if (input->error || input->target || !is_same_target(input, options))
            continue;
        if (facts->signature && sequence_compare(input->sequence, finding->shrunk) == 0)
            return input;
        g_autoptr(Sequence) steps = sequence_copy(input->sequence);
        if (addition->campaign && facts->signature &&
            failure_matches(&finding->failure, facts->signature) &&
            measure(addition->campaign, &steps, finding->failure.signature, 1,
                    runs_to_see(facts->reproduced, facts->attempts))
                    .shown > 0)
            return input;
    }
    return NULL;
}

/* Brings the finding's rate up to date. Returns false if it is shown to be gone. */
static bool still_fails(Campaign *campaign, Finding *finding)
{
    const guint needed = runs_to_see(finding->reproduced, finding->attempts);
    const Showings now =
        measure(campaign, &finding->shrunk, finding->failure.signature, WANTED_SHOWINGS, needed);
    if (now.shown > 0) {
        finding->reproduced = now.shown;
        finding->attempts = now.judged;
    } else if (now.judged < needed) {
        progress_say("warning: %s did not show, but too few runs were judged to call it gone",
                     finding->failure.signature);
    }
    return now.shown > 0 || now.judged < needed;
}

static bool write_entry(const Addition *addition, const Finding *finding,
                        const TargetOptions *target, Facts *facts, const char *path, GError **error)
{
    const Campaign *campaign = addition->campaign;
    facts->reproduced = finding->reproduced;
    facts->attempts = finding->attempts;
    if (campaign) {
        g_ptr_array_unref(facts->needs);
        facts->needs =
            target_needs(campaign->prepared->target, finding->shrunk, &finding->failure.stack);
    }
    g_autofree char *shown = describe_target(
        target, campaign ? campaign->prepared->target->binary.version : addition->version);
    g_autofree char *remark = g_strconcat("target: ", shown, NULL);
    g_autofree char *text = finding_sequence_text(finding, finding->shrunk, remark, facts, NULL);
    return file_write(path, text, -1, error);
}

/* Returns what became of it, for people, or NULL with an error. */
static char *add_finding(Addition *addition, Finding *finding, GError **error)
{
    const char *signature = finding->failure.signature;
    if (!oracle_row(finding->failure.oracle)->line)
        redact_allow(signature);
    if (finding->known && !addition->options->target->strict)
        return g_strdup_printf("left out %s: it is known, and only --strict adds those", signature);
    g_autoptr(TargetOptions) target = target_of(addition, finding);
    g_autoptr(Facts) facts = facts_parse("");
    facts->options = target ? options_to_keep(target, addition->corpus) : NULL;
    redact_add_settings(target ? target->env : NULL);
    start_campaign(addition, target);
    const Input *present = find_present(addition, finding, facts->options);
    if (present)
        return g_strdup_printf("already there %s: %s", present->path, signature);
    if (addition->campaign && !still_fails(addition->campaign, finding))
        return g_strdup_printf("left out %s: it no longer fails", signature);
    if (interrupted())
        return g_strdup_printf("left out %s: interrupted", signature);

    /* The same steps may be there for another target. */
    g_autofree char *plain = entry_path(addition->corpus, finding, NULL);
    g_autofree char *salted = entry_path(addition->corpus, finding, facts->options);
    const char *path = path_is_taken(plain) ? salted : plain;
    if (path_is_taken(path))
        return g_strdup_printf("already there %s: %s", path, signature);
    if (!write_entry(addition, finding, target, facts, path, error))
        return NULL;
    GPtrArray *added = inputs_read_all(addition->options, (char *[]){(char *)path, NULL}, error);
    if (!added)
        return NULL;
    g_ptr_array_extend_and_steal(addition->present, added);
    return g_strdup_printf("added %s: %s", path, signature);
}

static bool add_each(Addition *addition, const GPtrArray *findings, GError **error)
{
    for (guint index = 0; index < findings->len && !interrupted(); index++) {
        g_autofree char *line = add_finding(addition, findings->pdata[index], error);
        progress_end();
        if (!line)
            return false;
        g_autofree char *shown = escape_line(line);
        g_autofree char *output = g_strconcat(shown, "\n", NULL);
        if (!terminal_print(output, error))
            return false;
    }
    return findings->len > 0 || terminal_print("no finding to add\n", error);
}

static bool add_findings(const Options *options, GError **error)
{
    const char *out = options->paths[0];
    const char *corpus = options->paths[1];
    g_autoptr(Summary) summary = summary_load(out, NULL);
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) findings = findings_load_all(out, problems);
    if (!summary && findings->len == 0)
        return fail(error, ERROR_INPUT,
                    "%s holds no results of ngxfuzz; the order is OUT_DIR, then CORPUS_DIR", out);
    if (!findings_label(findings, options->target->known, NULL, error))
        return false;
    if (g_mkdir_with_parents(corpus, 0777) != 0)
        return fail_errno(error, "cannot make %s", corpus);
    for (guint i = 0; i < problems->len; i++)
        progress_say("left out: %s", (const char *)problems->pdata[i]);
    redact_allow(corpus);
    g_autoptr(GPtrArray) present = inputs_read_all(options, options->paths + 1, error);
    g_autoptr(Summary) runs = summary_new("corpus add");
    Addition addition = {options,        out, corpus, summary ? summary->nginx : NULL, present,
                         .summary = runs};
    const bool added = present && add_each(&addition, findings, error);
    g_clear_pointer(&addition.campaign, campaign_free);
    g_free(addition.target_text);
    return added;
}

ExitStatus command_corpus_add(const Options *options, GError **error)
{
    if (!add_findings(options, error))
        return EXIT_USAGE;
    return interrupted() ? EXIT_UNJUDGED : EXIT_CLEAN;
}
