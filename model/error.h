/* The project's one error domain. A message names the cause, with file and line where it has one.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define NGXFUZZ_ERROR (g_quark_from_static_string("ngxfuzz"))

typedef enum {
    ERROR_INPUT,      /* bad usage or input, or nginx does not start */
    ERROR_SYSTEM,     /* the machine refused something */
    ERROR_UNAVAILABLE /* the machine lacks an optional ability, such as namespaces or ptrace */
} ErrorCode;

/* Sets `error` and returns false, so that a failing branch is one statement. */
bool fail(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Like fail() with ERROR_SYSTEM, and appends ": " and the text of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
