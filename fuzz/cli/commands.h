/* The commands, one file each. */
#pragma once

#include "fuzz/cli/options.h"

ExitStatus command_run(const Options *options, GError **error);
ExitStatus command_replay(const Options *options, GError **error);
ExitStatus command_rehearse(const Options *options, GError **error);
ExitStatus command_shrink(const Options *options, GError **error);
ExitStatus command_generate(const Options *options, GError **error);
ExitStatus command_fuzz(const Options *options, GError **error);
ExitStatus command_import(const Options *options, GError **error);
ExitStatus command_record(const Options *options, GError **error);
ExitStatus command_cflags(const Options *options, GError **error);
ExitStatus command_corpus_add(const Options *options, GError **error);
ExitStatus command_corpus_minimize(const Options *options, GError **error);
ExitStatus command_merge(const Options *options, GError **error);
ExitStatus command_syscalls(const Options *options, GError **error);
ExitStatus command_race(const Options *options, GError **error);
ExitStatus command_sandbox(const Options *options, GError **error);
ExitStatus command_doctor(const Options *options, GError **error);

/* output.c: writes the text to the file that -o names, or else to standard output. */
bool output_text(const Options *options, const char *text, GError **error);
