/* A write that goes on until all is written. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* Returns false with the cause in errno. */
static inline bool write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes, length));
        if (written == 0)
            errno = ENOSPC;
        if (written <= 0)
            return false;
        bytes += written;
        length -= (size_t)written;
    }
    return true;
}
