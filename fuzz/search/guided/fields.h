/* The texts in a sequence's requests that a mutation may rewrite, and ways to rewrite them. */
#pragma once

#include "model/random.h"
#include "model/sequence.h"

/* The values come first, up to FIELD_DATA, and cmplog.c relies on that. */
typedef enum {
    FIELD_ARGUMENT,
    FIELD_HEADER,
    FIELD_DATA,
    FIELD_ARGUMENT_NAME,
    FIELD_HEADER_NAME,
    FIELD_PATH,
} FieldKind;

typedef struct {
    FieldKind kind;
    const Step *step;
    guint index;      /* of the step */
    guint header;     /* its number, for a header or its name */
    const char *text; /* inside the step, and not terminated */
    gsize length;
} Field;

/* An array of Field, the last step's first. Headers that frame a request are left out, because the
 * client acts on them. The caller frees the array, which points into the sequence. */
GArray *fields_of(const Sequence *sequence);
/* A copy of the field's step with `count` bytes at `offset` replaced, or NULL if that is not a
 * valid step. The caller frees it. */
Step *field_rewrite(const Field *field, gsize offset, gsize count, const char *text, gsize length);

enum { TRACEABLE_LENGTH = 12 };

/* Letters and digits that repeat as late as they can, so that a byte which nginx compares can be
 * traced back to its place. The caller frees it. */
char *draw_traceable(Random *random, gsize length);
