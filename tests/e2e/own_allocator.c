/* Preloaded into nginx: stands for an allocator that is linked in, whose blocks the agent never
 * sees. With NEVER_FREE in its environment it loses every block, and so a whole cycle at a reload.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t number, size_t each) __asm__("__libc_calloc");
void *libc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *libc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void libc_free(void *block) __asm__("__libc_free");

static bool never_free;

/* A user's preload comes after the agent, so nginx is started again with this one in front. */
__attribute__((constructor)) static void go_first(int count, char **arguments)
{
    (void)count;
    never_free = getenv("NEVER_FREE") != NULL;
    const char *preload = getenv("LD_PRELOAD");
    Dl_info self;
    char *reordered = NULL;
    if (!preload || !dladdr(&never_free, &self) || strstr(preload, self.dli_fname) == preload ||
        asprintf(&reordered, "%s:%s", self.dli_fname, preload) < 0)
        return;
    setenv("LD_PRELOAD", reordered, true);
    syscall(SYS_execve, arguments[0], arguments, environ);
    _exit(126);
}

void *malloc(size_t size)
{
    return libc_malloc(size);
}

void *calloc(size_t number, size_t each)
{
    return libc_calloc(number, each);
}

void *realloc(void *block, size_t size)
{
    return libc_realloc(block, size);
}

void *memalign(size_t alignment, size_t size)
{
    return libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = libc_memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    if (!never_free)
        libc_free(block);
}
