/* One row for each oracle. */
#include "oracles/table.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *rule;
} Oracle;

static const Oracle oracles[ORACLE_COUNT] = {
    [ORACLE_C1] = {"C1", "The master lives, and has the workers that the model expects."},
    [ORACLE_C2] = {"C2", "No process crashes or fails, and only those that were killed die."},
    [ORACLE_C3] = {"C3", "The cycle pool is the same after a kill, and does not climb."},
    [ORACLE_C4] = {"C4", "A reload, and nothing else, brings a new generation and config."},
    [ORACLE_C5] = {"C5", "Each shared zone is present, readable, unlocked and coherent."},
    [ORACLE_O1] = {"O1", "A clock step shows in the server's Date header."},
    [ORACLE_O2] = {"O2", "A keepalive connection closes on time across a clock step."},
    [ORACLE_O3] = {"O3", "A clock step changes no pid."},
    [ORACLE_O4] = {"O4", "A clock step changes no cycle-pool figure."},
    [ORACLE_HEAP] = {"heap", "Live heap bytes do not grow with repetition."},
    [ORACLE_FDS] = {"fds", "Open descriptors do not grow with repetition."},
    [ORACLE_MAPS] = {"maps", "Mapped memory does not grow with repetition."},
    [ORACLE_SLAB] = {"slab", "Memory used in shared zones does not grow with repetition."},
    [ORACLE_DRAIN] = {"drain", "An old worker sends clients away and exits once they are done."},
    [ORACLE_TRAFFIC] = {"traffic", "Work in flight survives a graceful event, and nothing hangs."},
    [ORACLE_RECOVERY] = {"recovery", "Kills and clock steps leave later replies as they were."},
    [ORACLE_UPGRADE] = {"upgrade", "An upgrade keeps the sockets and the pid files right."},
    [ORACLE_REOPEN] = {"reopen", "No process keeps a rotated log open."},
    [ORACLE_LOCALE] = {"locale", "Replies do not depend on the locale."},
    [ORACLE_UPSTREAM] = {"upstream", "A broken upstream reply never passes as a clean success."},
    [ORACLE_SYSCALLS] = {"syscalls", "Workers make only listed syscalls, within their budgets."},
    [ORACLE_LOG] = {"log", "The steps explain every alert, crit and emerg line."},
    [ORACLE_EXPECT] = {"expect", "Replies meet expect= and the target's invariants."},
};

const char *oracle_name(OracleId oracle)
{
    return oracles[oracle].name;
}

const char *oracle_rule(OracleId oracle)
{
    return oracles[oracle].rule;
}

OracleId oracle_by_name(const char *name)
{
    OracleId oracle = 0;
    while (oracle < ORACLE_COUNT && strcmp(oracles[oracle].name, name) != 0)
        oracle++;
    return oracle;
}
