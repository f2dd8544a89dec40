/* Files that travel inside the binary, so that it needs no checkout. */
#pragma once

#include <glib.h>

/* Defines `static GBytes *NAME(void)`, which returns the file at `path` as it was at build time.
 * The path is relative to the source or the build root. A NUL follows the bytes. */
#define EMBED_FILE(NAME, path)                                                                     \
    __asm__(".pushsection .rodata\n" #NAME "_start: .incbin \"" path "\"\n" #NAME                  \
            "_end: .byte 0\n.popsection\n");                                                       \
    extern const char NAME##_start[] __attribute__((visibility("hidden")));                        \
    extern const char NAME##_end[] __attribute__((visibility("hidden")));                          \
    static GBytes *NAME(void)                                                                      \
    {                                                                                              \
        return g_bytes_new_static(NAME##_start,                                                    \
                                  (gsize)((guintptr)NAME##_end - (guintptr)NAME##_start));         \
    }

/* The agent's shared object. The caller drops the reference. */
GBytes *embedded_agent(void);
