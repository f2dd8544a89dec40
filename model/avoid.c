/* Decides which steps a sequence leaves out, and which steps count as the same. */
#include "model/avoid.h"

#include "model/kinds.h"

#include <string.h>

/* The rest still take every step, since a second bug may need the very steps of the first. */
enum { AVOIDING_PERCENT = 85 };

Sequence *avoid_choose(const GPtrArray *bugs, Random *random)
{
    Sequence *avoided = sequence_new();

    if (!bugs || bugs->len == 0 || !random_chance(random, AVOIDING_PERCENT))
        return avoided;
    for (guint index = 0; index < bugs->len; index++) {
        const char *text = bugs->pdata[index];
        g_autoptr(Sequence) bug = sequence_parse_lenient(text, strlen(text));
        if (sequence_length(bug) > 0)
            sequence_append(avoided,
                            sequence_step(bug, random_below(random, sequence_length(bug))));
    }
    return avoided;
}

static bool covers_path(const char *needed, const char *path)
{
    const gsize length = strcspn(needed, "?");

    if (strcspn(path, "?") != length || strncmp(needed, path, length) != 0)
        return false;
    for (const char *at = needed + length; *at; at += 1 + strcspn(at + 1, "&")) {
        g_autofree char *name = g_strndup(at + 1, strcspn(at + 1, "=&"));
        if (!strstr(path + length, name))
            return false;
    }
    return true;
}

static bool covers_request(const Request *needed, const Request *request)
{
    if (!covers_path(needed->path, request->path))
        return false;
    if (!g_str_equal(needed->method, "GET") && !g_str_equal(needed->method, request->method))
        return false;
    for (guint index = 0; index < needed->headers->len; index++) {
        const char *header = needed->headers->pdata[index];
        g_autofree char *name = g_strndup(header, strcspn(header, ":"));
        if (!request_header(request, name))
            return false;
    }
    return true;
}

/* Shrinking has left only what the bug needs, so a step that has more still sets it off. Counts,
 * sizes and connection numbers tell no steps apart. */
static bool covers_argument(ArgumentId id, const Step *needed, const Step *step)
{
    const Argument *argument = argument_of(id);
    const bool given = argument_is_given(argument, step);

    if (id == ARG_BROKEN && needed->broken <= BROKEN_SYNTAX)
        return given == (needed->broken == BROKEN_SYNTAX);
    if (id == ARG_OFFSET)
        return (needed->seconds < 0) == (step->seconds < 0);
    if (id == ARG_METHOD || id == ARG_PATH || !argument_is_given(argument, needed))
        return true;
    if (argument->type == VALUE_TEXT)
        return g_strcmp0(argument_text(argument, needed), argument_text(argument, step)) == 0;
    if (argument->type == VALUE_CHOICE || argument->type == VALUE_FLAG)
        return argument_number(argument, needed) == argument_number(argument, step);
    return given || (id != ARG_BODY && id != ARG_DATA);
}

static bool covers(const Step *needed, const Step *step)
{
    /* A hold or a trace makes its request too. */
    if (needed->kind != step->kind && !(needed->kind == STEP_REQUEST && step->request))
        return false;
    if (needed->request && !covers_request(needed->request, step->request))
        return false;
    for (ArgumentId id = ARG_END + 1; id < ARG_COUNT; id++)
        if (kind_takes(needed->kind, id) && !covers_argument(id, needed, step))
            return false;
    return true;
}

bool avoid_matches(const Sequence *avoided, const Step *step)
{
    for (guint index = 0; index < sequence_length(avoided); index++)
        if (covers(sequence_step(avoided, index), step))
            return true;
    return false;
}
