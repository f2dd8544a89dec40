/* Reads what only a target file can say: hints, invariants, allowed log lines and helpers. */
#include "prober/target/loader.h"

#include "model/error.h"

#include <string.h>

static bool read_request(json_object *value, Request **request, GError **error)
{
    const char *text = loader_text(value, error);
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
    const char *text = loader_text(value, error);
    if (!text)
        return false;
    g_autoptr(GError) cause = NULL;
    *pattern = g_regex_new(text, flags | G_REGEX_RAW, 0, &cause);
    return *pattern || fail(error, ERROR_INPUT, "%s", cause->message);
}

static bool read_kinds(json_object *value, KindSet *kinds, GError **error)
{
    for (gsize index = 0; index < loader_item_count(value); index++) {
        const char *names = loader_text(loader_item(value, index), error);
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
        return (invariant->name = g_strdup(loader_text(value, error))) != NULL;
    if (g_str_equal(key, "request"))
        return read_request(value, &invariant->request, error);
    if (g_str_equal(key, "status"))
        return loader_number(value, 100, 999, &invariant->status, error);
    if (g_str_equal(key, "header"))
        return read_pattern(value, G_REGEX_CASELESS | G_REGEX_MULTILINE, &invariant->header, error);
    if (g_str_equal(key, "body"))
        return read_pattern(value, 0, &invariant->body, error);
    if (g_str_equal(key, "survives"))
        return read_kinds(value, &invariant->survives, error);
    return loader_switch(value, &invariant->counter, error);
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
    if (!loader_object(loader, value, names, read_invariant_member, rule, error))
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
        *command = g_new0(char *, loader_item_count(value) + 1);
        for (gsize index = 0; index < loader_item_count(value); index++) {
            json_object *word = loader_item(value, index);
            if (!json_object_is_type(word, json_type_string) &&
                !json_object_is_type(word, json_type_int))
                return loader_refuse(word, "a word of the command", error);
            (*command)[index] = g_strdup(json_object_get_string(word));
        }
    } else {
        const char *line = loader_text(value, error);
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
        *program = loader_path(loader, written);
    }
    return true;
}

static bool read_helper_member(Loader *loader, const char *key, json_object *value, gpointer into,
                               GError **error)
{
    Helper *helper = into;
    if (g_str_equal(key, "command"))
        return read_command(loader, value, &helper->command, error);
    return (helper->listen = g_strdup(loader_text(value, error))) != NULL;
}

static bool read_helper(Loader *loader, json_object *value, GError **error)
{
    static const char *const names[] = {"command", "listen", NULL};
    Helper *helper = g_new0(Helper, 1);
    g_ptr_array_add(loader->options->helpers, helper);
    if (!loader_object(loader, value, names, read_helper_member, helper, error))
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

const FileKey file_keys[] = {
    {"hints", read_hint},
    {"invariants", read_invariant},
    {"allowed_log", read_allowed_line},
    {"helpers", read_helper},
    {NULL, NULL},
};
