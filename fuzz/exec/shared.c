/* Maps shared memory. */
#include "fuzz/exec/shared.h"

#include <errno.h>
#include <sys/mman.h>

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
