/* Reads a target file. */
#include "prober/target/option_keys.h"

#include "model/error.h"
#include "model/suggest.h"
#include "prober/host/files.h"

#include <stdlib.h>
#include <string.h>

enum { WORKER_LIMIT = 1024 };

typedef struct {
    const char *path;
    const char *folder; /* where relative paths start; free of links */
    TargetOptions *options;
    bool placed; /* the error already names its line */
} Loader;

/* Reads the value of one key into `into`. Its error says what is wrong but not where. */
typedef bool (*ReadMember)(Loader *loader, const char *key, json_object *value, gpointer into,
                           GError **error);

/* ---- Values ---- */

static bool refuse(json_object *value, const char *wanted, GError **error)
{
    const int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return fail(error, ERROR_INPUT, "expected %s, not %.80s", wanted,
                json_object_to_json_string_ext(value, style));
}

static const char *text_of(json_object *value, GError **error)
{
    const char *text = json_object_get_string(value);
    if (json_object_is_type(value, json_type_string) && *text &&
        strlen(text) == (gsize)json_object_get_string_len(value))
        return text;
    refuse(value, "some text in quotes", error);
    return NULL;
}

static bool read_number(json_object *value, guint least, guint most, guint *number, GError **error)
{
    char *end = NULL;
    const double parsed = g_ascii_strtod(json_object_get_string(value), &end);
    if (*end || !(parsed >= least && parsed <= most) || parsed != (guint)parsed) {
        g_autofree char *wanted = g_strdup_printf("a whole number from %u to %u", least, most);
        return refuse(value, wanted, error);
    }
    *number = (guint)parsed;
    return true;
}

static bool read_switch(json_object *value, bool *on, GError **error)
{
    const char *text = json_object_get_string(value);
    *on = g_ascii_strcasecmp(text, "true") == 0;
    return *on || g_ascii_strcasecmp(text, "false") == 0 || refuse(value, "true or false", error);
}

/* A lone value stands for a list of one. */
static gsize item_count(json_object *value)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 1;
}

static json_object *item_at(json_object *value, gsize index)
{
    return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, index)
                                                       : value;
}

/* Only a leading ".." is folded: after a name it may follow a link, and deny rules care. */
static char *resolve_path(const Loader *loader, const char *path)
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

static char *resolve_program(const Loader *loader, const char *name)
{
    g_autofree char *beside = resolve_path(loader, name);
    if (strchr(name, '/') || g_file_test(beside, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&beside);
    g_autofree char *found = g_find_program_in_path(name);
    if (!found)
        found = g_build_filename("/usr/sbin", name, NULL);
    return g_file_test(found, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(found, NULL)
                                                      : g_steal_pointer(&beside);
}

static bool read_request(json_object *value, Request **request, GError **error)
{
    const char *text = text_of(value, error);
    if (!text)
        return false;
    text += strspn(text, " \t");
    const bool whole = g_ascii_strncasecmp(text, "request", 7) == 0 && g_ascii_isspace(text[7]);
    g_autofree char *line =
        g_strconcat(whole ? "" : "request ", *text == '/' ? "GET " : "", text, NULL);
    g_autoptr(Step) step = step_parse(line, error);
    if (step)
        *request = request_copy(step->request);
    return step != NULL;
}

/* Replies and logs are bytes, which need not be UTF-8. */
static bool read_pattern(json_object *value, GRegexCompileFlags flags, GRegex **pattern,
                         GError **error)
{
    const char *text = text_of(value, error);
    if (!text)
        return false;
    g_autoptr(GError) cause = NULL;
    *pattern = g_regex_new(text, flags | G_REGEX_RAW, 0, &cause);
    return *pattern || fail(error, ERROR_INPUT, "%s", cause->message);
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

static bool read_object(Loader *loader, json_object *object, const char *const *names,
                        ReadMember read, gpointer into, GError **error)
{
    if (!json_object_is_type(object, json_type_object))
        return refuse(object, "an object in { }", error);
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

/* ---- What only a file can say ---- */

static bool read_kinds(json_object *value, KindSet *kinds, GError **error)
{
    for (gsize index = 0; index < item_count(value); index++) {
        const char *names = text_of(item_at(value, index), error);
        KindSet named = 0;
        if (!names || !kind_set_parse(names, &named, error))
            return false;
        if (named & KIND_CRASHPOINTS)
            return fail(error, ERROR_INPUT, "crashpoints is no event; name kill or hup");
        *kinds |= named;
    }
    return true;
}

static bool read_invariant_member(G_GNUC_UNUSED Loader *loader, const char *key, json_object *value,
                                  gpointer into, GError **error)
{
    Invariant *invariant = into;
    if (g_str_equal(key, "name"))
        return (invariant->name = g_strdup(text_of(value, error))) != NULL;
    if (g_str_equal(key, "request"))
        return read_request(value, &invariant->request, error);
    if (g_str_equal(key, "status"))
        return read_number(value, 100, 999, &invariant->status, error);
    if (g_str_equal(key, "header"))
        return read_pattern(value, G_REGEX_CASELESS | G_REGEX_MULTILINE, &invariant->header, error);
    if (g_str_equal(key, "body"))
        return read_pattern(value, 0, &invariant->body, error);
    if (g_str_equal(key, "survives"))
        return read_kinds(value, &invariant->survives, error);
    return read_switch(value, &invariant->counter, error);
}

static bool captures(const GRegex *pattern)
{
    return pattern && g_regex_get_capture_count(pattern) > 0;
}

static bool read_invariant(Loader *loader, json_object *value, GError **error)
{
    static const char *const names[] = {"name", "request",  "status",  "header",
                                        "body", "survives", "counter", NULL};
    Invariant *rule = g_new0(Invariant, 1);
    g_ptr_array_add(loader->options->invariants, rule);
    if (!read_object(loader, value, names, read_invariant_member, rule, error))
        return false;
    if (!rule->request)
        return fail(error, ERROR_INPUT, "number %u needs a \"request\", such as \"GET /\"",
                    loader->options->invariants->len);
    if (!rule->name)
        rule->name = g_strconcat(rule->request->method, " ", rule->request->path, NULL);
    if (!rule->status)
        rule->status = rule->request->expect;
    if ((rule->survives || rule->counter) && !captures(rule->header) && !captures(rule->body))
        return fail(error, ERROR_INPUT,
                    "\"%s\" follows a value, so its \"header\" or \"body\" needs a group in ( )",
                    rule->name);
    if (!rule->status && !rule->header && !rule->body)
        return fail(error, ERROR_INPUT,
                    "\"%s\" checks nothing; give it a \"status\", a \"header\" or a \"body\"",
                    rule->name);
    return true;
}

static bool read_command(const Loader *loader, json_object *value, GStrv *command, GError **error)
{
    if (json_object_is_type(value, json_type_array)) {
        *command = g_new0(char *, item_count(value) + 1);
        for (gsize index = 0; index < item_count(value); index++) {
            json_object *word = item_at(value, index);
            if (!json_object_is_type(word, json_type_string) &&
                !json_object_is_type(word, json_type_int))
                return refuse(word, "a word of the command", error);
            (*command)[index] = g_strdup(json_object_get_string(word));
        }
    } else {
        const char *line = text_of(value, error);
        g_autoptr(GError) cause = NULL;
        if (!line)
            return false;
        if (!g_shell_parse_argv(line, NULL, command, &cause))
            return fail(error, ERROR_INPUT, "%s", cause->message);
    }
    char **program = *command;
    if (!*program)
        return fail(error, ERROR_INPUT, "the command is empty");
    if (strchr(*program, '/')) {
        g_autofree char *written = *program;
        *program = resolve_path(loader, written);
    }
    return true;
}

static bool read_helper_member(Loader *loader, const char *key, json_object *value, gpointer into,
                               GError **error)
{
    Helper *helper = into;
    if (g_str_equal(key, "command"))
        return read_command(loader, value, &helper->command, error);
    return (helper->listen = g_strdup(text_of(value, error))) != NULL;
}

static bool read_helper(Loader *loader, json_object *value, GError **error)
{
    static const char *const names[] = {"command", "listen", NULL};
    Helper *helper = g_new0(Helper, 1);
    g_ptr_array_add(loader->options->helpers, helper);
    if (!read_object(loader, value, names, read_helper_member, helper, error))
        return false;
    return (helper->command && helper->listen) ||
           fail(error, ERROR_INPUT,
                "number %u needs a \"command\" and a \"listen\", such as \"127.0.0.1:6379\"",
                loader->options->helpers->len);
}

static bool read_hint(Loader *loader, json_object *value, GError **error)
{
    Request *request = NULL;
    if (!read_request(value, &request, error))
        return false;
    g_ptr_array_add(loader->options->hints, request);
    return true;
}

static bool read_allowed_line(Loader *loader, json_object *value, GError **error)
{
    GRegex *pattern = NULL;
    if (!read_pattern(value, 0, &pattern, error))
        return false;
    g_ptr_array_add(loader->options->allowed_log, pattern);
    return true;
}

static const struct {
    const char *name;
    bool (*read_item)(Loader *loader, json_object *value, GError **error);
} file_keys[] = {
    {"hints", read_hint},
    {"invariants", read_invariant},
    {"allowed_log", read_allowed_line},
    {"helpers", read_helper},
};

/* ---- What a flag can say too ---- */

static char *read_list_item(const Loader *loader, KeyType type, json_object *value, GError **error)
{
    const char *text = text_of(value, error);
    if (!text || type == KEY_TEXTS)
        return g_strdup(text);
    if (type == KEY_ENVIRONMENT && (*text == '=' || !strchr(text, '='))) {
        refuse(value, "NAME=VALUE", error);
        return NULL;
    }
    if (type == KEY_BINDS && (*text == ':' || !strstr(text, ":/"))) {
        refuse(value, "SOURCE:PLACE, with an absolute PLACE", error);
        return NULL;
    }
    if (type == KEY_BINDS) {
        const char *place = g_strrstr(text, ":/");
        g_autofree char *written = g_strndup(text, (gsize)(place - text));
        g_autofree char *source = resolve_path(loader, written);
        return g_strconcat(source, place, NULL);
    }
    return type == KEY_PATHS ? resolve_path(loader, text) : g_strdup(text);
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
            return refuse(member.val, "a variable's value", error);
        *next++ = g_strconcat(member.key, "=", json_object_get_string(member.val), NULL);
    }
    return true;
}

static bool read_list(const Loader *loader, KeyType type, json_object *value, GStrv *list,
                      GError **error)
{
    if (type == KEY_ENVIRONMENT && json_object_is_type(value, json_type_object))
        return read_variables(value, list, error);
    *list = item_count(value) ? g_new0(char *, item_count(value) + 1) : NULL;
    for (gsize index = 0; *list && index < item_count(value); index++) {
        (*list)[index] = read_list_item(loader, type, item_at(value, index), error);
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
        return read_switch(value, &OPTION_FIELD(bool, options, key), error);
    if (key->type == KEY_WORKERS)
        return read_number(value, 1, WORKER_LIMIT, &options->workers, error);
    const char *text = text_of(value, error);
    if (!text)
        return false;
    if (key_is_string(key)) {
        OPTION_FIELD(char *, options, key) =
            (key->type == KEY_PROGRAM ? resolve_program : resolve_path)(loader, text);
        return true;
    }
    for (Timing timing = TIMING_FAST; timing <= TIMING_REAL; timing++) {
        if (g_ascii_strcasecmp(text, timing_names[timing]) == 0)
            options->timing = timing;
    }
    return options->timing || refuse(value, "\"fast\" or \"real\"", error);
}

static bool read_member(Loader *loader, const char *name, json_object *value,
                        G_GNUC_UNUSED gpointer into, GError **error)
{
    for (const OptionKey *key = option_keys; key->name; key++) {
        if (g_str_equal(key->name, name))
            return read_option(loader, key, value, error);
    }
    for (gsize row = 0; row < G_N_ELEMENTS(file_keys); row++) {
        const gsize count = g_str_equal(file_keys[row].name, name) ? item_count(value) : 0;
        for (gsize index = 0; index < count; index++) {
            if (!file_keys[row].read_item(loader, item_at(value, index), error))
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
    for (gsize row = 0; row < G_N_ELEMENTS(file_keys); row++)
        g_ptr_array_add(names, (gpointer)file_keys[row].name);
    g_ptr_array_add(names, NULL);

    /* A pipe, such as /dev/stdin, lies in no folder. */
    g_autofree char *parent =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_path_get_dirname(path) : g_strdup(".");
    g_autofree char *folder = realpath(parent, NULL);
    if (!folder)
        return fail_errno(error, "cannot find the folder of %s", path);
    g_autoptr(TargetOptions) loaded = target_options_new();
    Loader loader = {.path = path, .folder = folder, .options = loaded};
    if (!read_object(&loader, root, (const char *const *)names->pdata, read_member, NULL, error)) {
        if (!loader.placed)
            g_prefix_error(error, "%s:1: ", path);
        return false;
    }
    target_options_underlay(options, loaded);
    return true;
}
