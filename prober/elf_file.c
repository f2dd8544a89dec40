/* Opens ELF files, and reads their sections, segments, symbols and relocations. */
#include "prober/elf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

Elf *elf_open(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)
        g_clear_pointer(&elf, elf_end);
    close(descriptor);
    errno = ENOEXEC;
    return elf;
}

const Elf_Data *elf_find_section(Elf *elf, const char *name, guint64 *address)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; gelf_getshdr(section = elf_nextscn(elf, section), &header);) {
        if (g_strcmp0(elf_strptr(elf, names, header.sh_name), name) != 0)
            continue;
        if (address)
            *address = header.sh_addr;
        const Elf_Data *data = elf_getdata(section, NULL);
        return data && data->d_buf ? data : NULL;
    }
    return NULL;
}

ElfBytes elf_bytes_at(Elf *elf, guint64 address)
{
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf, index, &segment); index++) {
        const guint64 offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset)
            return (ElfBytes){file + segment.p_offset + offset, segment.p_filesz - offset,
                              segment.p_flags & PF_W};
    }
    return (ElfBytes){0};
}

/* False past the table's end. */
static bool read_symbol(Elf *elf, Elf_Scn *table, int index, ElfSymbol *symbol)
{
    GElf_Shdr header;
    GElf_Sym entry;
    if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, &entry))
        return false;
    *symbol =
        (ElfSymbol){elf_strptr(elf, header.sh_link, entry.st_name), entry.st_value, entry.st_size,
                    entry.st_shndx != SHN_UNDEF, GELF_ST_TYPE(entry.st_info) == STT_FUNC};
    return true;
}

GArray *elf_symbols(Elf *elf, guint32 type)
{
    GArray *symbols = g_array_new(false, false, sizeof(ElfSymbol));
    GElf_Shdr header;
    for (Elf_Scn *table = NULL; gelf_getshdr(table = elf_nextscn(elf, table), &header);) {
        ElfSymbol symbol;
        for (int index = 1; header.sh_type == type && read_symbol(elf, table, index, &symbol);
             index++)
            if (symbol.name)
                g_array_append_val(symbols, symbol);
    }
    return symbols;
}

GArray *elf_relocations(Elf *elf)
{
    GArray *relocations = g_array_new(false, false, sizeof(ElfRelocation));
    GElf_Shdr header;
    for (Elf_Scn *table = NULL; gelf_getshdr(table = elf_nextscn(elf, table), &header);) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(table, NULL) : NULL;
        GElf_Rela entry;
        for (int index = 0; data && gelf_getrela(data, index, &entry); index++) {
            ElfRelocation relocation = {entry.r_offset, GELF_R_TYPE(entry.r_info),
                                        .addend = (guint64)entry.r_addend};
            if (GELF_R_SYM(entry.r_info))
                read_symbol(elf, elf_getscn(elf, header.sh_link), (int)GELF_R_SYM(entry.r_info),
                            &relocation.symbol);
            g_array_append_val(relocations, relocation);
        }
    }
    return relocations;
}

UnwindIndex elf_unwind_index(Elf *elf)
{
    /* The version, and the encodings of the next two fields and of the rows. Linkers use no others.
     */
    static const guint8 usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct {
        guint8 format[sizeof usual];
        gint32 frames;
        guint32 count;
    } header;
    guint64 base = 0;
    const Elf_Data *data = elf_find_section(elf, ".eh_frame_hdr", &base);
    if (!data || data->d_size < sizeof header)
        return (UnwindIndex){0};
    memcpy(&header, data->d_buf, sizeof header);
    if (memcmp(header.format, usual, sizeof usual) != 0 ||
        header.count > (data->d_size - sizeof header) / sizeof(gint32[2]))
        return (UnwindIndex){0};
    return (UnwindIndex){base, header.count, (const char *)data->d_buf + sizeof header};
}

UnwindRow unwind_row(const UnwindIndex *index, guint number)
{
    gint32 offsets[2];
    memcpy(offsets, index->rows + number * sizeof offsets, sizeof offsets);
    return (UnwindRow){index->base + (guint64)offsets[0], index->base + (guint64)offsets[1]};
}
