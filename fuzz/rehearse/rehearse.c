/* The order of a rehearsal, what its summary says about the target, and what may be shown. */
#include "fuzz/rehearse/rehearse.h"

#include "fuzz/exec/prepared_target.h"
#include "fuzz/rehearse/parts.h"
#include "model/error.h"
#include "prober/host/redact.h"

#include <string.h>

static void rehearser_clear(Rehearser *rehearser)
{
    for (MoveSide side = 0; side < SIDE_COUNT; side++)
        g_clear_pointer(&rehearser->answers[side], g_ptr_array_unref);
    g_clear_pointer(&rehearser->sandbox, sandbox_close);
    g_clear_pointer(&rehearser->probes, g_ptr_array_unref);
    g_array_unref(rehearser->differences);
    g_hash_table_unref(rehearser->changed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rehearser, rehearser_clear)

static char *describe_move(const Target *target)
{
    const char *before = move_config(target, SIDE_OLD)->text->path;
    const char *after = move_config(target, SIDE_NEW)->text->path;
    const bool same = g_str_equal(before, after);
    if (!target->machine->next)
        return same ? g_strdup("a reload of the same config")
                    : g_strconcat("a reload into ", after, NULL);
    const Binary *next = &target->machine->next_binary;
    return g_strdup_printf("an upgrade from %s %s to %s %s%s%s, and its rollback",
                           target->binary.product, target->binary.version, next->product,
                           next->version, same ? "" : " with ", same ? "" : after);
}

static void describe_target(const Rehearser *rehearser)
{
    const Target *target = rehearser->target;
    Summary *summary = rehearser->summary;
    summary->nginx = g_strdup(target->binary.version);
    summary->target =
        g_strdup_printf("%s with %s", target->binary.path,
                        target->embedded ? "the embedded config" : target->options->conf);
    summary->strict = target->options->strict;
    lines_add_all(summary->stand_ins, target->stand_ins);
    lines_add_all(summary->sandbox, sandbox_plan_notes(target->plan));
    lines_add_all(summary->notes, target->warnings);
    rehearser->result->move = describe_move(target);
}

/* From a name to its Reach, which is made when it is first asked for. */
static Reach *reach_named(GHashTable *by_name, GPtrArray *reaches, const char *name)
{
    Reach *reach = g_hash_table_lookup(by_name, name);
    if (!reach) {
        reach = reach_add(reaches, name);
        g_hash_table_insert(by_name, reach->name, reach);
    }
    return reach;
}

static void count_reply(Reach *reach, const Behaviour *answer)
{
    const char *status = behaviour_get(answer, SEEN_STATUS);
    reach->count++;
    reach_add_status(reach, status_by_name(status), 1, behaviour_get(answer, SEEN_LOGGED));
}

/* What the new config answered, by listener and by location. */
static void count_replies(const Rehearser *rehearser)
{
    const Target *target = rehearser->target;
    const Config *config = move_config(target, SIDE_NEW);
    Summary *summary = rehearser->summary;
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < config->listeners->len; i++) {
        const Listener *listener = config->listeners->pdata[i];
        reach_named(by_name, summary->listeners, listener->name)->obstacle =
            listener->protocols ? NULL : g_strdup(listener->obstacle);
    }
    for (guint i = 0; i < rehearser->probes->len; i++) {
        const Request *request = ((const Probe *)rehearser->probes->pdata[i])->request;
        const Behaviour *answer = rehearser->answers[SIDE_NEW]->pdata[i];
        const Listener *listener = config_listener(config, request);
        if (!listener || !behaviour_get(answer, SEEN_STATUS))
            continue;
        count_reply(reach_named(by_name, summary->listeners, listener->name), answer);
        const int route = config_route(target, config, request);
        if (route >= 0)
            count_reply(reach_named(by_name, summary->locations,
                                    surface_route(target->surface, (guint)route)->name),
                        answer);
    }
}

/* A short word in lower case is likely to be part of a path, and not a secret. */
static void allow_plain_words(const char *url)
{
    enum { LONGEST_WORD = 12 };
    g_autofree char *path = g_strndup(url, strcspn(url, "?"));
    g_auto(GStrv) words = g_strsplit_set(path, "/.-_", -1);
    for (char **word = words; *word; word++)
        if (strlen(*word) <= LONGEST_WORD && !(*word)[strspn(*word, G_CSET_a_2_z)])
            redact_allow(*word);
}

/* Their values are policies for browsers, or names that a certificate makes public. */
static bool has_public_value(const char *what)
{
    return g_regex_match_simple(
        "^(certificate|upstream header Host|header (Access-Control-.*|Cache-Control|Content-Type|"
        "Content-Encoding|Cross-Origin-.*|Permissions-Policy|Pragma|Referrer-Policy|Vary|"
        "Strict-Transport-Security|X-Content-Type-Options|X-Frame-Options|X-Robots-Tag|"
        "X-Permitted-Cross-Domain-Policies|X-Xss-Protection))$",
        what, 0, 0);
}

static void allow_change(const BehaviourChange *change)
{
    const char *const values[] = {change->before, change->after};
    redact_allow(change->what);
    for (gsize i = 0; i < G_N_ELEMENTS(values); i++) {
        if (has_public_value(change->what))
            redact_allow(values[i]);
        else if (g_str_equal(change->what, SEEN_REDIRECT))
            allow_plain_words(values[i]);
    }
}

static void allow_names(const Rehearser *rehearser)
{
    const Target *target = rehearser->target;
    redact_target(target);
    redact_allow(rehearser->result->move);
    if (target->machine->next)
        redact_allow_program(target->machine->next->path);
    const GPtrArray *directives = move_config(target, SIDE_NEW)->text->tree->directives;
    for (guint i = 0; i < directives->len; i++)
        redact_allow(((const Directive *)directives->pdata[i])->name);
    for (guint i = 0; i < rehearser->result->lines[LINES_UNREACHED]->len; i++)
        redact_allow(rehearser->result->lines[LINES_UNREACHED]->pdata[i]);
    for (guint i = 0; rehearser->probes && i < rehearser->probes->len; i++) {
        const Request *request = ((const Probe *)rehearser->probes->pdata[i])->request;
        redact_allow(request->host);
        allow_plain_words(request->path);
    }
    for (guint i = 0; i < rehearser->result->changes->len; i++)
        allow_change(rehearser->result->changes->pdata[i]);
}

static void note_missing_files(const Rehearser *rehearser)
{
    g_autoptr(GPtrArray) lacks = move_lacks(rehearser->target);
    for (guint i = 0; i < lacks->len; i++) {
        redact_allow(lacks->pdata[i]);
        rehearsal_say(rehearser->result, LINES_FAILURES, "%s", (const char *)lacks->pdata[i]);
    }
    if (lacks->len > 0)
        rehearsal_say(
            rehearser->result, LINES_FAILURES,
            "only the new config names that; if the real server has it, pass --stand-ins");
}

static bool note_rejection(const Rehearser *rehearser, bool stand_ins, GError **error)
{
    const char *refusal = rehearser->target->refusal;
    if (stand_ins && strstr(refusal, "No such file"))
        return fail(error, ERROR_INPUT, "--stand-ins cannot make up this file: %s", refusal);
    g_autofree char *reason =
        move_locate_complaint(rehearser->target, rehearser->differences, refusal);
    rehearsal_say(rehearser->result, LINES_FAILURES, "%s", reason);
    rehearser->result->restart = RESTART_FAILS;
    return true;
}

static bool make_runs(Rehearser *rehearser, GError **error)
{
    Target *target = rehearser->target;
    rehearser->probes = probes_derive(target, rehearser->differences);
    if (rehearser->probes->len == 0)
        summary_unjudged(rehearser->summary, "neither config has a listener that can be spoken to");
    net_preload(&target->credentials);
    rehearser->sandbox = sandbox_open(target->plan, error);
    if (!rehearser->sandbox || !move_try(rehearser, error))
        return false;
    if (rehearser->result->restart != RESTART_FAILS && !changes_find(rehearser, error))
        return false;
    if (!rehearser->answers[SIDE_NEW])
        return true;
    count_replies(rehearser);
    unreached_list(rehearser);
    return !rehearser->goes_through || in_flight_try(rehearser, error);
}

bool rehearse(const TargetOptions *options, bool stand_ins, Summary *summary, GError **error)
{
    redact_add_settings(options->env);
    g_autoptr(Target) target = target_prepare(options, error);
    if (!target)
        return false;
    summary->rehearsal = rehearsal_new();
    g_auto(Rehearser) rehearser = {
        .target = target,
        .summary = summary,
        .result = summary->rehearsal,
        .differences = config_diff(move_config(target, SIDE_OLD)->text->tree,
                                   move_config(target, SIDE_NEW)->text->tree),
        .upgrades = target->machine->next != NULL,
        .changed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    if (!stand_ins)
        note_missing_files(&rehearser);
    const bool lacks = summary->rehearsal->lines[LINES_FAILURES]->len > 0;
    const bool ran = target->refusal ? note_rejection(&rehearser, stand_ins, error)
                                     : make_runs(&rehearser, error);
    if (lacks && summary->rehearsal->restart != RESTART_FAILS)
        summary->rehearsal->restart = RESTART_LACKS;
    describe_target(&rehearser);
    allow_names(&rehearser);
    return ran;
}
