/* Hands a master the staged copies of its config files. */
#include "prober/agent/staged.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    const char *folder = getenv(AGENT_FOLDER_VARIABLE);
    if (folder && flags == O_RDONLY) {
        char staged[PATH_MAX];
        staged_path(staged, sizeof staged, folder, path);
        const int descriptor = (int)syscall(SYS_openat, AT_FDCWD, staged, flags, 0);
        if (descriptor >= 0)
            return descriptor;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

__attribute__((visibility("default"), alias("open64"))) int open(const char *path, int flags, ...);
