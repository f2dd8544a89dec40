/* Finds and rewrites the texts of requests. */
#include "fuzz/search/guided/fields.h"

#include <string.h>

static bool is_framing(const char *header)
{
    static const char *const names[] = {
        "connection", "content-length", "expect", "host", "transfer-encoding", "upgrade", NULL,
    };
    g_autofree char *name = g_ascii_strdown(header, (gssize)strcspn(header, ":"));
    return g_strv_contains(names, name);
}

static bool is_in_header(FieldKind kind)
{
    return kind == FIELD_HEADER || kind == FIELD_HEADER_NAME;
}

static void add(GArray *fields, Field field, FieldKind kind, const char *text, gsize length)
{
    g_array_append_vals(fields, &(Field){kind, field.step, field.index, field.header, text, length},
                        1);
}

static void add_request(GArray *fields, Field field)
{
    const Request *request = field.step->request;
    const gsize path_length = strcspn(request->path, "?");
    for (const char *pair = request->path + path_length; *pair; pair += strcspn(pair, "&")) {
        const gsize name = strcspn(++pair, "=&");
        if (pair[name] == '=')
            add(fields, field, FIELD_ARGUMENT, pair + name + 1, strcspn(pair + name + 1, "&"));
        add(fields, field, FIELD_ARGUMENT_NAME, pair, name);
    }
    for (field.header = 0; field.header < request->headers->len; field.header++) {
        const char *header = g_ptr_array_index(request->headers, field.header);
        const gsize name = strcspn(header, ":");
        if (!header[name] || is_framing(header))
            continue;
        const char *value = header + name + 1 + strspn(header + name + 1, " ");
        add(fields, field, FIELD_HEADER, value, strlen(value));
        add(fields, field, FIELD_HEADER_NAME, header, name);
    }
    if (request->data && g_bytes_get_size(request->data) > 0)
        add(fields, field, FIELD_DATA, g_bytes_get_data(request->data, NULL),
            g_bytes_get_size(request->data));
    if (request->path[0] == '/')
        add(fields, field, FIELD_PATH, request->path, path_length);
}

GArray *fields_of(const Sequence *sequence)
{
    GArray *fields = g_array_new(false, false, sizeof(Field));
    for (guint index = sequence_length(sequence); index-- > 0;) {
        const Step *step = sequence_step(sequence, index);
        if (step->request)
            add_request(fields, (Field){.step = step, .index = index});
    }
    return fields;
}

/* A byte that would end the field, or the request, is left out of a header and escaped in a URL. */
static void append_fitting(GString *whole, FieldKind kind, const char *text, gsize length)
{
    for (gsize index = 0; index < length; index++) {
        const char byte = text[index];
        const bool fits = kind == FIELD_DATA          ? true
                          : kind == FIELD_HEADER      ? g_ascii_isprint(byte)
                          : kind == FIELD_HEADER_NAME ? g_ascii_isalnum(byte) || byte == '-'
                                                      : g_ascii_isgraph(byte) && byte != '#';
        if (fits)
            g_string_append_c(whole, byte);
        else if (!is_in_header(kind))
            g_string_append_printf(whole, "%%%02X", (guchar)byte);
    }
}

Step *field_rewrite(const Field *field, gsize offset, gsize count, const char *text, gsize length)
{
    const Request *before = field->step->request;
    const bool in_header = is_in_header(field->kind);
    const char *start = field->kind == FIELD_DATA ? field->text
                        : in_header               ? before->headers->pdata[field->header]
                                                  : before->path;
    const gsize size = field->kind == FIELD_DATA ? field->length : strlen(start);
    const gsize cut = (gsize)(field->text - start) + offset;
    g_autoptr(GString) whole = g_string_new_len(start, (gssize)cut);
    append_fitting(whole, field->kind, text, length);
    g_string_append_len(whole, start + cut + count, (gssize)(size - cut - count));

    g_autoptr(Step) step = step_copy(field->step);
    Request *request = step->request;
    if (field->kind == FIELD_DATA) {
        g_bytes_unref(request->data);
        request->data = g_bytes_new(whole->str, whole->len);
    } else if (in_header) {
        if (is_framing(whole->str))
            return NULL;
        g_free(request->headers->pdata[field->header]);
        request->headers->pdata[field->header] = g_strdup(g_strchomp(whole->str));
    } else {
        g_free(request->path);
        request->path = g_strdup(whole->str);
    }
    const bool rooted = field->kind != FIELD_PATH || request->path[0] == '/';
    return rooted && step_is_valid(step) ? g_steal_pointer(&step) : NULL;
}

char *draw_traceable(Random *random, gsize length)
{
    char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    const guint size = sizeof alphabet - 1;
    char *traceable = g_malloc0(length + 1);
    for (gsize index = 0; index < length; index++) {
        const guint place = (guint)(index % size);
        const guint chosen = random_between(random, place, size - 1);
        traceable[index] = alphabet[chosen];
        alphabet[chosen] = alphabet[place];
        alphabet[place] = traceable[index];
    }
    return traceable;
}
