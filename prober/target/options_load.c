/* Reads a target file, and those of its keys that stand for flags. */
#include "prober/target/option_keys.h"

#include "model/error.h"
#include "prober/target/loader.h"

#include <stdlib.h>
#include <string.h>

enum { WORKER_LIMIT = 1024 };

static char *resolve_program(const Loader *loader, const char *name)
{
    g_autofree char *beside = loader_path(loader, name);
    if (strchr(name, '/') || g_file_test(beside, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&beside);
    g_autofree char *found = g_find_program_in_path(name);
    if (!found)
        found = g_build_filename("/usr/sbin", name, NULL);
    return g_file_test(found, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(found, NULL)
                                                      : g_steal_pointer(&beside);
}

static char *read_bind(const Loader *loader, json_object *value, const char *rule, GError **error)
{
    const char *place = sandbox_bind_place(rule);
    if (!place) {
        loader_refuse(value, "SOURCE:PLACE, with an absolute PLACE", error);
        return NULL;
    }
    g_autofree char *written = g_strndup(rule, (gsize)(place - rule) - 1);
    g_autofree char *source = loader_path(loader, written);
    return g_strconcat(source, ":", place, NULL);
}

static char *read_list_item(const Loader *loader, KeyType type, json_object *value, GError **error)
{
    const char *text = loader_text(value, error);
    if (!text || type == KEY_TEXTS)
        return g_strdup(text);
    if (type == KEY_ENVIRONMENT && (*text == '=' || !strchr(text, '='))) {
        loader_refuse(value, "NAME=VALUE", error);
        return NULL;
    }
    if (type == KEY_BINDS)
        return read_bind(loader, value, text, error);
    return type == KEY_PATHS ? loader_path(loader, text) : g_strdup(text);
}

static bool read_variables(json_object *object, GStrv *list, GError **error)
{
    char **next = *list = g_new0(char *, (gsize)json_object_object_length(object) + 1);
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        if (!*member.key || strchr(member.key, '='))
            return fail(error, ERROR_INPUT, "\"%s\" cannot be a variable's name", member.key);
        if (!member.val || json_object_is_type(member.val, json_type_array) ||
            json_object_is_type(member.val, json_type_object))
            return loader_refuse(member.val, "a variable's value", error);
        *next++ = g_strconcat(member.key, "=", json_object_get_string(member.val), NULL);
    }
    return true;
}

static bool read_list(const Loader *loader, KeyType type, json_object *value, GStrv *list,
                      GError **error)
{
    if (type == KEY_ENVIRONMENT && json_object_is_type(value, json_type_object))
        return read_variables(value, list, error);
    *list = loader_item_count(value) ? g_new0(char *, loader_item_count(value) + 1) : NULL;
    for (gsize index = 0; *list && index < loader_item_count(value); index++) {
        (*list)[index] = read_list_item(loader, type, loader_item(value, index), error);
        if (!(*list)[index])
            return false;
    }
    return true;
}

static bool read_option(const Loader *loader, const OptionKey *key, json_object *value,
                        GError **error)
{
    TargetOptions *options = loader->options;
    if (key_is_list(key))
        return read_list(loader, key->type, value, &OPTION_FIELD(GStrv, options, key), error);
    if (key->type == KEY_SWITCH)
        return loader_switch(value, &OPTION_FIELD(bool, options, key), error);
    if (key->type == KEY_WORKERS)
        return loader_number(value, 1, WORKER_LIMIT, &options->workers, error);
    const char *text = loader_text(value, error);
    if (!text)
        return false;
    if (key_is_string(key)) {
        OPTION_FIELD(char *, options, key) =
            (key->type == KEY_PROGRAM ? resolve_program : loader_path)(loader, text);
        return true;
    }
    for (Timing timing = TIMING_FAST; timing <= TIMING_REAL; timing++) {
        if (g_ascii_strcasecmp(text, timing_names[timing]) == 0)
            options->timing = timing;
    }
    return options->timing || loader_refuse(value, "\"fast\" or \"real\"", error);
}

static bool read_member(Loader *loader, const char *name, json_object *value,
                        G_GNUC_UNUSED gpointer into, GError **error)
{
    for (const OptionKey *key = option_keys; key->name; key++) {
        if (g_str_equal(key->name, name))
            return read_option(loader, key, value, error);
    }
    for (const FileKey *key = file_keys; key->name; key++) {
        const gsize count = g_str_equal(key->name, name) ? loader_item_count(value) : 0;
        for (gsize index = 0; index < count; index++) {
            if (!key->read_item(loader, loader_item(value, index), error))
                return false;
        }
    }
    return true;
}

bool target_options_load(TargetOptions *options, const char *path, GError **error)
{
    g_autoptr(json_object) root = file_read_json(path, error);
    if (!root)
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const OptionKey *key = option_keys; key->name; key++)
        g_ptr_array_add(names, (gpointer)key->name);
    for (const FileKey *key = file_keys; key->name; key++)
        g_ptr_array_add(names, (gpointer)key->name);
    g_ptr_array_add(names, NULL);

    /* A pipe, such as /dev/stdin, lies in no folder. */
    g_autofree char *parent =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_path_get_dirname(path) : g_strdup(".");
    g_autofree char *folder = realpath(parent, NULL);
    if (!folder)
        return fail_errno(error, "cannot find the folder of %s", path);
    g_autoptr(TargetOptions) loaded = target_options_new();
    Loader loader = {.path = path, .folder = folder, .options = loaded};
    if (!loader_object(&loader, root, (const char *const *)names->pdata, read_member, NULL,
                       error)) {
        if (!loader.placed)
            g_prefix_error(error, "%s:1: ", path);
        return false;
    }
    target_options_underlay(options, loaded);
    return true;
}
