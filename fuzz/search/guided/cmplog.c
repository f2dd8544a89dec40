/* Traces the operands of a comparison back to the requests that they came from. */
#include "fuzz/search/guided/cmplog.h"

#include "model/draw.h"

#include <string.h>

enum { SUBSTITUTION_LIMIT = 6, PLACE_LIMIT = 3, LENGTH_LIMIT = 8192, LARGEST_BODY = 1 << 20 };

typedef struct {
    const GArray *fields;
    Random *random;
    GArray *substitutions;
    double odds; /* of the kind of substitution that is being looked for */
} Tracing;

static void substitution_clear(gpointer substitution)
{
    step_unref(((Substitution *)substitution)->step);
}

static bool is_full(const Tracing *tracing)
{
    return tracing->substitutions->len >= SUBSTITUTION_LIMIT;
}

/* Takes the step, which may be NULL. */
static void add_substitution(Tracing *tracing, guint index, Step *step)
{
    if (step && !is_full(tracing))
        g_array_append_vals(tracing->substitutions, &(Substitution){index, step, tracing->odds}, 1);
    else if (step)
        step_unref(step);
}

static void rewrite(Tracing *tracing, const Field *field, gsize offset, gsize count,
                    const char *text, gsize length)
{
    add_substitution(tracing, field->index, field_rewrite(field, offset, count, text, length));
}

/* NULL past the last field, and once there are enough substitutions. */
static const Field *field_at(const Tracing *tracing, guint index)
{
    return index < tracing->fields->len && !is_full(tracing)
               ? &g_array_index(tracing->fields, Field, index)
               : NULL;
}

/* Values come before names and paths, in which one short text is found by chance too often. */
static void trace_text(Tracing *tracing, const char *seen, gsize seen_length, const char *wanted,
                       gsize length)
{
    for (int values = 1; values >= 0 && seen_length > 0 && tracing->substitutions->len == 0;
         values--) {
        const Field *field = NULL;
        for (guint number = 0; (field = field_at(tracing, number)); number++) {
            if ((field->kind <= FIELD_DATA) != values || field->length == 0)
                continue;
            const char *found = memmem(field->text, field->length, seen, seen_length);
            /* The comparison may have run past the field's end, or seen it in another case. */
            const bool begins =
                (found || MIN(field->length, seen_length) > 2) &&
                g_ascii_strncasecmp(field->text, seen, MIN(field->length, seen_length)) == 0;
            /* The first match may be in a part that is right already, so a few are tried. */
            const char *end = field->text + field->length;
            const char *place = found;
            for (int count = 0; place && count < PLACE_LIMIT; count++) {
                rewrite(tracing, field, (gsize)(place - field->text), seen_length, wanted, length);
                place = memmem(place + 1, (gsize)(end - place - 1), seen, seen_length);
            }
            if (begins && length > 1 && (!found || field->length != seen_length))
                rewrite(tracing, field, 0, field->length, wanted, length);
        }
    }
}

/* The bytes of a number as memory holds them, less the zeroes at the end. */
static void trace_bytes(Tracing *tracing, guint64 seen, guint64 wanted)
{
    const guint64 texts[] = {GUINT64_TO_LE(seen), GUINT64_TO_LE(wanted)};
    const gsize seen_length = seen ? (g_bit_storage(seen) + CHAR_BIT - 1) / CHAR_BIT : 0;
    const gsize length = wanted ? (g_bit_storage(wanted) + CHAR_BIT - 1) / CHAR_BIT : 0;
    const bool both_bytes = seen_length == 1 && length == 1 && seen > ' ';
    if (both_bytes || (seen_length > 1 && length > 1))
        trace_text(tracing, (const char *)&texts[0], seen_length, (const char *)&texts[1], length);
}

/* nginx keeps a method as one bit: NGX_HTTP_GET is 2. */
static const char *method_of(guint64 bit)
{
    static const char *const methods[] = {
        NULL,   "GET",     "HEAD",     "POST",      "PUT",  "DELETE", "MKCOL", "COPY",
        "MOVE", "OPTIONS", "PROPFIND", "PROPPATCH", "LOCK", "UNLOCK", "PATCH",
    };
    const bool one_bit = __builtin_popcountll(bit) == 1 && bit >> G_N_ELEMENTS(methods) == 0;
    return one_bit ? methods[__builtin_ctzll(bit)] : NULL;
}

/* The last well-formed request with this method and body length, or NULL. NULL and -1 match any. */
static const Field *last_request(const Tracing *tracing, const char *method, gint64 body)
{
    const Field *field = NULL;
    for (guint number = 0; (field = field_at(tracing, number)); number++) {
        const Request *request = field->step->request;
        if (request->malformed == MALFORMED_NONE &&
            (!method || g_str_equal(request->method, method)) &&
            (body < 0 || request->body == body))
            return field;
    }
    return NULL;
}

static void trace_method(Tracing *tracing, const char *seen, const char *wanted)
{
    const Field *field = seen && wanted ? last_request(tracing, seen, -1) : NULL;
    if (!field)
        return;
    Step *step = step_copy(field->step);
    g_free(step->request->method);
    step->request->method = g_strdup(wanted);
    add_substitution(tracing, field->index, step);
}

/* A bound may be strict, so the number past it is tried too. */
static void trace_amount(Tracing *tracing, guint64 seen, guint64 wanted)
{
    const guint64 amounts[] = {wanted, wanted > seen ? wanted + 1 : wanted - 1};
    char digits[32];
    const gsize length = (gsize)g_snprintf(digits, sizeof digits, "%" G_GUINT64_FORMAT, seen);
    for (gsize index = 0; index < G_N_ELEMENTS(amounts); index++) {
        const guint64 amount = amounts[index];
        g_autofree char *written = g_strdup_printf("%" G_GINT64_FORMAT, (gint64)amount);
        const guint before = tracing->substitutions->len;
        const Field *field = NULL;
        for (guint number = 0; (field = field_at(tracing, number)); number++) {
            if (tracing->substitutions->len > before || field->kind == FIELD_PATH)
                continue;
            if (field->length == length && memcmp(field->text, digits, length) == 0) {
                rewrite(tracing, field, 0, length, written, strlen(written));
            } else if (field->length == seen && seen > 0 && amount > 0 && amount <= LENGTH_LIMIT) {
                g_autofree char *traceable =
                    draw_traceable(tracing->random, amount - MIN(seen, amount));
                rewrite(tracing, field, MIN(seen, amount), seen - MIN(seen, amount), traceable,
                        strlen(traceable));
            }
        }
        const bool sized = seen > 1 && seen <= LARGEST_BODY && amount <= LARGEST_BODY;
        const Field *upload = sized ? last_request(tracing, NULL, (gint64)seen) : NULL;
        if (upload) {
            Step *step = step_copy(upload->step);
            step->request->body = (gint64)amount;
            add_substitution(tracing, upload->index, step);
        }
    }
}

static void trace_number(Tracing *tracing, guint64 seen, guint64 wanted)
{
    tracing->odds = 0.7;
    trace_method(tracing, method_of(seen), method_of(wanted));
    tracing->odds = g_ascii_isgraph((char)wanted) ? 1 : 0.2;
    trace_bytes(tracing, seen, wanted);
    tracing->odds = 0.3;
    trace_amount(tracing, seen, wanted);
}

static void from_numbers(Tracing *tracing, const Operands *operands)
{
    const bool both_vary = operands->kind == OPERANDS_NUMBERS;
    /* A small number that is compared with another variable is usually a loop's counter. */
    if (both_vary && MIN(operands->numbers[0], operands->numbers[1]) < 3)
        return;
    for (int seen = !both_vary; seen < 2; seen++)
        trace_number(tracing, operands->numbers[seen], operands->numbers[!seen]);
}

static void from_texts(Tracing *tracing, const Operands *operands)
{
    for (int seen = 0; seen < 2 && tracing->substitutions->len == 0; seen++) {
        g_autofree char *one = g_strndup(operands->texts[seen], operands->lengths[seen]);
        g_autofree char *other = g_strndup(operands->texts[!seen], operands->lengths[!seen]);
        const bool is_method = *other && !other[strspn(other, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
        trace_method(tracing, one, is_method && !g_str_equal(other, "CONNECT") ? other : NULL);
        trace_text(tracing, operands->texts[seen], operands->lengths[seen], operands->texts[!seen],
                   operands->lengths[!seen]);
    }
}

static void from_needle(Tracing *tracing, const Operands *operands)
{
    const Field *field = NULL;
    for (guint number = 0; (field = field_at(tracing, number)); number++) {
        const gsize length = MIN(field->length, operands->lengths[1]);
        if (length > 0 && memcmp(field->text, operands->texts[1], length) == 0)
            rewrite(tracing, field, field->length, 0, operands->texts[0], operands->lengths[0]);
    }
}

/* It is not known in which request nginx looked for the argument, so each path gets it once. */
static void from_argument(Tracing *tracing, const Operands *operands)
{
    g_autofree char *traceable = draw_traceable(tracing->random, TRACEABLE_LENGTH);
    g_autofree char *pair =
        g_strdup_printf("%.*s=%s", operands->lengths[0], operands->texts[0], traceable);
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Field *field = NULL;
    for (guint number = 0; (field = field_at(tracing, number)); number++) {
        if (field->kind != FIELD_PATH || field->step->request->malformed != MALFORMED_NONE ||
            !g_hash_table_add(paths, g_strndup(field->text, field->length)))
            continue;
        g_autoptr(Step) step = step_copy(field->step);
        request_add_argument(step->request, pair);
        if (step_is_valid(step))
            add_substitution(tracing, field->index, g_steal_pointer(&step));
    }
}

GArray *substitutions_from(const Operands *operands, const GArray *fields, Random *random)
{
    static void (*const tracers[])(Tracing *, const Operands *) = {
        [OPERANDS_NUMBERS] = from_numbers,   [OPERANDS_CONSTANT] = from_numbers,
        [OPERANDS_TEXTS] = from_texts,       [OPERANDS_NEEDLE] = from_needle,
        [OPERANDS_ARGUMENT] = from_argument,
    };
    Tracing tracing = {fields, random, g_array_new(false, false, sizeof(Substitution)), 1};
    g_array_set_clear_func(tracing.substitutions, substitution_clear);
    if (operands->kind < G_N_ELEMENTS(tracers) && tracers[operands->kind])
        tracers[operands->kind](&tracing, operands);
    return tracing.substitutions;
}
