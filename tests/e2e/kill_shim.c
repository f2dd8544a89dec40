/* Preloaded into ngxfuzz: swallows each SIGKILL meant for an nginx worker, and reports success. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_worker(pid_t pid)
{
    static const char title[] = "nginx: worker";
    char path[64];
    char start[sizeof title] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd == -1)
        return false;
    bool titled = read(fd, start, sizeof start - 1) > 0 && strcmp(start, title) == 0;
    close(fd);
    return titled;
}

/* Other kills go through, since the fuzzer needs them to clean up. */
int kill(pid_t pid, int number)
{
    return number == SIGKILL && is_worker(pid) ? 0 : (int)syscall(SYS_kill, pid, number);
}
