/* What the program says about itself. */
#pragma once

#include "fuzz/cli/command_table.h"

/* `ngxfuzz help [COMMAND]`. */
ExitStatus command_help(const Options *options, GError **error);

/* `ngxfuzz --man-page` and `ngxfuzz --bash-completion`, which the build runs. */
ExitStatus print_man_page(const Options *options, GError **error);
ExitStatus print_bash_completion(const Options *options, GError **error);

/* The command behind a flag that only prints, such as --version; or NULL. */
const Command *help_printer(const char *flag);

/* One sentence for each ExitStatus, then NULL. */
extern const char *const exit_status_meanings[];
extern const char program_summary[];
