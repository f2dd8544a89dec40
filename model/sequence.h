/* A list of steps, and its text format. */
#pragma once

#include "model/step.h"

enum {
    SEQUENCE_FORMAT = 1,
    USUAL_POISON = 165,
    SEQUENCE_STEP_LIMIT = 1000000,
    SEQUENCE_BYTE_LIMIT = 64 << 20,
    SEQUENCE_LINE_LIMIT = 64 << 10,
};

typedef struct {
    GPtrArray *steps; /* of Step, one reference each */
    char *target;     /* the `target` line as written, or NULL */
    guint8 poison;    /* the `poison` line: the byte that freed memory is filled with; or 0 */
    /* The config that a twin boots on, or NULL for the main one. Borrowed, and never printed. */
    const char *boot_conf;
} Sequence;

Sequence *sequence_new(void);
/* With no steps, but with the target, the poison and the boot of `sequence`. */
Sequence *sequence_new_like(const Sequence *sequence);
Sequence *sequence_copy(const Sequence *sequence);
void sequence_free(Sequence *sequence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sequence, sequence_free)

/* A sequence takes a reference of its own to each step. */
void sequence_append(Sequence *sequence, const Step *step);
void sequence_extend(Sequence *sequence, const Sequence *more);
void sequence_insert(Sequence *sequence, guint index, const Step *step);
void sequence_replace(Sequence *sequence, guint index, const Step *step);
void sequence_remove(Sequence *sequence, guint index, guint count);
guint sequence_length(const Sequence *sequence);
const Step *sequence_step(const Sequence *sequence, guint index);
/* With KIND_CRASHPOINTS if any step has a point. */
KindSet sequence_kinds(const Sequence *sequence);
bool sequence_has_expect(const Sequence *sequence);
/* Whether a step names a config, as `hup conf=` and a planned edit do. */
bool sequence_names_config(const Sequence *sequence);

/* The strict parser, for files that people wrote. Errors start with "NAME:LINE: ". */
Sequence *sequence_parse(const char *text, gsize length, const char *name, GError **error);
/* The lenient parser, for a fuzzer's bytes: drops each line that the strict one would refuse. */
Sequence *sequence_parse_lenient(const char *text, gsize length);
/* One step from one line; errors carry no position. */
Step *step_parse(const char *line, GError **error);
/* Whether the printed step parses again. One whose line has grown too long does not. */
bool step_is_valid(const Step *step);

/* Canonical text, always printable ASCII. A step has no newline. The caller frees both. */
char *step_print(const Step *step);
char *sequence_print(const Sequence *sequence);
