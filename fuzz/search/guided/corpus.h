/* The sequences that a campaign starts from, and the folder where it keeps its own. */
#pragma once

#include "model/sequence.h"
#include "prober/target/target.h"

enum { INPUT_BYTE_LIMIT = 1 << 18 };

/* Makes a sequence of any bytes. It keeps the steps that parse and suit the target, drops each
 * `expect`, and limits the length and the repeats. The caller frees it. */
Sequence *corpus_fit(const Target *target, const char *text, gsize length);

/* The Sequences that every campaign runs early: a request to each of the modules' routes, the
 * scripted sequences, and the shipped seeds. The caller frees the array, which owns them. */
GPtrArray *corpus_starters(const Target *target);

typedef struct {
    Sequence *sequence; /* fitted to the target */
    char *path;
    char *gone; /* the locations that it was saved for and the config lacks, in words; or NULL */
} CorpusFile;

/* Reads the files in and below `path`, whatever their names. Returns an array that owns its
 * CorpusFiles, the simplest first. */
GPtrArray *corpus_read(const Target *target, const char *path, GError **error);
/* Names the file after a hash of the steps, and lists their locations in comments. */
bool corpus_save(const Target *target, const char *folder, const Sequence *sequence,
                 GError **error);
