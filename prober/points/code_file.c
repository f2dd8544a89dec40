/* Reads an ELF file's symbol tables and finds its code. */
#include "prober/points/code_file.h"

#include "prober/agent/fault_injection.h"

#include <string.h>

static void add_to_fingerprint(CodeFile *file, guint64 offset, gsize size)
{
    const Elf_Data *data = elf_getdata_rawchunk(file->elf, (gint64)offset, size, ELF_T_BYTE);
    if (data)
        file->fingerprint = object_fingerprint(file->fingerprint, data->d_buf, size);
}

static void take_fingerprint(CodeFile *file, const GElf_Ehdr *header)
{
    add_to_fingerprint(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++) {
        if (segment.p_type == PT_NOTE)
            add_to_fingerprint(file, segment.p_offset, segment.p_filesz);
    }
}

/* The full table of symbols has all that the dynamic one has. */
static void read_functions(CodeFile *file)
{
    g_autoptr(GArray) symbols = elf_symbols(file->elf, SHT_SYMTAB);
    if (symbols->len == 0) {
        g_array_unref(symbols);
        symbols = elf_symbols(file->elf, SHT_DYNSYM);
    }
    for (guint index = 0; index < symbols->len; index++) {
        const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, index);
        const Function function = {symbol->name, symbol->address, symbol->size};
        if (symbol->is_function && function.start - file->text_start < file->text_size)
            g_array_append_val(file->functions, function);
    }
}

static int by_address(gconstpointer first, gconstpointer second)
{
    const Function *one = first;
    const Function *other = second;
    if (one->start != other->start)
        return one->start < other->start ? -1 : 1;
    return strcmp(one->name, other->name);
}

static void read_slots(CodeFile *file)
{
    g_autoptr(GArray) entries = elf_relocations(file->elf);
    for (guint index = 0; index < entries->len; index++) {
        const ElfRelocation *entry = &g_array_index(entries, ElfRelocation, index);
        if (entry->symbol.name &&
            (entry->type == R_X86_64_JUMP_SLOT || entry->type == R_X86_64_GLOB_DAT))
            g_hash_table_insert(file->imports, GSIZE_TO_POINTER(entry->address),
                                (char *)entry->symbol.name);
    }
}

/* A stub jumps through its slot, after at most an endbr64 and a prefix. */
static void read_stubs(CodeFile *file, const char *section)
{
    enum { ALIGNMENT = 8, LONGEST_LEAD = 5, JUMP_SIZE = 6 };
    guint64 address = 0;
    const Elf_Data *data = elf_find_section(file->elf, section, &address);
    for (gsize stub = 0; data && stub + ALIGNMENT <= data->d_size; stub += ALIGNMENT) {
        const char *code = data->d_buf;
        const char *jump = memmem(code + stub, LONGEST_LEAD + 2, "\xff\x25", 2);
        const gsize end = jump ? (gsize)(jump - code) + JUMP_SIZE : 0;
        if (!jump || end > data->d_size)
            continue;
        gint32 distance = 0;
        memcpy(&distance, jump + 2, sizeof distance);
        char *name =
            g_hash_table_lookup(file->imports, GSIZE_TO_POINTER(address + end + (guint64)distance));
        if (name)
            g_hash_table_insert(file->imports, GSIZE_TO_POINTER(address + stub), name);
    }
}

CodeFile *code_file_open(const char *path)
{
    g_autoptr(Elf) elf = elf_open(path);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64)
        return NULL;
    CodeFile *file = g_new0(CodeFile, 1);
    file->name = g_strcanon(g_path_get_basename(path), NAME_CHARACTERS, '_');
    file->elf = g_steal_pointer(&elf);
    file->functions = g_array_new(false, false, sizeof(Function));
    const Elf_Data *text = elf_find_section(file->elf, ".text", &file->text_start);
    file->text = text ? text->d_buf : NULL;
    file->text_size = text ? text->d_size : 0;
    take_fingerprint(file, &header);
    read_functions(file);
    g_array_sort(file->functions, by_address);
    file->sites =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    file->imports = g_hash_table_new(NULL, NULL);
    read_slots(file);
    read_stubs(file, ".plt");
    read_stubs(file, ".plt.sec");
    read_stubs(file, ".plt.got");
    return file;
}

void code_file_free(CodeFile *file)
{
    g_array_unref(file->functions);
    g_hash_table_unref(file->sites);
    g_hash_table_unref(file->imports);
    elf_end(file->elf);
    g_free(file->name);
    g_free(file);
}
