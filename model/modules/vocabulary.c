/* Sorts words by their shape. A module ignores the names that it does not know, so one request can
 * try many. */
#include "model/modules/vocabulary.h"

#include "model/draw.h"
#include "model/modules/usage.h"
#include "model/shape.h"

#include <string.h>

enum { BATCH = 20, WORD_LENGTH = 48, LIST_LIMIT = 2000, OFFERED = 12, USUAL_VALUES = 2 };
enum { BEST_LIKENESS = 3 };

static void add(GPtrArray *list, const char *word)
{
    if (list->len < LIST_LIMIT)
        words_add(list, word);
}

/* These frame the request, or have nginx answer in the module's place. */
static void add_header(Vocabulary *vocabulary, const char *name)
{
    static const char *const reserved[] = {"host",
                                           "content-length",
                                           "transfer-encoding",
                                           "te",
                                           "expect",
                                           "connection",
                                           "upgrade",
                                           "keep-alive",
                                           "cookie",
                                           "range",
                                           "if-match",
                                           "if-unmodified-since",
                                           "content-range",
                                           NULL};
    g_autofree char *header = g_strdelimit(g_strdup(name), "_", '-');
    g_autofree char *lower = g_ascii_strdown(header, -1);
    if (!g_strv_contains(reserved, lower))
        add(vocabulary->headers, header);
}

static const char *after_prefix(const char *name)
{
    static const char *const prefixes[] = {"http_", "arg_", "cookie_"};
    for (gsize index = 0; index < G_N_ELEMENTS(prefixes); index++)
        if (g_str_has_prefix(name, prefixes[index]) && name[strlen(prefixes[index])])
            return name + strlen(prefixes[index]);
    return name;
}

/* How much the word looks like the name of a header or an argument, from 0. */
static guint likeness(const char *word)
{
    if (g_ascii_strncasecmp(word, "x-", 2) == 0 || g_str_has_suffix(word, "="))
        return BEST_LIKENESS;
    return strchr(word, '-') || after_prefix(word) != word ? 2 : !strchr(word, '_');
}

static void sort_word(Vocabulary *vocabulary, const char *word)
{
    const char *start = after_prefix(word + strspn(word, "$?&"));
    g_autofree char *name = g_strndup(start, strcspn(start, "=:"));
    const gsize length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
    if (strlen(word) > WORD_LENGTH || g_str_has_prefix(word, "ngx_"))
        return;
    if (!g_str_has_suffix(word, "="))
        add(vocabulary->values, word);
    if (!g_ascii_isalpha(*name) || name[length])
        return;
    if (length >= 3 && strspn(name, G_CSET_A_2_Z) == length && !g_str_equal(name, "CONNECT"))
        add(vocabulary->methods, name);
    add_header(vocabulary, name);
    add(vocabulary->names, name);
}

static void sort_words_like(Vocabulary *vocabulary, const ModuleFacts *module, guint wanted)
{
    for (guint index = 0; index < module->words->len; index++)
        if (likeness(module->words->pdata[index]) == wanted)
            sort_word(vocabulary, module->words->pdata[index]);
}

/* A setter may hold the default for what requests must have, such as a method. */
static void sort_setter_words(Vocabulary *vocabulary, const ModuleFacts *module)
{
    for (guint index = 0; index < module->commands->len; index++) {
        const GPtrArray *words = ((const ModuleCommand *)module->commands->pdata[index])->words;
        for (guint next = 0; next < words->len; next++) {
            const char *word = words->pdata[next];
            if (g_ascii_isupper(*word) || strchr(word, '-'))
                sort_word(vocabulary, word);
        }
    }
}

Vocabulary *vocabulary_new(const GPtrArray *modules)
{
    Vocabulary *vocabulary = g_new(Vocabulary, 1);
    *vocabulary =
        (Vocabulary){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    /* What the sample arguments of directives name. */
    add(vocabulary->headers, SAMPLE_HEADER);
    add(vocabulary->names, "a");
    add(vocabulary->values, "1");
    add(vocabulary->values, "0");
    sort_word(vocabulary, "sample");
    for (guint wanted = BEST_LIKENESS + 1; wanted-- > 0;)
        for (guint index = 0; index < modules->len; index++)
            sort_words_like(vocabulary, modules->pdata[index], wanted);
    /* For code that encodes or decodes: several lengths, and letters that need an escape. */
    static const char *const odd[] = {"12", "abc", "MFRG", "0a1b2c3d4e", "a b%\xc3\xa9"};
    for (gsize index = 0; index < G_N_ELEMENTS(odd); index++)
        g_ptr_array_insert(vocabulary->values, USUAL_VALUES, (gpointer)g_intern_string(odd[index]));
    for (guint index = 0; index < modules->len; index++)
        sort_setter_words(vocabulary, modules->pdata[index]);
    return vocabulary;
}

void vocabulary_free(Vocabulary *vocabulary)
{
    g_ptr_array_unref(vocabulary->methods);
    g_ptr_array_unref(vocabulary->headers);
    g_ptr_array_unref(vocabulary->names);
    g_ptr_array_unref(vocabulary->values);
    g_free(vocabulary);
}

static void extend(GStrv *list, const GPtrArray *words, const char *ending)
{
    const guint length = g_strv_length(*list);
    const guint more = MIN(words->len, OFFERED);
    *list = g_renew(char *, *list, length + more + 1);
    for (guint index = 0; index < more; index++)
        (*list)[length + index] = g_strconcat(words->pdata[index], ending, NULL);
    (*list)[length + more] = NULL;
}

/* The types and the headers of its own that a filter may be waiting for. The caller drops it. */
static GPtrArray *list_shapes(const Vocabulary *vocabulary)
{
    GPtrArray *shapes = g_ptr_array_new_with_free_func(g_free);
    for (guint index = 0; index < vocabulary->values->len && shapes->len < OFFERED / 2; index++)
        if (is_media_type(vocabulary->values->pdata[index]))
            g_ptr_array_add(shapes, shape_argument(SHAPE_TYPE, vocabulary->values->pdata[index]));
    /* The first is the sample. */
    for (guint index = 1; index < vocabulary->headers->len && shapes->len < OFFERED; index++) {
        g_autofree char *line = g_strconcat(vocabulary->headers->pdata[index], ":1", NULL);
        if (g_ascii_strncasecmp(line, "x-", 2) == 0 &&
            g_ascii_strncasecmp(line, "x-accel-", 8) != 0)
            g_ptr_array_add(shapes, shape_argument(SHAPE_HEADER, line));
    }
    return shapes;
}

void vocabulary_offer(const Vocabulary *vocabulary, Surface *surface)
{
    g_autoptr(GPtrArray) shapes = list_shapes(vocabulary);
    for (guint index = USUAL_VALUES; index < vocabulary->values->len; index++)
        g_ptr_array_add(surface->words, g_strdup(vocabulary->values->pdata[index]));
    for (guint index = 0; index < surface->routes->len; index++) {
        Route *route = surface->routes->pdata[index];
        if (!route_has_status(route))
            continue;
        extend(&route->methods, vocabulary->methods, "");
        extend(&route->headers, vocabulary->headers, ": 1");
        extend(&route->arguments, vocabulary->names, "=1");
        if (route->proxied)
            extend(&route->shapes, shapes, "");
    }
}

guint vocabulary_batches(const Vocabulary *vocabulary)
{
    return (MAX(vocabulary->headers->len, vocabulary->names->len) + BATCH - 1) / BATCH;
}

static void add_to_path(Request *request, const char *piece)
{
    if (strchr(request->path, '?') || !g_str_has_suffix(request->path, "/"))
        return;
    g_autofree char *folder = request->path;
    g_autofree char *escaped = g_uri_escape_string(piece + (*piece == '/'), "/", false);
    request->path = g_strconcat(folder, escaped, NULL);
}

Request *vocabulary_request(const Vocabulary *vocabulary, const Route *route, guint number)
{
    const guint batches = vocabulary_batches(vocabulary);
    const guint first = number % batches * BATCH;
    const guint chosen = number / batches % vocabulary->values->len;
    const char *value = vocabulary->values->pdata[chosen];
    g_autofree char *escaped = g_uri_escape_string(value, "/", false);
    g_autoptr(GString) cookies = g_string_new(NULL);
    Request *request = plain_request(route);
    if (chosen >= USUAL_VALUES)
        add_to_path(request, value);
    for (guint index = first; index < MIN(first + BATCH, vocabulary->names->len); index++) {
        g_autofree char *pair = g_strconcat(vocabulary->names->pdata[index], "=", escaped, NULL);
        request_add_argument(request, pair);
        g_string_append_printf(cookies, "%s%s", index == first ? "Cookie: " : "; ", pair);
    }
    for (guint index = first; index < MIN(first + BATCH, vocabulary->headers->len); index++) {
        g_autofree char *header = g_strconcat(vocabulary->headers->pdata[index], ": ", value, NULL);
        request_add_header(request, header);
    }
    request_add_header(request, cookies->str);
    return request;
}

Request *vocabulary_body(const Vocabulary *vocabulary, const Route *route, guint number,
                         BodyForm form)
{
    static const char *const types[] = {[BODY_FORM] =
                                            "Content-Type: application/x-www-form-urlencoded",
                                        [BODY_JSON] = "Content-Type: application/json",
                                        [BODY_XML] = "Content-Type: application/xml"};
    const guint first = number % vocabulary_batches(vocabulary) * BATCH;
    GString *body = g_string_new(form == BODY_JSON  ? "{\"a\":1}"
                                 : form == BODY_XML ? "<a>1</a>"
                                                    : "a=1");
    for (guint index = first; index < MIN(first + BATCH, vocabulary->names->len); index++) {
        const char *name = vocabulary->names->pdata[index];
        /* In XML each is inside the next, so that some are where a parser looks for them. */
        g_autofree char *text =
            form == BODY_XML    ? g_strdup_printf("<%s>%s</%s>", name, body->str, name)
            : form == BODY_JSON ? g_strdup_printf("{\"%s\":\"1\",%s", name, body->str + 1)
                                : g_strdup_printf("%s&%s=1", body->str, name);
        g_string_assign(body, text);
    }
    Request *request = vocabulary_request(vocabulary, route, number);
    for (guint index = request->headers->len; index-- > 0;)
        if (g_ascii_strncasecmp(request->headers->pdata[index],
                                "Content-Type:", strlen("Content-Type:")) == 0)
            g_ptr_array_remove_index(request->headers, index);
    request_add_header(request, types[form]);
    request_set_length(request, -1);
    request->data = g_string_free_to_bytes(body);
    return request;
}
