/* `ngxfuzz cflags` puts this before each source file of a module or an nginx. It answers the
 * compiler's coverage calls, so that the result links with no library and runs anywhere. Under
 * `ngxfuzz fuzz` it passes them to the agent.
 *
 * It comes before the user's feature macros, so it includes nothing, and it is valid as C89 and as
 * C++. Each hook is local to its file, or a sanitizer's runtime would take the calls. */
#if !defined(NGXFUZZ_INSTRUMENTATION_H) && !defined(__ASSEMBLER__)
#define NGXFUZZ_INSTRUMENTATION_H

/* A change to the structure needs a new name, since modules outlive a release. */
#define NGXFUZZ_ATTACH "ngxfuzz_attach_2"
#define NGXFUZZ_EDGE_BITS 17

/* Where a file's coverage goes. All zero without an agent. */
struct ngxfuzz_outlet {
    unsigned char *edges;
    void (*numbers)(__UINTPTR_TYPE__ site, __UINT64_TYPE__ first, __UINT64_TYPE__ second,
                    int constant);
    void (*cases)(__UINTPTR_TYPE__ site, __UINT64_TYPE__ value, const __UINT64_TYPE__ *cases);
};

/* One binary or library. */
struct ngxfuzz_object {
    /* What the object says of itself. */
    int asked;
    __UINT32_TYPE__ *guards, *guards_end;
    char *counters, *counters_end; /* llvm-cov's */
    __INTPTR_TYPE__ *counter_bias;
    __UINTPTR_TYPE__ added_code; /* where that of --add-module starts, after nginx's own; or 0 */
    /* What the agent answers. */
    struct ngxfuzz_outlet core, added;
    __UINTPTR_TYPE__ origin; /* subtracted from an address, to name a place in every process */
    void (*texts)(const void *caller, const void *first, const void *second, __SIZE_TYPE__ length,
                  int terminated);
};

#ifndef NGXFUZZ_AGENT
#pragma GCC system_header

#if defined(__clang__)
#define NGXFUZZ_PLAIN                                                                              \
    no_sanitize("coverage", "address", "undefined"), no_profile_instrument_function
#elif __GNUC__ >= 12
#define NGXFUZZ_PLAIN no_sanitize_coverage, no_sanitize("address", "undefined")
#else
#error "ngxfuzz's coverage flags need clang 13, gcc 12 or later"
#endif

/* nginx's makefile names its own files "src/...". clang hides that name from this header, so there
 * only the build can say which they are. */
#ifndef NGXFUZZ_IS_CORE
#define NGXFUZZ_IS_CORE (__builtin_strncmp(__BASE_FILE__, "src/", 4) == 0)
#endif
#define NGXFUZZ_OUTLET (NGXFUZZ_IS_CORE ? &ngxfuzz_self.core : &ngxfuzz_self.added)
#define NGXFUZZ_OWN __attribute__((weak, visibility("hidden")))
#define NGXFUZZ_SITE ((__UINTPTR_TYPE__)__builtin_return_address(0) - ngxfuzz_self.origin)
#define NGXFUZZ_HOOK(name, parameters)                                                             \
    static void ngxfuzz_##name parameters __asm__("__sanitizer_cov_trace_" #name);                 \
    __attribute__((used, noinline, NGXFUZZ_PLAIN)) static void ngxfuzz_##name parameters
#define NGXFUZZ_COMPARISON(name, type, constant)                                                   \
    NGXFUZZ_HOOK(name, (type first, type second))                                                  \
    {                                                                                              \
        if (NGXFUZZ_OUTLET->numbers)                                                               \
            NGXFUZZ_OUTLET->numbers(NGXFUZZ_SITE, first, second, constant);                        \
    }

NGXFUZZ_OWN struct ngxfuzz_object ngxfuzz_self;
NGXFUZZ_OWN __INTPTR_TYPE__ __llvm_profile_counter_bias;
extern NGXFUZZ_OWN char __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];
extern void *ngxfuzz_lookup(void *, const char *) __asm__("dlsym") __attribute__((weak));

NGXFUZZ_HOOK(pc_guard_init, (__UINT32_TYPE__ * start, __UINT32_TYPE__ *end))
{
    ngxfuzz_self.guards = start;
    ngxfuzz_self.guards_end = end;
}

__attribute__((constructor(101), NGXFUZZ_PLAIN)) static void ngxfuzz_introduce(void)
{
    void (*attach)(struct ngxfuzz_object *);
    const __UINTPTR_TYPE__ code = (__UINTPTR_TYPE__)ngxfuzz_pc_guard_init;
    if (!NGXFUZZ_IS_CORE && (!ngxfuzz_self.added_code || code < ngxfuzz_self.added_code))
        ngxfuzz_self.added_code = code;
    if (ngxfuzz_self.asked || !ngxfuzz_lookup)
        return;
    ngxfuzz_self.asked = 1;
    ngxfuzz_self.counters = __start___llvm_prf_cnts;
    ngxfuzz_self.counters_end = __stop___llvm_prf_cnts;
    ngxfuzz_self.counter_bias = &__llvm_profile_counter_bias;
    attach = (void (*)(struct ngxfuzz_object *))ngxfuzz_lookup(0, NGXFUZZ_ATTACH);
    if (attach)
        attach(&ngxfuzz_self);
}

NGXFUZZ_HOOK(pc_guard, (__UINT32_TYPE__ * guard))
{
    if (NGXFUZZ_OUTLET->edges)
        NGXFUZZ_OUTLET->edges[*guard] = 1;
}

/* gcc has no guards, so the place itself is hashed. */
NGXFUZZ_HOOK(pc, (void))
{
    if (NGXFUZZ_OUTLET->edges)
        NGXFUZZ_OUTLET
            ->edges[(__UINT32_TYPE__)NGXFUZZ_SITE * 0x9e3779b1U >> (32 - NGXFUZZ_EDGE_BITS)] = 1;
}

NGXFUZZ_COMPARISON(cmp1, __UINT8_TYPE__, 0)
NGXFUZZ_COMPARISON(cmp2, __UINT16_TYPE__, 0)
NGXFUZZ_COMPARISON(cmp4, __UINT32_TYPE__, 0)
NGXFUZZ_COMPARISON(cmp8, __UINT64_TYPE__, 0)
NGXFUZZ_COMPARISON(const_cmp1, __UINT8_TYPE__, 1)
NGXFUZZ_COMPARISON(const_cmp2, __UINT16_TYPE__, 1)
NGXFUZZ_COMPARISON(const_cmp4, __UINT32_TYPE__, 1)
NGXFUZZ_COMPARISON(const_cmp8, __UINT64_TYPE__, 1)

NGXFUZZ_HOOK(switch, (__UINT64_TYPE__ value, __UINT64_TYPE__ *cases))
{
    if (NGXFUZZ_OUTLET->cases)
        NGXFUZZ_OUTLET->cases(NGXFUZZ_SITE, value, cases);
}

NGXFUZZ_HOOK(cmpf, (float first, float second))
{
}

NGXFUZZ_HOOK(cmpd, (double first, double second))
{
}

/* A binary with AddressSanitizer has its own string functions, which the agent cannot divert. They
 * call these, if exactly one of its files is compiled with this macro. */
#ifdef NGXFUZZ_SANITIZER_HOOKS
#define NGXFUZZ_TEXTS(name, parameters, length, terminated)                                        \
    __attribute__((NGXFUZZ_PLAIN)) void __sanitizer_weak_hook_##name parameters                    \
    {                                                                                              \
        if (result && ngxfuzz_self.texts)                                                          \
            ngxfuzz_self.texts(caller, first, second, length, terminated);                         \
    }
#define NGXFUZZ_PAIR void *caller, const void *first, const void *second
NGXFUZZ_TEXTS(memcmp, (NGXFUZZ_PAIR, __SIZE_TYPE__ length, int result), length, 0)
NGXFUZZ_TEXTS(strncmp, (NGXFUZZ_PAIR, __SIZE_TYPE__ length, int result), length, 1)
NGXFUZZ_TEXTS(strcmp, (NGXFUZZ_PAIR, int result), __SIZE_MAX__, 1)
#endif
#endif
#endif
