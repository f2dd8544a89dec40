/* Keeps the process's breakpoints in step with the board's traps, and acts on those it reaches. */
#include "prober/agent/agent.h"
#include "prober/agent/breakpoints.h"
#include "prober/agent/origins.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CALL_LIMIT = 32, STOP_LIMIT_SECONDS = 600 };

/* A call whose return is awaited. The breakpoint goes where it returns to: a false return address
 * on the stack would break C++ exceptions and Lua errors. */
typedef struct {
    uint32_t trap;
    Registers after;
} Call;

static uintptr_t addresses[AGENT_TRAPS]; /* 0 where the object is not loaded here */
static uint32_t followed_count;
static uint32_t followed_serial;
static const AgentSlot *followed_as;
static THREAD_LOCAL Call calls[CALL_LIMIT];
static THREAD_LOCAL uint32_t call_count;

Who own_kind(void)
{
    if (!own_slot)
        return 0;
    if (ngx_process == AS_WORKER)
        return ngx_exiting ? WHO_OLD_WORKER : WHO_WORKER;
    return ngx_process == AS_MASTER ? WHO_MASTER : 0;
}

static bool is_met(const TrapCondition *condition, const Registers *registers)
{
    const int64_t whole = registers->operands[condition->operand % COUNT_OF(registers->operands)];
    const int64_t value = condition->narrow ? (int32_t)whole : whole;
    const bool outcomes[] = {[IS_ANYTHING] = true,
                             [IS_EQUAL] = value == condition->value,
                             [IS_UNEQUAL] = value != condition->value,
                             [IS_ABOVE] = value > condition->value,
                             [IS_BELOW] = condition->value > value};
    return outcomes[condition->comparison % COUNT_OF(outcomes)];
}

static void wait_while_stopped(int32_t pid)
{
    const struct timespec second = {.tv_sec = 1};
    for (int turn = 0; turn < STOP_LIMIT_SECONDS && board->traps.stopped_pid == pid; turn++)
        syscall(SYS_futex, &board->traps.stopped_pid, FUTEX_WAIT, pid, &second, NULL, 0);
}

/* While one process is stopped the others walk on, as the fuzzer may be waiting for them. */
static void stop(uint32_t index)
{
    int32_t nobody = 0;
    if (!atomic_compare_exchange_strong(&board->traps.stopped_pid, &nobody, own_slot->pid))
        return;
    board->traps.stopped_at = index + 1;
    announce();
    wait_while_stopped(own_slot->pid);
}

static void record(uint32_t index, int64_t now)
{
    const uint32_t place = board->traps.pass_count++;
    if (place >= AGENT_PASSES)
        return;
    TrapPass *pass = &board->traps.passes[place];
    pass->trap = index;
    pass->who = own_kind();
    pass->nanoseconds = now;
    pass->pid = own_slot->pid;
}

static void pass_trap(uint32_t index, const Registers *registers, int64_t now)
{
    AgentTrap *trap = &board->traps.list[index];
    if (!board->traps.live || !(trap->who & own_kind()) || !is_met(&trap->condition, registers))
        return;
    const uint32_t number = ++trap->passes;
    if (trap->occurrence && number != trap->occurrence)
        return;
    if (trap->action == TRAP_STOP)
        stop(index);
    else if (trap->action == TRAP_RECORD)
        record(index, now);
}

static bool set_breakpoint(uintptr_t address)
{
    if (breakpoint_set(address))
        return true;
    board->traps.refusal = errno;
    return false;
}

static void await_return(uint32_t index, const Registers *entry)
{
    const Registers after = registers_after_return(entry);
    /* Calls that were left by an exception or a long jump never return. */
    while (call_count > 0 && (calls[call_count - 1].after.stack < after.stack ||
                              (calls[call_count - 1].after.stack == after.stack &&
                               calls[call_count - 1].after.address != after.address)))
        call_count--;
    if (!breakpoint_is_set(after.address)) {
        /* Code that a JIT compiler made may be rewritten at any time. */
        AgentFrame caller;
        locate(after.address, &caller);
        if (!caller.object || !set_breakpoint(after.address))
            return;
    }
    if (call_count < CALL_LIMIT)
        calls[call_count++] = (Call){index, after};
}

static void notice_returns(const Registers *registers, int64_t now)
{
    while (call_count > 0 && calls[call_count - 1].after.stack <= registers->stack) {
        Call *call = &calls[--call_count];
        call->after.operands[OPERAND_RESULT] = registers->operands[OPERAND_RESULT];
        if (call->after.stack == registers->stack && call->after.address == registers->address)
            pass_trap(call->trap, &call->after, now);
    }
}

static bool on_breakpoint(const Registers *registers)
{
    const int64_t now = real_nanoseconds();
    bool once = false;
    bool again = false;
    notice_returns(registers, now);
    for (uint32_t index = 0; index < followed_count; index++) {
        const AgentTrap *trap = &board->traps.list[index];
        if (addresses[index] != registers->address || trap->action == TRAP_OFF)
            continue;
        if (trap->place.on_return && trap->action != TRAP_ONCE)
            await_return(index, registers);
        else
            pass_trap(index, registers, now);
        once |= trap->action == TRAP_ONCE;
        again |= trap->action != TRAP_ONCE;
    }
    return again || !once;
}

void traps_note_signal(int number)
{
    const int cause = errno;
    for (uint32_t index = 0; own_slot && index < followed_count; index++) {
        if (board->traps.list[index].signal == number)
            pass_trap(index, &(Registers){0}, real_nanoseconds());
    }
    errno = cause;
}

static int set_in_object(struct dl_phdr_info *object, size_t size, void *wanted)
{
    (void)size;
    const uint64_t fingerprint = loaded_fingerprint(object);
    for (uint32_t index = 0; index < followed_count; index++) {
        const AgentTrap *trap = &board->traps.list[index];
        if (trap->action == TRAP_OFF || trap->signal || trap->place.object != fingerprint ||
            !(trap->who & *(const Who *)wanted))
            continue;
        addresses[index] = object->dlpi_addr + trap->place.offset;
        set_breakpoint(addresses[index]);
    }
    return 0;
}

void traps_follow(bool just_forked)
{
    const uint32_t serial = board->traps.serial;
    if (serial == 0 || (serial == followed_serial && followed_as == own_slot))
        return;
    followed_serial = serial;
    followed_as = own_slot;
    breakpoints_start(on_breakpoint);
    breakpoints_clear();
    call_count = 0;
    followed_count = own_slot ? board->traps.count % (AGENT_TRAPS + 1) : 0;
    for (uint32_t index = 0; index < followed_count; index++)
        addresses[index] = 0;
    Who wanted =
        own_kind() == WHO_MASTER && !just_forked ? WHO_MASTER : WHO_WORKER | WHO_OLD_WORKER;
    dl_iterate_phdr(set_in_object, &wanted);
}
