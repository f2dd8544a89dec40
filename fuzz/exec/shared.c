/* Maps shared memory. */
#include "fuzz/exec/shared.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

gpointer shared_new(gsize size)
{
    gpointer memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        g_error("cannot map %" G_GSIZE_FORMAT " bytes: %s", size, g_strerror(errno));
    return memory;
}

void shared_free(gpointer memory, gsize size)
{
    if (memory)
        munmap(memory, size);
}

/* Linux refuses this before 5.14, and the pages then come one by one. */
void shared_prefault(gpointer memory, gsize size)
{
    const gsize lead = GPOINTER_TO_SIZE(memory) % (gsize)getpagesize();
    (void)madvise((char *)memory - lead, lead + size, MADV_POPULATE_WRITE);
}
