/* The table of syscall families. */
#include "model/families.h"

#include <glib.h>

const Family syscall_families[] = {
    /* Workers race for each connection, and the losers get EAGAIN. */
    {"accept", {"accept", "accept4"}, .successes = true},
    {"open", {"open", "openat", "openat2", "creat"}, .pace = PACE_STEADY},
    {"close", {"close", "close_range"}, .pace = PACE_STEADY},
    {"stat", {"stat", "lstat", "fstat", "newfstatat", "fstatat64", "statx"}, .pace = PACE_STEADY},
    {"access", {"access", "faccessat", "faccessat2"}, .pace = PACE_STEADY},
    {"socket", {"socket"}, .pace = PACE_STEADY},
    {"connect", {"connect"}, .pace = PACE_STEADY},
    {"unlink", {"unlink", "unlinkat", "rmdir"}, .pace = PACE_STEADY},
    {"rename", {"rename", "renameat", "renameat2"}, .pace = PACE_STEADY},
    {"chmod", {"chmod", "fchmod", "fchmodat", "fchmodat2"}, .pace = PACE_STEADY},
    {"read", {"read", "readv", "pread64", "preadv", "preadv2"}, .pace = PACE_VARYING},
    {"write", {"write", "writev", "pwrite64", "pwritev", "pwritev2"}, .pace = PACE_VARYING},
    {"recv", {"recv", "recvfrom", "recvmsg", "recvmmsg"}, .pace = PACE_VARYING},
    {"send", {"send", "sendto", "sendmsg", "sendmmsg"}, .pace = PACE_VARYING},
    {"sendfile", {"sendfile", "sendfile64"}, .pace = PACE_VARYING},
    {"sockopt", {"setsockopt", "getsockopt"}, .pace = PACE_VARYING},
    {"fcntl", {"fcntl", "fcntl64", "ioctl"}, .pace = PACE_VARYING},
    {"epoll_ctl", {"epoll_ctl"}, .pace = PACE_VARYING},
    {"mkdir", {"mkdir", "mkdirat"}, .pace = PACE_NONE},
    {"readlink", {"readlink", "readlinkat"}, .pace = PACE_NONE},
    {"getdents", {"getdents", "getdents64"}, .pace = PACE_NONE},
    {"dup", {"dup", "dup2", "dup3"}, .pace = PACE_NONE},
    {"pipe", {"pipe", "pipe2"}, .pace = PACE_NONE},
    {"poll", {"poll", "ppoll", "select", "pselect6"}, .pace = PACE_NONE},
    {"sleep", {"nanosleep", "clock_nanosleep"}, .pace = PACE_NONE},
    {"clone", {"clone", "clone3", "fork", "vfork"}, .pace = PACE_NONE},
    {"epoll", {"epoll_wait", "epoll_pwait", "epoll_pwait2"}, PACE_NONE, .ambient = true},
    {"memory",
     {"brk", "mmap", "munmap", "mremap", "mprotect", "madvise"},
     PACE_NONE,
     .ambient = true},
    {"clock", {"clock_gettime", "gettimeofday", "time"}, PACE_NONE, .ambient = true},
    {"lock", {"futex", "sched_yield"}, PACE_NONE, .ambient = true},
    {"signal", {"rt_sigreturn", "restart_syscall"}, PACE_NONE, .ambient = true},
    {.name = NULL},
};

const Family *family_find(const char *name)
{
    for (const Family *family = syscall_families; family->name; family++) {
        if (g_str_equal(family->name, name) || g_strv_contains(family->members, name))
            return family;
    }
    return NULL;
}
