/* Takes words from the constant data of modules. */
#include "fuzz/guided/dictionary.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

enum { SHORTEST = 2, LONGEST = 40, WORDS_PER_MODULE = 1000 };

GBytes *elf_section(const char *path, const char *name, guint64 *address)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    GBytes *content = NULL;
    size_t names = 0;
    const bool named = elf && elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn *section = NULL; named && !content && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            g_strcmp0(elf_strptr(elf, names, header.sh_name), name) != 0)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            content = g_bytes_new(data->d_buf, data->d_size);
        *address = header.sh_addr;
    }
    elf_end(elf);
    close(descriptor);
    return content;
}

/* Messages have spaces or formats, and a sanitizer's own strings name files and symbols. */
static bool is_word(const char *text, gsize length)
{
    bool plain = length >= SHORTEST && length <= LONGEST;
    for (gsize index = 0; plain && index < length; index++)
        plain = g_ascii_isalnum(text[index]) || strchr("-_./=:+", text[index]);
    return plain && !g_str_has_prefix(text, "ngx_") && !g_str_has_suffix(text, ".c") &&
           !g_str_has_suffix(text, ".h");
}

void dictionary_add_modules(const Target *target)
{
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint index = 0; index < target->modules->len; index++) {
        guint64 address = 0;
        g_autoptr(GBytes) constants =
            elf_section(g_ptr_array_index(target->modules, index), ".rodata", &address);
        gsize size = 0;
        const char *data = constants ? g_bytes_get_data(constants, &size) : NULL;
        for (gsize start = 0, count = 0; start < size && count < WORDS_PER_MODULE;) {
            const char *text = data + start;
            const gsize length = strnlen(text, size - start);
            start += length + 1;
            if (start > size || !is_word(text, length) || g_hash_table_contains(added, text))
                continue;
            char *word = g_strdup(text);
            g_hash_table_add(added, word);
            g_ptr_array_add(target->surface->words, word);
            count++;
        }
    }
}
