/* Reads the values and objects of a target file, leniently, with errors that name the line. */
#include "prober/target/loader.h"

#include "model/error.h"
#include "model/suggest.h"
#include "prober/target/option_keys.h"

#include <string.h>

/* ---- Values ---- */

bool loader_refuse(json_object *value, const char *wanted, GError **error)
{
    const int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return fail(error, ERROR_INPUT, "expected %s, not %.80s", wanted,
                json_object_to_json_string_ext(value, style));
}

const char *loader_text(json_object *value, GError **error)
{
    const char *text = json_object_get_string(value);
    if (json_object_is_type(value, json_type_string) && *text &&
        strlen(text) == (gsize)json_object_get_string_len(value))
        return text;
    loader_refuse(value, "some text in quotes", error);
    return NULL;
}

bool loader_number(json_object *value, guint least, guint most, guint *number, GError **error)
{
    char *end = NULL;
    const double parsed = g_ascii_strtod(json_object_get_string(value), &end);
    if (*end || !(parsed >= least && parsed <= most) || parsed != (guint)parsed) {
        g_autofree char *wanted = g_strdup_printf("a whole number from %u to %u", least, most);
        return loader_refuse(value, wanted, error);
    }
    *number = (guint)parsed;
    return true;
}

bool loader_switch(json_object *value, bool *on, GError **error)
{
    const char *text = json_object_get_string(value);
    *on = g_ascii_strcasecmp(text, "true") == 0;
    return *on || g_ascii_strcasecmp(text, "false") == 0 ||
           loader_refuse(value, "true or false", error);
}

gsize loader_item_count(json_object *value)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 1;
}

json_object *loader_item(json_object *value, gsize index)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, index)
                                                       : value;
}

/* Only a leading ".." is folded: after a name it may follow a link, and deny rules care. */
char *loader_path(const Loader *loader, const char *path)
{
    if (g_path_is_absolute(path))
        return g_strdup(path);
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    const char *rest = path;
    for (gsize dots; (dots = strspn(rest, ".")) && dots <= 2 && strchr("/", rest[dots]);)
        rest += dots + strspn(rest + dots, "/");
    g_autofree char *leading = g_strndup(path, (gsize)(rest - path));
    g_autofree char *start = g_canonicalize_filename(leading, loader->folder);
    return g_build_filename(start, rest, NULL);
}

/* ---- Objects ---- */

/* "Upgrade-To" and "--upgrade-to" are "upgrade_to". */
static char *plain_key(const char *key)
{
    return g_strdelimit(g_strstrip(g_ascii_strdown(key + strspn(key, "-"), -1)), "- ", '_');
}

static const char *canonical_key(const char *const *names, const char *plain)
{
    for (const OptionKey *key = option_keys; key->name; key++) {
        if (g_strcmp0(key->alias, plain) == 0 && g_strv_contains(names, key->name))
            return key->name;
    }
    return g_strv_contains(names, plain) ? plain : NULL;
}

bool loader_object(Loader *loader, json_object *object, const char *const *names, ReadMember read,
                   gpointer into, GError **error)
{
    if (!json_object_is_type(object, json_type_object))
        return loader_refuse(object, "an object in { }", error);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        g_autofree char *plain = plain_key(member.key);
        g_autofree char *shown = g_strescape(member.key, NULL);
        const char *key = canonical_key(names, plain);
        if (!key) {
            g_autofree char *hint = suggestion(plain, names);
            g_autofree char *all = g_strjoinv(", ", (char **)names);
            fail(error, ERROR_INPUT, "unknown key \"%s\"%s%s", shown,
                 *hint ? hint : "; the keys are ", *hint ? "" : all);
        } else if (!g_hash_table_add(seen, g_strdup(key))) {
            fail(error, ERROR_INPUT, "the key \"%s\" is given twice", key);
        } else if (!member.val || read(loader, key, member.val, into, error)) {
            continue;
        } else if (!loader->placed) {
            g_prefix_error(error, "%s: ", shown);
        }
        g_autofree char *place = json_key_place(loader->path, object, member.key);
        if (!loader->placed)
            g_prefix_error(error, "%s: ", place);
        loader->placed = true;
        return false;
    }
    return true;
}
