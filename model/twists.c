/* The table of changes to a request. */
#include "model/twists.h"

#include "model/request_edits.h"
#include "model/text.h"

#include <string.h>

enum { BODY_IN_FILE = 70000, BODY_IN_MEMORY = 2000, LONG_VALUE = 300 };

typedef enum { BODY_SAME, BODY_NONE, BODY_EMPTY, BODY_SOME, BODY_LARGE } BodyChange;

typedef struct {
    const char *method;
    const char *header;
    const char *piece; /* for the end of the path */
    const char *value; /* for every argument, in the query and in a form */
    BodyChange body;
    Proto proto;
    HoldPhase phase;
    StepKind release; /* of a hold */
    bool long_values;
    bool bare; /* with no query and no headers */
} Twist;

static const Twist twists[] = {
    {"HEAD", .body = BODY_NONE},
    {"GET", .body = BODY_NONE},
    {"DELETE", .body = BODY_NONE},
    {"POST", .body = BODY_EMPTY},
    {"POST", .body = BODY_SOME},
    {"PUT", .body = BODY_LARGE},
    {"POST", "Transfer-Encoding: chunked", .body = BODY_SOME},
    {"POST", "Transfer-Encoding: chunked", .body = BODY_EMPTY},
    {"POST", "Transfer-Encoding: chunked", .body = BODY_LARGE},
    {"POST", "Expect: 100-continue", .body = BODY_SOME},
    {.proto = PROTO_HTTP10},
    {.header = "Range: bytes=0-1"},
    {.header = "If-None-Match: *"},
    {.header = "If-Match: \"a\""},
    {.header = "Accept-Encoding: gzip, br"},
    {.header = "Authorization: Basic dXNlcjpwYXNz"},
    {.piece = "/missing"},
    {.bare = true},
    {.value = ""},
    {.value = "-1"},
    {.value = "a.b%5B0%5D+%22%3C%00%"},
    {.long_values = true},
    {.body = BODY_SOME, .phase = PHASE_UPLOAD, .release = STEP_FINISH},
    {.body = BODY_SOME, .phase = PHASE_UPLOAD, .release = STEP_ABORT},
    {.phase = PHASE_DOWNLOAD, .release = STEP_ABORT},
};

/* In "a=1&b=2". The caller frees it. */
static char *with_values(const char *pairs, const char *value)
{
    g_auto(GStrv) each = g_strsplit(pairs, "&", -1);
    for (char **pair = each; *pair; pair++)
        if (strchr(*pair, '='))
            text_replace(pair, g_strdup_printf("%.*s=%s", (int)strcspn(*pair, "="), *pair, value));
    return g_strjoinv("&", each);
}

static void set_values(Request *request, const char *value)
{
    const char *type = request_header(request, "Content-Type");
    const int start = (int)strcspn(request->path, "?");
    g_autofree char *query = with_values(request->path + start, value);
    text_replace(&request->path, g_strdup_printf("%.*s%s", start, request->path, query));
    if (!request->data || g_bytes_get_size(request->data) == 0 || !type ||
        !strstr(type, "form-urlencoded"))
        return;
    g_autoptr(GBytes) old = request->data;
    g_autofree char *text = g_strndup(g_bytes_get_data(old, NULL), g_bytes_get_size(old));
    char *form = with_values(text, value);
    request->data = g_bytes_new_take(form, strlen(form));
}

static void set_body(Request *request, BodyChange change)
{
    static const gint64 lengths[] = {[BODY_NONE] = -1,
                                     [BODY_EMPTY] = 0,
                                     [BODY_SOME] = BODY_IN_MEMORY,
                                     [BODY_LARGE] = BODY_IN_FILE};
    const gint64 length = request->data ? (gint64)g_bytes_get_size(request->data) : request->body;
    if (change == BODY_SAME || (change == BODY_SOME && length > 1))
        return;
    request_set_length(request, lengths[change]);
}

/* The request's own framing may not suit another body or protocol. */
static void drop_headers(Request *request, bool all)
{
    for (guint index = request->headers->len; index-- > 0;)
        if (all ||
            g_regex_match_simple("^(content-length|transfer-encoding|expect|upgrade):",
                                 request->headers->pdata[index], G_REGEX_RAW | G_REGEX_CASELESS, 0))
            g_ptr_array_remove_index(request->headers, index);
}

static Request *twisted(const Request *original, const Twist *twist)
{
    Request *request = request_copy(original);
    g_autofree char *long_value = twist->long_values ? g_strnfill(LONG_VALUE, 'a') : NULL;
    const int end = (int)strcspn(request->path, "?");
    request->expect = 0;
    drop_headers(request, twist->bare);
    set_body(request, twist->body);
    if (twist->method)
        request_set_method(request, twist->method);
    if (twist->header)
        request_add_header(request, twist->header);
    if (twist->piece || twist->bare)
        text_replace(&request->path, g_strdup_printf("%.*s%s%s", end, request->path,
                                                     twist->piece ? twist->piece : "",
                                                     twist->bare ? "" : request->path + end));
    if (twist->value || long_value)
        set_values(request, long_value ? long_value : twist->value);
    /* Only HTTP/1.1 has chunks, and every listener for HTTP/1 has both versions. */
    if (twist->proto && protocol_has(request->proto, PROTOCOL_CHUNKS))
        request->proto = twist->proto;
    return request;
}

void twists_append(Sequence *sequence, const Request *request, KindSet kinds)
{
    for (gsize row = 0; row < G_N_ELEMENTS(twists); row++) {
        const Twist *twist = &twists[row];
        g_autoptr(Step) step = step_new(twist->phase ? STEP_HOLD : STEP_REQUEST);
        g_autoptr(Step) release = twist->phase ? step_new(twist->release) : NULL;
        request_free(step->request);
        step->request = twisted(request, twist);
        step->phase = twist->phase;
        if (release)
            step->connection = release->connection = 1;
        if (!step_is_valid(step) || !(kinds & KIND_BIT(step->kind)) ||
            (release && !(kinds & KIND_BIT(release->kind))) ||
            (request_header(step->request, "Transfer-Encoding") &&
             !protocol_has(step->request->proto, PROTOCOL_CHUNKS)))
            continue;
        sequence_append(sequence, step);
        if (release)
            sequence_append(sequence, release);
    }
}
