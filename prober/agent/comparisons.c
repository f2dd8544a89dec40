/* Sees the string comparisons of instrumented code, by rewriting its table of imported functions.
 * Interposing would slow every caller, and cannot hide the functions that nginx itself exports. */
#include "prober/agent/agent.h"
#include "prober/agent/operands.h"

#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#if __ELF_NATIVE_CLASS == 64
#define CALLER __builtin_return_address(0)
#define WHOLE SIZE_MAX

FROM_NGINX intptr_t ngx_strcasecmp(const char *first, const char *second);
FROM_NGINX intptr_t ngx_strncasecmp(const char *first, const char *second, size_t length);
FROM_NGINX intptr_t ngx_rstrncmp(const char *first, const char *second, size_t length);
FROM_NGINX intptr_t ngx_rstrncasecmp(const char *first, const char *second, size_t length);
FROM_NGINX intptr_t ngx_memn2cmp(const char *first, const char *second, size_t first_length,
                                 size_t second_length);
FROM_NGINX char *ngx_strnstr(const char *text, const char *needle, size_t text_length);
FROM_NGINX char *ngx_strstrn(const char *text, const char *needle, size_t last);
FROM_NGINX char *ngx_strcasestrn(const char *text, const char *needle, size_t last);
FROM_NGINX char *ngx_strlcasestrn(const char *text, const char *end, const char *needle,
                                  size_t last);
FROM_NGINX intptr_t ngx_http_arg(void *request, const char *name, size_t length, void *value);

#define COMPARING(type, name, parameters, arguments, first_length, second_length, terminated)      \
    static type seen_##name parameters                                                             \
    {                                                                                              \
        const type result = name arguments;                                                        \
        if (result != 0)                                                                           \
            note_texts(CALLER, OPERANDS_TEXTS, (Text){first, first_length},                        \
                       (Text){second, second_length}, terminated);                                 \
        return result;                                                                             \
    }
#define PAIR const char *first, const char *second
#define COMPARING_WHOLE(type, name)                                                                \
    COMPARING(type, name, (PAIR), (first, second), WHOLE, WHOLE, true)
#define COMPARING_PART(type, name, terminated)                                                     \
    COMPARING(type, name, (PAIR, size_t length), (first, second, length), length, length,          \
              terminated)

COMPARING_WHOLE(int, strcmp)
COMPARING_WHOLE(int, strcasecmp)
COMPARING_WHOLE(intptr_t, ngx_strcasecmp)
COMPARING_PART(int, memcmp, false)
COMPARING_PART(int, strncmp, true)
COMPARING_PART(int, strncasecmp, true)
COMPARING_PART(intptr_t, ngx_strncasecmp, true)
COMPARING_PART(intptr_t, ngx_rstrncmp, false)
COMPARING_PART(intptr_t, ngx_rstrncasecmp, false)
COMPARING(intptr_t, ngx_memn2cmp, (PAIR, size_t one, size_t other), (first, second, one, other),
          one, other, false)

#define SEARCHING(name, parameters, arguments, text_length, needle_length)                         \
    static char *seen_##name parameters                                                            \
    {                                                                                              \
        char *found = name arguments;                                                              \
        if (!found)                                                                                \
            note_texts(CALLER, OPERANDS_NEEDLE, (Text){needle, needle_length},                     \
                       (Text){text, text_length}, true);                                           \
        return found;                                                                              \
    }
#define HAYSTACK const char *text, const char *needle

SEARCHING(strstr, (HAYSTACK), (text, needle), WHOLE, WHOLE)
SEARCHING(strcasestr, (HAYSTACK), (text, needle), WHOLE, WHOLE)
SEARCHING(ngx_strnstr, (HAYSTACK, size_t length), (text, needle, length), length, WHOLE)
SEARCHING(ngx_strstrn, (HAYSTACK, size_t last), (text, needle, last), WHOLE, last + 1)
SEARCHING(ngx_strcasestrn, (HAYSTACK, size_t last), (text, needle, last), WHOLE, last + 1)
SEARCHING(ngx_strlcasestrn, (const char *text, const char *end, const char *needle, size_t last),
          (text, end, needle, last), (size_t)(end - text), last + 1)
SEARCHING(memmem, (const char *text, size_t length, const char *needle, size_t size),
          (text, length, needle, size), length, size)

static intptr_t seen_ngx_http_arg(void *request, const char *name, size_t length, void *value)
{
    const intptr_t result = ngx_http_arg(request, name, length, value);
    if (result != 0)
        note_texts(CALLER, OPERANDS_ARGUMENT, (Text){name, length}, (Text){name, 0}, false);
    return result;
}

typedef void (*Function)(void);

/* clang-format off */
#define ROW(name) {#name, (Function)seen_##name}
static const struct {
    const char *name;
    Function replacement;
} diversions[] = {
    ROW(strcmp), ROW(strncmp), ROW(strcasecmp), ROW(strncasecmp), ROW(memcmp),
    {"bcmp", (Function)seen_memcmp}, ROW(strstr), ROW(strcasestr), ROW(memmem),
    ROW(ngx_strcasecmp), ROW(ngx_strncasecmp), ROW(ngx_rstrncmp), ROW(ngx_rstrncasecmp),
    ROW(ngx_memn2cmp), ROW(ngx_strnstr), ROW(ngx_strstrn), ROW(ngx_strcasestrn),
    ROW(ngx_strlcasestrn), ROW(ngx_http_arg),
};
/* clang-format on */

/* glibc has made the addresses absolute already, except where the section is read-only. */
static uintptr_t dynamic_entry(const struct link_map *object, Elf64_Sxword tag, bool address)
{
    const Elf64_Dyn *entry = object->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    const uintptr_t value = entry->d_tag == tag ? entry->d_un.d_val : 0;
    return address && value && value < object->l_addr ? value + object->l_addr : value;
}

/* The page stays writable, as the loader may have yet to bind other entries in it. */
static void rewrite(Function *entry, Function replacement)
{
    const uintptr_t page = (uintptr_t)getpagesize();
    if (mprotect((void *)((uintptr_t)entry & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        *entry = replacement;
}

void divert_comparisons(const struct link_map *object)
{
    const Elf64_Rela *imports = (const Elf64_Rela *)dynamic_entry(object, DT_JMPREL, true);
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_entry(object, DT_SYMTAB, true);
    const char *names = (const char *)dynamic_entry(object, DT_STRTAB, true);
    const size_t count = dynamic_entry(object, DT_PLTRELSZ, false) / sizeof *imports;
    if (!imports || !symbols || !names || dynamic_entry(object, DT_PLTREL, false) != DT_RELA)
        return;
    for (const Elf64_Rela *import = imports; import < imports + count; import++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(import->r_info)];
        for (size_t index = 0; index < COUNT_OF(diversions); index++) {
            if (symbol->st_shndx == SHN_UNDEF &&
                strcmp(names + symbol->st_name, diversions[index].name) == 0)
                rewrite((Function *)(object->l_addr + import->r_offset),
                        diversions[index].replacement);
        }
    }
}
#else
void divert_comparisons(const struct link_map *object)
{
    (void)object;
}
#endif
