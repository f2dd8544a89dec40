/* Surfaces and small conveniences that the model's tests share. */
#pragma once

#include "model/generate.h"

#define EVERY_KIND (KIND_CRASHPOINTS | (KIND_CRASHPOINTS - 1))

/* A site with static, proxied, HTTP/2 and stream routes, one module's route at /module, and
 * `extra` plain routes more. It has the default kinds. */
Surface *site_surface(guint extra);

/* From steps with `;` between them. */
Sequence *sequence_of(const char *steps);
/* The other way round. The caller frees it. */
char *steps_of(const Sequence *sequence);
Sequence *generated(const Surface *surface, guint64 seed, guint steps);

void assert_every_step_applies(const Sequence *sequence);
/* The strict parser takes its text, and gives an equal sequence with the same text. */
void assert_reads_back(const Sequence *sequence);
