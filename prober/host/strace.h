/* Counts a running process's syscalls with `strace -f -c`. */
#pragma once

#include "model/syscalls.h"

#include <sys/types.h>

typedef struct Strace Strace;

/* Whether strace is installed and may attach here. The error says how to mend it. */
bool strace_available(GError **error);
/* Returns once the process is being traced. strace runs in `folder`, which may be NULL, and writes
 * no file. */
Strace *strace_attach(pid_t pid, const char *folder, GError **error);
/* Detaches, reaps strace, fills in all of `capture` but `responses`, and frees `strace`. */
bool strace_finish(Strace *strace, SyscallCapture *capture, GError **error);

/* Reads strace's output, and fills in all of `capture` but `responses`. A table is whole only if
 * its rows add up to its total. */
void strace_parse(const char *output, SyscallCapture *capture);
