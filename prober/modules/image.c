/* Reads an ELF file's relocations, data and unwind tables. */
#include "prober/modules/image.h"

#include <string.h>

enum { TEXT_LIMIT = 200 };

typedef struct {
    guint64 value;
    const char *symbol;
} Relocation;

static bool read_at(const Image *image, guint64 address, void *value, gsize size)
{
    const ElfBytes bytes = elf_bytes_at(image->elf, address);
    if (!bytes.data || bytes.size < size)
        return false;
    memcpy(value, bytes.data, size);
    return true;
}

static void read_relocations(Image *image)
{
    g_autoptr(GArray) entries = elf_relocations(image->elf);
    for (guint index = 0; index < entries->len; index++) {
        const ElfRelocation *entry = &g_array_index(entries, ElfRelocation, index);
        const ElfSymbol *symbol = &entry->symbol;
        const bool imported = symbol->name && !symbol->defined;
        const Relocation relocation = {imported ? 0 : symbol->address + entry->addend,
                                       symbol->name};
        g_hash_table_insert(image->relocations, GSIZE_TO_POINTER(entry->address),
                            g_memdup2(&relocation, sizeof relocation));
    }
}

static void read_symbols(Image *image)
{
    g_autoptr(GArray) symbols = elf_symbols(image->elf, SHT_DYNSYM);
    for (guint index = 0; index < symbols->len; index++) {
        const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, index);
        if (!symbol->defined)
            continue;
        g_hash_table_insert(image->symbols, (char *)symbol->name,
                            GSIZE_TO_POINTER(symbol->address));
        g_hash_table_insert(image->exported, GSIZE_TO_POINTER(symbol->address),
                            (char *)symbol->name);
    }
}

/* A function's entry in .eh_frame repeats its start, and then gives its size. */
static void read_functions(Image *image)
{
    enum { START_IN_ENTRY = 8 };
    const UnwindIndex index = elf_unwind_index(image->elf);
    const CodeFile *code = image->code;
    for (guint number = 0; code && number < index.count; number++) {
        const UnwindRow row = unwind_row(&index, number);
        const guint64 field = row.entry + START_IN_ENTRY;
        const guint64 offset = row.start - code->text_start;
        gint32 range[2];
        if (!read_at(image, field, range, sizeof range) || field + (guint64)range[0] != row.start ||
            range[1] <= 0 || offset >= code->text_size ||
            (guint64)range[1] > code->text_size - offset)
            continue;
        const ImageFunction function = {row.start, .size = (guint64)range[1]};
        g_array_append_val(image->functions, function);
    }
}

static void function_clear(gpointer data)
{
    ImageFunction *function = data;
    if (!function->decoded)
        return;
    g_ptr_array_unref(function->words);
    g_ptr_array_unref(function->imports);
    g_array_unref(function->calls);
    g_array_unref(function->pointers);
    g_array_unref(function->blocks);
}

Image *image_open(const char *path)
{
    g_autoptr(Elf) elf = elf_open(path);
    if (!elf || gelf_getclass(elf) != ELFCLASS64)
        return NULL;
    Image *image = g_new(Image, 1);
    *image = (Image){g_steal_pointer(&elf),
                     code_file_open(path),
                     g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     g_hash_table_new(g_str_hash, g_str_equal),
                     g_hash_table_new(NULL, NULL),
                     g_array_new(false, false, sizeof(ImageFunction))};
    g_array_set_clear_func(image->functions, function_clear);
    read_relocations(image);
    read_symbols(image);
    read_functions(image);
    return image;
}

void image_free(Image *image)
{
    g_array_unref(image->functions);
    g_hash_table_unref(image->exported);
    g_hash_table_unref(image->symbols);
    g_hash_table_unref(image->relocations);
    g_clear_pointer(&image->code, code_file_free);
    elf_end(image->elf);
    g_free(image);
}

guint64 image_symbol(const Image *image, const char *name)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(image->symbols, name));
}

guint64 image_word(const Image *image, guint64 address)
{
    const Relocation *found = g_hash_table_lookup(image->relocations, GSIZE_TO_POINTER(address));
    guint64 word = 0;
    read_at(image, address, &word, sizeof word);
    return found ? found->value : word;
}

const char *image_pointee(const Image *image, guint64 address)
{
    const Relocation *found = g_hash_table_lookup(image->relocations, GSIZE_TO_POINTER(address));
    if (found && found->symbol)
        return found->symbol;
    const guint64 target = image_word(image, address);
    return target ? g_hash_table_lookup(image->exported, GSIZE_TO_POINTER(target)) : NULL;
}

const char *image_text(const Image *image, guint64 address)
{
    enum { HEADERS_SIZE = 0x400 }; /* small numbers would else pass for pointers */
    const ElfBytes bytes = elf_bytes_at(image->elf, address);
    const char *text = bytes.data;
    gsize length = 0;
    if (!text || address < HEADERS_SIZE ||
        (image->code && address - image->code->text_start < image->code->text_size))
        return NULL;
    while (length < MIN(bytes.size, TEXT_LIMIT) && g_ascii_isprint(text[length]))
        length++;
    return length > 0 && length < bytes.size && !text[length] ? text : NULL;
}

bool image_is_variable(const Image *image, guint64 address)
{
    return elf_bytes_at(image->elf, address).writable;
}

static int by_start(const void *address, const void *function)
{
    const guint64 start = ((const ImageFunction *)function)->start;
    return (*(const guint64 *)address > start) - (*(const guint64 *)address < start);
}

ImageFunction *image_function(const Image *image, guint64 address)
{
    if (image->functions->len == 0)
        return NULL;
    return bsearch(&address, image->functions->data, image->functions->len, sizeof(ImageFunction),
                   by_start);
}
