/* From the command line to a command and its options. */
#pragma once

#include "fuzz/cli/command_table.h"

/* `argv` ends with NULL. --help and --version come back as commands of their own. */
Options *options_parse(int argc, const char *const *argv, const Command **command, GError **error);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)
