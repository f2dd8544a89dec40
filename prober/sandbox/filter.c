/* The sandbox's seccomp filter. */
#include "prober/sandbox/filter.h"

#include <errno.h>
#include <glib.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NATIVE AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && G_BYTE_ORDER == G_LITTLE_ENDIAN
#define NATIVE AUDIT_ARCH_AARCH64
#else
#define NATIVE 0 /* matches no call */
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ANSWER(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))
/* A call whose argument has this value is not made, and gives this errno. */
#define RULE(call, argument, value, number)                                                        \
    SKIP_UNLESS(call, 4), LOAD(args[argument]), SKIP_UNLESS(value, 1), ANSWER(number), ALLOW

/* Setting the core limit seems to succeed, or worker_rlimit_core would log an alert. */
/* clang-format off */
static struct sock_filter instructions[] = {
    LOAD(arch), SKIP_IF(NATIVE, 1), ALLOW,
    LOAD(nr),
    RULE(SYS_socket, 0, AF_VSOCK, EAFNOSUPPORT),
    RULE(SYS_ioctl, 1, TIOCSTI, EPERM),
    RULE(SYS_setrlimit, 0, RLIMIT_CORE, 0),
    SKIP_UNLESS(SYS_prlimit64, 5),
        LOAD(args[1]), SKIP_UNLESS(RLIMIT_CORE, 3),
        LOAD(args[2]), SKIP_IF(0, 1), ANSWER(0),
    ALLOW,
};
/* clang-format on */

void filter_install(void)
{
    /* One byte, not none: only that also stops a dump that is piped to a program on the host. */
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0) {
        core.rlim_cur = MIN(1, core.rlim_max);
        setrlimit(RLIMIT_CORE, &core);
    }
    const struct sock_fprog program = {G_N_ELEMENTS(instructions), instructions};
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
}
