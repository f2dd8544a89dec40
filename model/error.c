/* Building GErrors in the project's domain. */
#include "model/error.h"

#include <errno.h>

bool fail(GError **error, ErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error_literal(error, NGXFUZZ_ERROR, (int)code, message);
    return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
    const int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, ERROR_SYSTEM, "%s: %s", message, g_strerror(cause));
}
