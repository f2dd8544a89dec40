/* What each step kind takes, when it applies and what it does to the state. */
#include "model/kinds.h"

#include "model/error.h"
#include "model/suggest.h"
#include "model/text.h"

static bool is_free(const State *state, const Step *step)
{
    return state->held[step->connection] == PHASE_NONE;
}

static bool is_held(const State *state, const Step *step)
{
    return !is_free(state, step);
}

static bool changes_traffic(const State *state, const Step *step)
{
    return state->traffic != step->on;
}

static bool has_one_master(const State *state, const Step *step G_GNUC_UNUSED)
{
    return state->upgrade == UPGRADE_NONE;
}

static bool is_upgrading(const State *state, const Step *step G_GNUC_UNUSED)
{
    return state->upgrade != UPGRADE_NONE;
}

static bool has_old_workers(const State *state, const Step *step G_GNUC_UNUSED)
{
    return state->upgrade == UPGRADE_BOTH;
}

/* libfaketime makes syscalls of its own, which a trace would lay at nginx's door. */
static bool has_true_clock(const State *state, const Step *step G_GNUC_UNUSED)
{
    return !state->has_clock;
}

static void apply_hold(State *state, const Step *step)
{
    state->held[step->connection] = (guint8)step->phase;
    state->held_count++;
}

static void apply_release(State *state, const Step *step)
{
    state->held[step->connection] = PHASE_NONE;
    state->held_count--;
}

static void apply_traffic(State *state, const Step *step)
{
    state->traffic = step->on;
}

static void apply_hup(State *state, const Step *step)
{
    /* A storm writes the config once, and its signals may all coalesce into one. */
    const guint configs = step->nowait ? 1 : step->times;

    state->markers += configs;
    if (step->broken != BROKEN_NONE)
        return;
    state->master.marker = state->markers;
    state->master.generation_low += configs;
    state->master.generation_high += step->times;
    state->master.conf = step->conf;
}

static void apply_kill(State *state, const Step *step G_GNUC_UNUSED)
{
    state->kills++;
}

static void apply_usr2(State *state, const Step *step G_GNUC_UNUSED)
{
    state->upgrade = UPGRADE_BOTH;
    state->old = state->master;
    state->master = (MasterState){
        .lineage = ++state->lineages, .marker = ++state->markers, .conf = state->old.conf};
}

static void apply_winch(State *state, const Step *step G_GNUC_UNUSED)
{
    state->upgrade = UPGRADE_WINCHED;
}

static void apply_commit(State *state, const Step *step G_GNUC_UNUSED)
{
    state->upgrade = UPGRADE_NONE;
    state->old = (MasterState){0};
}

static void apply_rollback(State *state, const Step *step)
{
    state->master = state->old;
    apply_commit(state, step);
}

static void apply_locale(State *state, const Step *step)
{
    state->locale = step->locale;
}

#define REQUEST_KEYS ARG_HOST, ARG_LISTEN, ARG_HEADER, ARG_BODY, ARG_DATA, ARG_MALFORMED, ARG_PROTO
#define ON_CONNECTION                                                                              \
    .positional = {ARG_CONNECTION}, .needs = KIND_BIT(STEP_HOLD), .applies = is_held

// clang-format off
static const KindRow kinds[STEP_KIND_COUNT] = {
    [STEP_REQUEST] = {"request", "One exchange with nginx.", .weight = 70,
        .positional = {ARG_METHOD, ARG_PATH}, .keys = {REQUEST_KEYS, ARG_TIMES, ARG_EXPECT}},
    [STEP_HOLD] = {"hold", "Leave connection N open part of the way through a request.",
        .weight = 80, .positional = {ARG_CONNECTION, ARG_PHASE, ARG_METHOD, ARG_PATH},
        .keys = {REQUEST_KEYS, ARG_EXPECT}, .simpler = KIND_BIT(STEP_REQUEST),
        .applies = is_free, .apply = apply_hold},
    [STEP_FINISH] = {"finish", "Complete the held request.", .weight = 20,
        ON_CONNECTION, .apply = apply_release},
    [STEP_ABORT] = {"abort", "Reset the held connection.", .weight = 10,
        ON_CONNECTION, .simpler = KIND_BIT(STEP_FINISH), .apply = apply_release},
    [STEP_HALFCLOSE] = {"halfclose", "Shut down the sending side of the held connection.",
        .weight = 6, ON_CONNECTION, .simpler = KIND_BIT(STEP_FINISH) | KIND_BIT(STEP_ABORT)},
    [STEP_SEND] = {"send", "Write raw bytes to the held connection.", .weight = 4,
        .positional = {ARG_CONNECTION, ARG_BYTES}, .needs = KIND_BIT(STEP_HOLD),
        .applies = is_held},
    [STEP_TRAFFIC] = {"traffic", "Start or stop background requests, each of which must succeed.",
        .weight = 3, .positional = {ARG_SWITCH},
        .applies = changes_traffic, .apply = apply_traffic},
    [STEP_HUP] = {"hup", "Reload; if broken, into a config that nginx must reject.", .weight = 30,
        .keys = {ARG_BROKEN, ARG_CONF, ARG_TIMES, ARG_NOWAIT, ARG_AT}, .apply = apply_hup},
    [STEP_KILL] = {"kill", "Send SIGKILL to a worker.", .weight = 24,
        .keys = {ARG_WORKER, ARG_NOWAIT, ARG_AT}, .apply = apply_kill},
    [STEP_USR2] = {"usr2", "Start a binary upgrade.", .weight = 14, .keys = {ARG_NOWAIT},
        .simpler = KIND_BIT(STEP_HUP), .applies = has_one_master, .apply = apply_usr2},
    [STEP_WINCH] = {"winch", "Retire the old master's workers during an upgrade.", .weight = 16,
        .needs = KIND_BIT(STEP_USR2), .applies = has_old_workers, .apply = apply_winch},
    [STEP_COMMIT] = {"commit", "End the upgrade by retiring the old master.", .weight = 14,
        .needs = KIND_BIT(STEP_USR2), .applies = is_upgrading, .apply = apply_commit},
    [STEP_ROLLBACK] = {"rollback", "End the upgrade by going back to the old master.",
        .weight = 14, .needs = KIND_BIT(STEP_USR2), .simpler = KIND_BIT(STEP_COMMIT),
        .applies = is_upgrading, .apply = apply_rollback},
    [STEP_REOPEN] = {"reopen", "Rotate the logs and send SIGUSR1.", .weight = 5},
    [STEP_CLOCK] = {"clock", "Step the wall clock by N seconds; the monotonic clock stays.",
        .weight = 8, .positional = {ARG_OFFSET}},
    [STEP_WAIT] = {"wait", "Let N seconds pass on both clocks; fractions are allowed.",
        .weight = 9, .positional = {ARG_DURATION}},
    [STEP_LOCALE] = {"locale", "Switch every nginx process to a locale.", .weight = 6,
        .positional = {ARG_LOCALE}, .apply = apply_locale},
    [STEP_UPSTREAM] = {"upstream", "Spoil the next reply from an upstream.", .weight = 20,
        .positional = {ARG_FAULT}, .keys = {ARG_AFTER}, .needs = KIND_BIT(STEP_REQUEST)},
    [STEP_FAILALLOC] = {"failalloc", "Fail the Nth allocation of the next step.", .weight = 30,
        .positional = {ARG_ALLOCATION}, .needs = KIND_BIT(STEP_REQUEST)},
    [STEP_TRACE] = {"trace", "Make N requests under strace; skipped beside a clock step.",
        .weight = 5, .positional = {ARG_REQUESTS, ARG_METHOD, ARG_PATH},
        .keys = {REQUEST_KEYS, ARG_EXPECT}, .simpler = KIND_BIT(STEP_REQUEST),
        .applies = has_true_clock},
};
// clang-format on

const KindRow *kind_row(StepKind kind)
{
    return &kinds[kind];
}

const char *step_kind_name(StepKind kind)
{
    return kinds[kind].name;
}

static bool lists(const ArgumentId *list, ArgumentId id)
{
    while (*list && *list != id)
        list++;
    return *list != ARG_END;
}

bool kind_has_key(StepKind kind, ArgumentId id)
{
    return lists(kinds[kind].keys, id);
}

bool kind_takes(StepKind kind, ArgumentId id)
{
    return lists(kinds[kind].positional, id) || lists(kinds[kind].keys, id);
}

bool kind_find(const char *name, StepKind *kind)
{
    for (*kind = 0; *kind < STEP_KIND_COUNT; (*kind)++)
        if (g_ascii_strcasecmp(name, kinds[*kind].name) == 0)
            return true;
    return false;
}

char *kind_suggestion(const char *name, const char *other)
{
    const char *names[STEP_KIND_COUNT + 2] = {[STEP_KIND_COUNT] = other};

    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        names[kind] = kinds[kind].name;
    return suggestion(name, names);
}

bool kind_set_parse(const char *names, KindSet *set, GError **error)
{
    g_auto(GStrv) list = g_strsplit(names, ",", -1);
    KindSet found = 0;

    for (char **name = list; *name; name++) {
        StepKind kind;
        if (!*g_strstrip(*name))
            continue;
        if (g_ascii_strcasecmp(*name, "crashpoints") == 0) {
            found |= KIND_CRASHPOINTS;
        } else if (kind_find(*name, &kind)) {
            found |= KIND_BIT(kind);
        } else {
            g_autofree char *shown = text_excerpt(*name);
            g_autofree char *hint = kind_suggestion(*name, "crashpoints");
            return fail(error, ERROR_INPUT, "unknown step kind %s%s", shown, hint);
        }
    }
    if (!found)
        return fail(error, ERROR_INPUT, "expected a list of step kinds, such as \"kill,usr2\"");
    *set = found;
    return true;
}
