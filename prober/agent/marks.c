/* Puts a breakpoint on each of the board's marks that is not yet reached, in each file as nginx
 * loads it. Workers inherit them. */
#include "prober/agent/agent.h"
#include "prober/agent/breakpoints.h"
#include "prober/agent/imports.h"
#include "prober/agent/origins.h"

#include <errno.h>
#include <string.h>

static uintptr_t biases[AGENT_MARKED_FILES];

static void note_in_file(uint32_t file, uintptr_t offset)
{
    AgentMarks *marks = &board->marks;
    const uint32_t end = marks->files[file].first + marks->files[file].count;
    uint32_t low = marks->files[file].first;
    for (uint32_t high = end; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (marks->offsets[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < end && marks->offsets[low] == offset && !atomic_exchange(&marks->reached[low], true))
        marks->hits++;
}

static bool on_mark(const Registers *registers)
{
    for (uint32_t file = 0; file < board->marks.file_count; file++)
        note_in_file(file, registers->address - biases[file]);
    return false;
}

static int set_in_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    const AgentMarks *marks = &board->marks;
    const uint64_t fingerprint = loaded_fingerprint(object);
    for (uint32_t file = 0; file < marks->file_count; file++) {
        if (marks->files[file].fingerprint != fingerprint)
            continue;
        biases[file] = object->dlpi_addr;
        for (uint32_t index = 0; index < marks->files[file].count; index++) {
            const uint32_t mark = marks->files[file].first + index;
            if (!marks->reached[mark] && !breakpoint_set(object->dlpi_addr + marks->offsets[mark]))
                break;
        }
    }
    return 0;
}

static void set_breakpoints(void)
{
    static uint64_t loads_seen;
    const int cause = errno;
    const uint64_t loads = count_loads();
    if (loads == loads_seen)
        return;
    loads_seen = loads;
    breakpoints_clear();
    dl_iterate_phdr(set_in_object, NULL);
    errno = cause;
}

/* nginx calls this as soon as it has loaded a module. Standing in for dlopen() itself would make
 * the agent its caller, whose folder $ORIGIN stands for. */
static void *seen_dlsym(void *handle, const char *name)
{
    if (strcmp(name, "ngx_modules") == 0)
        set_breakpoints();
    return dlsym(handle, name);
}

void marks_start(void)
{
    static const ImportRedirect redirects[] = {{"dlsym", (AnyFunction)seen_dlsym}, {NULL, NULL}};
    if (board->marks.count == 0)
        return;
    breakpoints_start(on_mark);
    imports_redirect(_r_debug.r_map, redirects);
    set_breakpoints();
}
