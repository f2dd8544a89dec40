/* Sets breakpoints in the process's private copy of its code, and steps over them. */
#include "prober/agent/breakpoints.h"

#include "prober/agent/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

Registers registers_after_return(const Registers *entry)
{
    Registers after = *entry;
    after.address = *(const uintptr_t *)entry->stack;
    after.stack += sizeof after.address;
    return after;
}

#if defined(__x86_64__)

enum {
    /* No instruction starts with this byte, so it raises SIGILL. The usual int3 would kill a thread
     * of nginx's pools, which block SIGTRAP, and would be taken by a debugger for its own. */
    BREAKPOINT = 0x06,
    SINGLE_STEP_FLAG = 0x100,
    PATCH_LIMIT = 2 * AGENT_TRAPS,
};

typedef struct {
    volatile uint8_t *code;
    uint8_t original;
} Patch;

static Patch patches[PATCH_LIMIT];
static _Atomic size_t patch_count;
static uintptr_t writable_page;
static BreakpointHandler on_breakpoint;
static struct sigaction displaced_illegal;
static struct sigaction displaced_trap;

static THREAD_LOCAL volatile uint8_t *stepping_over;
static THREAD_LOCAL uint64_t mask_before_step;

bool breakpoint_is_set(uintptr_t address)
{
    return *(const uint8_t *)address == BREAKPOINT;
}

/* The page stays writable: another thread may be about to put a breakpoint back. */
bool breakpoint_set(uintptr_t address)
{
    const uintptr_t size = (uintptr_t)getpagesize();
    const uintptr_t page = address / size * size;
    if (breakpoint_is_set(address) || patch_count >= PATCH_LIMIT)
        return true;
    if (page != writable_page &&
        mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    writable_page = page;
    volatile uint8_t *code = (uint8_t *)address;
    patches[patch_count++] = (Patch){code, *code};
    *code = BREAKPOINT;
    return true;
}

void breakpoints_clear(void)
{
    for (size_t index = 0; index < patch_count; index++) {
        /* A master may have unloaded the module since. */
        AgentFrame frame;
        locate((uintptr_t)patches[index].code, &frame);
        if (frame.object && *patches[index].code == BREAKPOINT)
            *patches[index].code = patches[index].original;
    }
    patch_count = 0;
    writable_page = 0;
}

static const Patch *patch_at(const volatile uint8_t *code)
{
    for (size_t index = 0; index < patch_count; index++) {
        if (patches[index].code == code)
            return &patches[index];
    }
    return NULL;
}

/* A fault comes again by itself, this time to the handler that was there before. */
static void pass_on(int number, const siginfo_t *information, const struct sigaction *displaced)
{
    NEXT(sigaction)(number, displaced, NULL);
    if (number == SIGTRAP || information->si_code <= 0)
        (void)raise(number);
}

static void all_but_faults(sigset_t *signals)
{
    sigfillset(signals);
    for (int number = 1; number < SIGRTMIN; number++) {
        if (is_fault_signal(number))
            sigdelset(signals, number);
    }
}

/* No other handler may run while the breakpoint is out. The kernel's mask is a single word. */
static void begin_step(ucontext_t *context, volatile uint8_t *code)
{
    sigset_t quiet;
    all_but_faults(&quiet);
    stepping_over = code;
    memcpy(&mask_before_step, &context->uc_sigmask, sizeof mask_before_step);
    memcpy(&context->uc_sigmask, &quiet, sizeof mask_before_step);
    context->uc_mcontext.gregs[REG_EFL] |= SINGLE_STEP_FLAG;
}

static void on_stepped(int number, siginfo_t *information, void *raw_context)
{
    ucontext_t *context = raw_context;
    if (!stepping_over) {
        pass_on(number, information, &displaced_trap);
        return;
    }
    if (patch_at(stepping_over))
        *stepping_over = BREAKPOINT;
    stepping_over = NULL;
    memcpy(&context->uc_sigmask, &mask_before_step, sizeof mask_before_step);
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)SINGLE_STEP_FLAG;
}

static void on_illegal(int number, siginfo_t *information, void *raw_context)
{
    static THREAD_LOCAL const volatile uint8_t *retried;
    ucontext_t *context = raw_context;
    const greg_t *saved = context->uc_mcontext.gregs;
    volatile uint8_t *code = (uint8_t *)saved[REG_RIP];
    const Patch *patch = information->si_code > 0 ? patch_at(code) : NULL;
    if (!patch) {
        /* Another thread may have just cleared the breakpoint. */
        if (retried == code || information->si_code <= 0)
            pass_on(number, information, &displaced_illegal);
        retried = code;
        return;
    }
    const int cause = errno;
    const uint8_t original = patch->original;
    const Registers registers = {(uintptr_t)code,
                                 (uintptr_t)saved[REG_RSP],
                                 {saved[REG_RAX], saved[REG_RDI], saved[REG_RSI], saved[REG_RDX],
                                  saved[REG_RCX], saved[REG_R8], saved[REG_R9]}};
    retried = NULL;
    if (on_breakpoint(&registers))
        begin_step(context, code);
    *code = original;
    errno = cause;
}

void breakpoints_start(BreakpointHandler handler)
{
    if (on_breakpoint)
        return;
    on_breakpoint = handler;
    struct sigaction action = {.sa_sigaction = on_illegal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    all_but_faults(&action.sa_mask);
    NEXT(sigaction)(SIGILL, &action, &displaced_illegal);
    action.sa_sigaction = on_stepped;
    NEXT(sigaction)(SIGTRAP, &action, &displaced_trap);
}

#else

void breakpoints_start(BreakpointHandler handler)
{
    (void)handler;
}

bool breakpoint_set(uintptr_t address)
{
    (void)address;
    errno = ENOSYS;
    return false;
}

bool breakpoint_is_set(uintptr_t address)
{
    (void)address;
    return false;
}

void breakpoints_clear(void)
{
}

#endif
