/* Records the stack of a process that crashes, or that the fuzzer suspects of hanging. */
#include "prober/agent/agent.h"

#include <errno.h>
#include <ucontext.h>
#include <unistd.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

bool is_fault_signal(int number)
{
    for (size_t index = 0; index < COUNT_OF(fault_signals); index++) {
        if (fault_signals[index] == number)
            return true;
    }
    return false;
}

/* A call through a bad pointer faults where there is nothing to unwind: go back to the caller. */
static void leave_bad_call(ucontext_t *context)
{
#if defined(__x86_64__)
    greg_t *registers = context->uc_mcontext.gregs;
    AgentFrame frame;
    locate((uintptr_t)registers[REG_RIP], &frame);
    if (!frame.object) {
        registers[REG_RIP] = *(const greg_t *)registers[REG_RSP] - 1;
        registers[REG_RSP] += (greg_t)sizeof(greg_t);
    }
#else
    (void)context;
#endif
}

/* A module may end a child of its own with any signal, as its config says. That is no crash. */
static void note_killed(pid_t pid)
{
    board->unlisted.killed[board->unlisted.kills++ % AGENT_NEW_CHILDREN] = pid;
}

EXPORTED int kill(pid_t pid, int number)
{
    if (board && pid > 0 && is_fault_signal(number) && pid != getpid())
        note_killed(pid);
    return NEXT(kill)(pid, number);
}

static bool was_killed(pid_t pid)
{
    for (uint32_t index = 0; index < AGENT_NEW_CHILDREN; index++) {
        if (board->unlisted.killed[index] == pid)
            return true;
    }
    return false;
}

void note_unlisted_crash(pid_t pid, int number)
{
    int32_t none = 0;
    if (was_killed(pid) || !atomic_compare_exchange_strong(&board->unlisted.crashed, &none, pid))
        return;
    if (pid == getpid())
        record_stack(&board->unlisted.stack);
    board->unlisted.signal = number;
    announce();
}

static void on_fault(int number, siginfo_t *information, void *context)
{
    if (number == SIGSEGV && information->si_code > 0)
        leave_bad_call(context);
    if (own_slot)
        record_stack(&own_slot->stack);
    else if (information->si_code == SI_USER && information->si_pid != getpid())
        note_killed(getpid()); /* as by PR_SET_PDEATHSIG */
    else
        note_unlisted_crash(getpid(), number);
    /* The action is the default again, and the signal is not blocked. */
    (void)raise(number);
}

static void on_stack_request(int number)
{
    (void)number;
    if (!own_slot)
        return;
    const int cause = errno;
    record_stack(&own_slot->stack);
    own_slot->role_at_stack = (AgentRole)ngx_process;
    own_slot->stacks++;
    announce();
    errno = cause;
}

void faults_start(void)
{
    const struct sigaction request = {.sa_handler = on_stack_request, .sa_flags = SA_RESTART};
    NEXT(sigaction)(AGENT_STACK_SIGNAL, &request, NULL);
    if (is_sanitized())
        return;

    /* For a fault that comes from running out of stack. */
    static char spare[1 << 16];
    const stack_t stack = {.ss_sp = spare, .ss_size = sizeof spare};
    sigaltstack(&stack, NULL);
    const struct sigaction fault = {
        .sa_sigaction = on_fault,
        .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER),
    };
    for (size_t index = 0; index < COUNT_OF(fault_signals); index++)
        NEXT(sigaction)(fault_signals[index], &fault, NULL);
}
