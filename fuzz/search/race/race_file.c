/* Reads a race file: its steps and its settings. */
#include "fuzz/search/race/race_file.h"

#include "model/error.h"
#include "model/kinds.h"
#include "prober/session/racers.h"
#include "prober/target/option_values.h"

#include <string.h>

#define OFFSET_LIMIT_NS G_GINT64_CONSTANT(4000000000)

static bool read_steps(const Race *race, json_object *root, const char *key, Sequence *steps,
                       GError **error)
{
    json_object *list = json_object_object_get(root, key);
    g_autofree char *origin = json_key_place(race->path, root, key);
    const char *line = origin + strlen(race->path);
    for (gsize index = 0; list && index < item_count(list); index++) {
        json_object *item = item_at(list, index);
        if (!json_object_is_type(item, json_type_string))
            return fail(error, ERROR_INPUT, "%s: \"%s\" takes a list of steps, each a string",
                        origin, key);
        g_autoptr(Step) step = step_parse(json_object_get_string(item), error);
        if (!step) {
            g_prefix_error(error, "%s: in \"%s\": ", origin, key);
            return false;
        }
        if (kind_has(step->kind, TRAIT_EDITS))
            return fail(error, ERROR_INPUT,
                        "%s: in \"%s\": a race takes no edit; give the edited config to --alt-conf",
                        origin, key);
        step->line = *line ? (guint)g_ascii_strtoull(line + 1, NULL, 10) : 0;
        sequence_append(steps, step);
    }
    return true;
}

static bool are_same_reload(const Step *one, const Step *other)
{
    return one->kind == STEP_HUP && other->kind == STEP_HUP && one->broken == other->broken &&
           g_strcmp0(one->conf, other->conf) == 0;
}

/* Returns why the racer cannot race, or NULL. `state` is the one after the setup. */
static const char *objection(const Sequence *racers, guint index, const State *state)
{
    const Step *step = sequence_step(racers, index);
    /* These give the master a new config or a new role, so their order has to be known. */
    const StepTrait reshaping = TRAIT_READS_CONFIG | TRAIT_UPGRADES;
    if (!kind_can_race(step->kind))
        return "only request, finish, abort, halfclose, send, kill, hup, reopen, usr2, winch and "
               "commit can; put it in \"setup\"";
    if (step->at || step->times > 1)
        return "a racer is one event at one offset, so it takes neither at= nor times=";
    if (!state_allows(state, step))
        return "it does not apply after the \"setup\" steps";
    for (guint earlier = 0; earlier < index; earlier++) {
        const Step *other = sequence_step(racers, earlier);
        if (kind_has(step->kind, reshaping) && kind_has(other->kind, reshaping) &&
            !are_same_reload(step, other))
            return "of hup, usr2, winch and commit there can be one, or several of the same hup";
        if (kind_takes(step->kind, ARG_CONNECTION) && kind_takes(other->kind, ARG_CONNECTION) &&
            step->connection == other->connection)
            return "another racer uses its connection";
    }
    return NULL;
}

static bool check_racers(const Race *race, json_object *root, GError **error)
{
    g_autofree char *origin = json_key_place(race->path, root, "racers");
    const guint count = sequence_length(race->racers);
    if (count < 2 || count > RACER_LIMIT)
        return fail(error, ERROR_INPUT, "%s: \"racers\" takes from 2 to %d steps, and has %u",
                    origin, RACER_LIMIT, count);
    State state;
    state_init(&state, race->setup);
    for (guint index = 0; index < sequence_length(race->setup); index++)
        state_apply(&state, sequence_step(race->setup, index));
    for (guint index = 0; index < count; index++) {
        const char *why = objection(race->racers, index, &state);
        g_autofree char *line = step_print(sequence_step(race->racers, index));
        if (why)
            return fail(error, ERROR_INPUT, "%s: \"%s\" cannot race: %s", origin, line, why);
    }
    /* A trial's own points are the only traps that it can have. */
    if ((sequence_kinds(race->setup) | sequence_kinds(race->after)) & KIND_CRASHPOINTS)
        return fail(error, ERROR_INPUT, "%s: the steps of a race cannot have at=", race->path);
    return true;
}

static bool read_settings(Race *race, json_object *root, GError **error)
{
    json_object *search = json_object_object_get(root, "search");
    g_autofree char *search_origin = json_key_place(race->path, root, "search");
    race->uniform = search && g_str_equal(json_object_get_string(search), "uniform");
    if (search && !race->uniform && !g_str_equal(json_object_get_string(search), "guided"))
        return fail(error, ERROR_INPUT, "%s: \"search\" is \"guided\" or \"uniform\"",
                    search_origin);

    json_object *most = json_object_object_get(root, "max_offset_ns");
    g_autofree char *most_origin = json_key_place(race->path, root, "max_offset_ns");
    const bool is_number =
        json_object_is_type(most, json_type_int) || json_object_is_type(most, json_type_double);
    race->max_offset = is_number ? json_object_get_int64(most) : 0;
    if (most && (race->max_offset < 1 || race->max_offset > OFFSET_LIMIT_NS))
        return fail(error, ERROR_INPUT,
                    "%s: \"max_offset_ns\" is a number from 1 to %" G_GINT64_FORMAT, most_origin,
                    OFFSET_LIMIT_NS);
    return true;
}

Race *race_read(const char *path, GError **error)
{
    static const char *const keys[] = {"opened_by", "triggered_by",  "closed_by",
                                       "setup",     "racers",        "after",
                                       "search",    "max_offset_ns", NULL};
    g_autoptr(json_object) root = file_read_json(path, error);
    if (!root || !json_check_keys(path, root, keys, error))
        return NULL;
    g_autoptr(Race) race = g_new0(Race, 1);
    *race = (Race){.path = g_strdup(path),
                   .points = g_ptr_array_new_with_free_func(race_point_free),
                   .setup = sequence_new(),
                   .racers = sequence_new(),
                   .after = sequence_new(),
                   .traps = g_array_new(false, false, sizeof(AgentTrap)),
                   .owners = g_ptr_array_new()};
    const bool good = race_read_points(race, root, error) &&
                      read_steps(race, root, "setup", race->setup, error) &&
                      read_steps(race, root, "racers", race->racers, error) &&
                      read_steps(race, root, "after", race->after, error) &&
                      check_racers(race, root, error) && read_settings(race, root, error);
    return good ? g_steal_pointer(&race) : NULL;
}

void race_free(Race *race)
{
    g_free(race->path);
    g_ptr_array_unref(race->points);
    sequence_free(race->setup);
    sequence_free(race->racers);
    sequence_free(race->after);
    g_array_unref(race->traps);
    g_ptr_array_unref(race->owners);
    g_free(race);
}

Sequence *race_sequence(const Race *race, guint signal, const char *at)
{
    Sequence *sequence = sequence_copy(race->setup);
    sequence_extend(sequence, race->racers);
    if (at) {
        g_autoptr(Step) armed = step_copy(sequence_step(race->racers, signal));
        armed->at = g_strdup(at);
        armed->nowait = false;
        sequence_remove(sequence, sequence_length(race->setup) + signal, 1);
        sequence_insert(sequence, sequence_length(race->setup), armed);
    }
    sequence_extend(sequence, race->after);
    return sequence;
}
