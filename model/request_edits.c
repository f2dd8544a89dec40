/* Changes one part of a request. */
#include "model/request_edits.h"

#include "model/text.h"

#include <string.h>

bool request_has_body(const Request *request)
{
    return request->body >= 0 || request->data;
}

void request_set_method(Request *request, const char *method)
{
    text_replace(&request->method, g_strdup(method));
}

void request_set_length(Request *request, gint64 length)
{
    g_clear_pointer(&request->data, g_bytes_unref);
    request->body = length;
}

void request_set_path(Request *request, const char *path)
{
    const char *query = strchr(path, '?') ? NULL : strchr(request->path, '?');

    text_replace(&request->path, g_strconcat(path, query, NULL));
}

void request_add_argument(Request *request, const char *argument)
{
    const char *joint = strchr(request->path, '?') ? "&" : "?";

    if (*request->path != '*')
        text_replace(&request->path, g_strconcat(request->path, joint, argument, NULL));
}

void request_add_header(Request *request, const char *header)
{
    g_autofree char *name = g_strndup(header, strcspn(header, ":"));

    if (*name && header[strlen(name)] && !request_header(request, name))
        g_ptr_array_add(request->headers, g_strdup(header));
}

/* A built-in upstream answers with as many bytes as the first `size` argument asks for. */
void request_ask_for_size(Request *request, guint size)
{
    g_autofree char *argument = g_strdup_printf("size=%u", size);
    char *query = strchr(request->path, '?');

    if (query && (g_str_has_prefix(query, "?size=") || strstr(query, "&size=")))
        *query = '\0';
    request_add_argument(request, argument);
}
