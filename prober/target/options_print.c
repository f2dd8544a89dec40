/* Writes options as a target file. */
#include "prober/target/option_keys.h"

#include "prober/host/files.h"

#include <string.h>

static json_object *list_value(GStrv items)
{
    json_object *list = json_object_new_array();
    for (; *items; items++)
        json_object_array_add(list, json_object_new_string(*items));
    return list;
}

/* NULL for an option at its default. */
static json_object *option_value(const TargetOptions *options, const OptionKey *key)
{
    if (key_is_string(key)) {
        const char *text = OPTION_FIELD(char *, options, key);
        return text ? json_object_new_string(text) : NULL;
    }
    if (key_is_list(key)) {
        GStrv items = OPTION_FIELD(GStrv, options, key);
        return items && *items ? list_value(items) : NULL;
    }
    if (key->type == KEY_WORKERS)
        return options->workers ? json_object_new_int64(options->workers) : NULL;
    if (key->type == KEY_TIMING)
        return options->timing ? json_object_new_string(timing_names[options->timing]) : NULL;
    return OPTION_FIELD(bool, options, key) ? json_object_new_boolean(true) : NULL;
}

static void add(json_object *object, const char *key, json_object *value)
{
    if (value)
        json_object_object_add(object, key, value);
}

static json_object *request_value(gconstpointer request)
{
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    g_clear_pointer(&step->request, request_free);
    step->request = request_copy(request);
    g_autofree char *line = step_print(step);
    return json_object_new_string(line + strlen("request "));
}

static json_object *pattern_value(gconstpointer pattern)
{
    return pattern ? json_object_new_string(g_regex_get_pattern(pattern)) : NULL;
}

static json_object *kinds_value(KindSet kinds)
{
    json_object *list = kinds ? json_object_new_array() : NULL;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        if (kinds & KIND_BIT(kind))
            json_object_array_add(list, json_object_new_string(step_kind_name(kind)));
    }
    return list;
}

static json_object *invariant_value(gconstpointer data)
{
    const Invariant *invariant = data;
    json_object *object = json_object_new_object();
    add(object, "name", invariant->name ? json_object_new_string(invariant->name) : NULL);
    add(object, "request", request_value(invariant->request));
    add(object, "status", invariant->status ? json_object_new_int64(invariant->status) : NULL);
    add(object, "header", pattern_value(invariant->header));
    add(object, "body", pattern_value(invariant->body));
    add(object, "survives", kinds_value(invariant->survives));
    add(object, "counter", invariant->counter ? json_object_new_boolean(true) : NULL);
    return object;
}

static json_object *helper_value(gconstpointer data)
{
    const Helper *helper = data;
    json_object *object = json_object_new_object();
    add(object, "command", list_value(helper->command));
    add(object, "listen", json_object_new_string(helper->listen));
    return object;
}

static json_object *array_value(const GPtrArray *items, json_object *(*value)(gconstpointer))
{
    json_object *list = items->len ? json_object_new_array() : NULL;
    for (guint index = 0; index < items->len; index++)
        json_object_array_add(list, value(items->pdata[index]));
    return list;
}

char *target_options_print(const TargetOptions *options)
{
    g_autoptr(json_object) root = json_object_new_object();
    for (const OptionKey *key = option_keys; key->name; key++)
        add(root, key->name, option_value(options, key));
    add(root, "hints", array_value(options->hints, request_value));
    add(root, "invariants", array_value(options->invariants, invariant_value));
    add(root, "allowed_log", array_value(options->allowed_log, pattern_value));
    add(root, "helpers", array_value(options->helpers, helper_value));
    const int style =
        JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    return g_strconcat(json_object_to_json_string_ext(root, style), "\n", NULL);
}
