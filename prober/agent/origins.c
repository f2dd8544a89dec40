/* Sorts the frames of a stack by the file that each is in. */
#include "prober/agent/origins.h"

#include "prober/agent/agent.h"

#include <errno.h>
#include <unwind.h>

enum { FRAME_LIMIT = 64, PAGE_MASK = 0xfff };

typedef struct {
    uintptr_t start;
    uintptr_t size;
    uintptr_t bias;
} Extent;

typedef struct {
    uint32_t depth; /* not counting the agent's own frames */
    AgentAllocation found;
} OriginWalk;

static Extent extents[AGENT_FILES]; /* as the board lists the files */
static Extent own_extent;
static uint32_t module_count;
static uint32_t file_count;

uint64_t loaded_fingerprint(const struct dl_phdr_info *object)
{
    const ElfW(Phdr) *headers = object->dlpi_phdr;
    uint64_t fingerprint = object_fingerprint(0, headers, object->dlpi_phnum * sizeof *headers);
    for (int index = 0; index < object->dlpi_phnum; index++) {
        if (headers[index].p_type == PT_NOTE)
            fingerprint = object_fingerprint(
                fingerprint, (const void *)(object->dlpi_addr + headers[index].p_vaddr),
                headers[index].p_filesz);
    }
    return fingerprint;
}

static int read_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = object->dlpi_adds;
    return 1;
}

uint64_t count_loads(void)
{
    uint64_t loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads;
}

static bool holds(const Extent *extent, uintptr_t address)
{
    return address - extent->start < extent->size;
}

static int locate_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    const AgentFiles *files = data;
    Extent extent = {.bias = object->dlpi_addr};
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_LOAD)
            continue;
        if (extent.size == 0)
            extent.start = object->dlpi_addr + segment->p_vaddr;
        extent.size = object->dlpi_addr + segment->p_vaddr + segment->p_memsz - extent.start;
    }
    if (holds(&extent, (uintptr_t)&own_extent))
        own_extent = extent;
    const uint64_t fingerprint = loaded_fingerprint(object);
    for (uint32_t index = 0; index < file_count; index++) {
        if (files->fingerprints[index] == fingerprint)
            extents[index] = extent;
    }
    return 0;
}

void origins_locate(const AgentFiles *files)
{
    module_count = files->modules;
    file_count = files->count % (AGENT_FILES + 1);
    dl_iterate_phdr(locate_object, (void *)files);
}

/* Only a frame's place within its page goes into the hash: that is the same wherever it is loaded.
 */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    OriginWalk *walk = data;
    const uintptr_t address = _Unwind_GetIP(context);
    if (holds(&own_extent, address))
        return _URC_NO_REASON;
    AgentAllocation *found = &walk->found;
    found->hash = (found->hash ^ (uint32_t)(address & PAGE_MASK)) * UINT32_C(0x9e3779b1) + 1;
    for (uint32_t index = 0; index < file_count; index++) {
        if (!holds(&extents[index], address))
            continue;
        if (found->caller.offset == 0 ||
            (index < module_count && found->caller.file >= module_count))
            found->caller = (AgentCaller){index, (uint32_t)(address - extents[index].bias)};
        if (walk->depth == 0)
            found->origin = index < module_count ? ORIGIN_MODULE : ORIGIN_NGINX;
        else if (index < module_count && found->origin != ORIGIN_MODULE)
            found->origin = ORIGIN_BELOW_MODULE;
    }
    return ++walk->depth == FRAME_LIMIT ? _URC_END_OF_STACK : _URC_NO_REASON;
}

AgentAllocation origin_of_caller(void)
{
    const int cause = errno;
    OriginWalk walk = {.found.origin = ORIGIN_LIBRARY};
    heap_paused = true;
    _Unwind_Backtrace(add_frame, &walk);
    heap_paused = false;
    errno = cause;
    return walk.found;
}
