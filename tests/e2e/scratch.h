/* A temporary folder for one test, and the files and environment that ngxfuzz finds there. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *folder;      /* ngxfuzz's working directory; its TMPDIR is "tmp" inside */
    char *program;     /* the ngxfuzz to run */
    GStrv environment; /* for ngxfuzz */
    bool as_nobody;
} Scratch;

/* Call in place of g_test_init(). A failed check then fails its own test, and the rest still run.
 */
void e2e_init(int *argc, char ***argv);
/* Whether `path` exists. If not, skips the test, or fails it under CI=true. */
bool needs_file(const char *path, const char *package);

Scratch *scratch_new(void);
/* Removes the folder, unless the test has failed: then it says where to look. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Names are relative to the folder. The caller frees what is returned. */
char *scratch_path(const Scratch *scratch, const char *name);
/* An empty string if there is no such file. */
char *scratch_read(const Scratch *scratch, const char *name);
void scratch_write(const Scratch *scratch, const char *name, const char *text);
/* Copies a file or a folder. "FOLDER/." to "." copies what is in it. */
void scratch_copy(const Scratch *scratch, const char *source, const char *name);
/* Replaces each `before`, of which there must be at least one. */
void scratch_replace(const Scratch *scratch, const char *name, const char *before,
                     const char *after);
/* How many entries a folder has; 0 if it is missing. */
guint scratch_count(const Scratch *scratch, const char *name);

void scratch_setenv(Scratch *scratch, const char *name, const char *value);
/* Has ngxfuzz run as an ordinary user, if the test is not one already. Call after the last write.
 */
void scratch_drop_root(Scratch *scratch);
/* Runs a helper program in the folder, which must succeed. */
void scratch_command(const Scratch *scratch, const char *const *argv);
