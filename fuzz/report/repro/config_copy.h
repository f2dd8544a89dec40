/* A config rewritten as one text that writes only below "logs/" in its prefix, so that it can run
 * beside a production nginx with no sandbox. */
#pragma once

#include "prober/target/target.h"

/* The line, at the start of the http block, that a broken reload replaces. */
#define CONFIG_COPY_SLOT "#slot"

/* `path` is the file that `config` was read from. Returns NULL if it cannot be read, or is too
 * long for a script. The caller frees it. */
char *config_copy(const Target *target, const Config *config, const char *path);
/* What the copy has in place of a path that nginx writes to. The caller frees it. */
char *config_copy_path(const char *path);
/* Whether a request could make this text change the files that it serves. */
bool config_copy_stores_files(const char *text);
