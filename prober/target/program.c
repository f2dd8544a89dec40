/* Reads the directive tables of an ELF file. */
#include "prober/target/program.h"

#include "model/error.h"
#include "prober/elf_file.h"

#include <errno.h>
#include <string.h>

enum { NAME_LIMIT = 100, FIRST_CONTEXT_BIT = 0x10000, ARGUMENT_BITS = 0x1fff };

/* The `length` bytes that are loaded at `address`, or NULL. */
static const char *loaded_at(Elf *elf, guint64 address, gsize length)
{
    const ElfBytes bytes = elf_bytes_at(elf, address);
    return bytes.size >= length ? bytes.data : NULL;
}

/* `words` are a copy of those from `base` on. */
static void relocate(Elf *elf, gsize *words, gsize count, guint64 base)
{
    g_autoptr(GArray) entries = elf_relocations(elf);
    for (guint i = 0; i < entries->len; i++) {
        const ElfRelocation *entry = &g_array_index(entries, ElfRelocation, i);
        if ((entry->address - base) / sizeof *words < count)
            words[(entry->address - base) / sizeof *words] = entry->addend;
    }
}

/* An ngx_command_t starts with its name's length, its name, and bits for contexts and arguments. */
static void find_commands(Elf *elf, const GElf_Phdr *segment, GHashTable *names)
{
    const guint64 base = segment->p_vaddr & ~(guint64)(sizeof(gsize) - 1);
    const gsize count = segment->p_filesz / sizeof(gsize);
    const char *data = loaded_at(elf, segment->p_vaddr, segment->p_filesz);
    if (!data || segment->p_offset < segment->p_vaddr - base)
        return;
    g_autofree gsize *words = g_memdup2(data - (segment->p_vaddr - base), count * sizeof(gsize));
    relocate(elf, words, count, base);
    for (gsize i = 0; i + 2 < count; i++) {
        const gsize length = words[i];
        if (length == 0 || length > NAME_LIMIT || words[i + 2] < FIRST_CONTEXT_BIT ||
            !(words[i + 2] & ARGUMENT_BITS) || (words[i + 2] & 0xe000))
            continue;
        const char *name = loaded_at(elf, words[i + 1], length + 1);
        if (name && !name[length] &&
            strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_") == length)
            g_hash_table_add(names, g_strdup(name));
    }
}

static void read_names(Elf *elf, const ElfSymbol *list, GPtrArray *names)
{
    const char *data = loaded_at(elf, list->address, list->size);
    const gsize count = data ? list->size / sizeof(gsize) : 0;
    g_autofree gsize *words = g_memdup2(data, count * sizeof(gsize));
    relocate(elf, words, count, list->address);
    for (gsize i = 0; i < count && words[i]; i++) {
        const ElfBytes name = elf_bytes_at(elf, words[i]);
        if (name.data)
            g_ptr_array_add(names, g_strndup(name.data, MIN(name.size, NAME_LIMIT)));
    }
}

static void find_modules(Elf *elf, GPtrArray *names)
{
    g_autoptr(GArray) symbols = elf_symbols(elf, SHT_DYNSYM);
    for (guint i = 0; i < symbols->len; i++) {
        const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, i);
        if (g_str_equal(symbol->name, "ngx_module_names"))
            read_names(elf, symbol, names);
    }
}

static Program *read_elf(const char *path, Elf *elf)
{
    static const char sanitizer[] = "\0__asan_init";
    Program *program = g_new0(Program, 1);
    program->path = g_strdup(path);
    program->directives = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    program->modules = g_ptr_array_new_with_free_func(g_free);
    find_modules(elf, program->modules);
    size_t size = 0;
    const char *image = elf_rawfile(elf, &size);
    program->sanitized = memmem(image, size, sanitizer, sizeof sanitizer) != NULL;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W))
            find_commands(elf, &segment, program->directives);
        if (segment.p_type == PT_INTERP && !program->interpreter)
            program->interpreter =
                g_strndup(loaded_at(elf, segment.p_vaddr, segment.p_filesz), segment.p_filesz);
    }
    return program;
}

Program *program_read(const char *path, GError **error)
{
    g_autoptr(Elf) elf = elf_open(path);
    if (elf)
        return read_elf(path, elf);
    if (errno == ENOEXEC)
        fail(error, ERROR_INPUT, "%s is not a compiled program or module", path);
    else
        fail(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
    return NULL;
}

void program_free(Program *program)
{
    if (!program)
        return;
    g_free(program->path);
    g_free(program->interpreter);
    g_hash_table_unref(program->directives);
    g_ptr_array_unref(program->modules);
    g_free(program);
}

bool program_has(const Program *program, const char *directive)
{
    return g_hash_table_contains(program->directives, directive);
}

bool modules_are_alike(const char *path, const char *other_path)
{
    if (g_str_equal(strrchr(path, '/'), strrchr(other_path, '/')))
        return true;
    g_autoptr(Program) one = program_read(path, NULL);
    g_autoptr(Program) other = program_read(other_path, NULL);
    for (guint i = 0; one && other && i < one->modules->len; i++)
        if (g_ptr_array_find_with_equal_func(other->modules, one->modules->pdata[i], g_str_equal,
                                             NULL))
            return true;
    return false;
}

GPtrArray *program_libraries(const Program *nginx, const Program *program)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *command[] = {nginx->interpreter, "--list", program->path, NULL};
    g_autofree char *output = NULL;
    if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output,
                      NULL, NULL, NULL))
        return paths;
    for (const char *next = output; (next = strstr(next, "=> /"));) {
        next += strlen("=> ");
        const char *end = strstr(next, " (0x");
        if (end)
            g_ptr_array_add(paths, g_strndup(next, (gsize)(end - next)));
    }
    return paths;
}
