/* ELF files, through libelf. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Maps the file and keeps no descriptor. NULL with the cause in errno, which is ENOEXEC for a file
 * of another kind. */
Elf *elf_open(const char *path);
/* The content of the section with this name, or NULL. It belongs to `elf`, which may be NULL, as
 * may `address`. */
const Elf_Data *elf_find_section(Elf *elf, const char *name, guint64 *address);

/* Bytes of the file, from some address to the end of its segment. */
typedef struct {
    const char *data; /* NULL if no segment has the address */
    gsize size;
    bool writable;
} ElfBytes;

/* What is loaded at the address, if the file is loaded at 0. */
ElfBytes elf_bytes_at(Elf *elf, guint64 address);

typedef struct {
    const char *name; /* it belongs to the Elf */
    guint64 address;
    guint64 size;
    bool defined;
    bool is_function;
} ElfSymbol;

/* The ElfSymbols of the table of this type, SHT_DYNSYM or SHT_SYMTAB. The caller frees the array.
 */
GArray *elf_symbols(Elf *elf, guint32 type);

typedef struct {
    guint64 address; /* that the loader writes to */
    guint64 type;
    guint64 addend;
    ElfSymbol symbol; /* with no name, if it refers to none */
} ElfRelocation;

/* An array of ElfRelocation, which the caller frees. */
GArray *elf_relocations(Elf *elf);

/* .eh_frame_hdr, which stripping keeps, has a row for each function, in order of address. */
typedef struct {
    guint64 base; /* that the rows count from */
    guint count;  /* 0 if the file has no such section */
    const char *rows;
} UnwindIndex;

typedef struct {
    guint64 start; /* of the function */
    guint64 entry; /* the address of its description in .eh_frame */
} UnwindRow;

UnwindIndex elf_unwind_index(Elf *elf);
UnwindRow unwind_row(const UnwindIndex *index, guint number);
