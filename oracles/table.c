/* One row for each oracle. */
#include "oracles/table.h"

#include "oracles/judges.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *rule;
    /* Any may be NULL. Growth and twin runs need more than one observation: see growth.h, leak.h
     * and twin.h. */
    Verdict (*step)(const Expected *expected, const Observation *seen);
    Verdict (*line)(const Expected *expected, const LogLine *line);
    Verdict (*exchange)(const Expected *expected, const Exchange *exchange);
    Verdict (*report)(const Expected *expected, const Sanitized *report);
    /* From 1: its `step` goes before all others in this order, and failing it ends the sequence. */
    guint fatal;
} Oracle;

enum { FATAL_RANKS = 6 };

static const Oracle oracles[ORACLE_COUNT] = {
    [ORACLE_C1] = {"C1", "The master lives, and has the workers that the model expects.",
                   .step = judge_lineage, .fatal = 4},
    [ORACLE_C2] = {"C2", "No process crashes or fails, and only those that were killed die.",
                   .step = judge_deaths, .report = judge_sanitizer_report, .fatal = 2},
    [ORACLE_C3] = {"C3", "The cycle pool is the same after a kill, and does not climb.",
                   .step = judge_pool},
    [ORACLE_C4] = {"C4", "A reload, and nothing else, brings a new generation and config.",
                   .step = judge_generation, .fatal = 5},
    [ORACLE_C5] = {"C5", "Each shared zone is present, readable, unlocked and coherent.",
                   .step = judge_zones, .fatal = 6},
    [ORACLE_O1] = {"O1", "A clock step shows in the server's Date header.",
                   .step = judge_clock_landed},
    [ORACLE_O2] = {"O2", "A keepalive connection closes on time across a clock step.",
                   .step = judge_clock_timers},
    [ORACLE_O3] = {"O3", "A clock step changes no pid.", .step = judge_clock_pids},
    [ORACLE_O4] = {"O4", "A clock step changes no cycle-pool figure.", .step = judge_clock_pool},
    [ORACLE_HEAP] = {"heap", "Live heap bytes do not grow with repetition.",
                     .report = judge_sanitizer_leak},
    [ORACLE_FDS] = {"fds", "Open descriptors do not grow with repetition.", .step = NULL},
    [ORACLE_MAPS] = {"maps", "Mapped memory does not grow with repetition.", .step = NULL},
    [ORACLE_SLAB] = {"slab", "Memory used in shared zones does not grow with repetition.",
                     .step = NULL},
    [ORACLE_DRAIN] = {"drain", "An old worker sends clients away and exits once they are done.",
                      .step = judge_drain, .line = judge_drain_line,
                      .exchange = judge_drain_exchange},
    [ORACLE_TRAFFIC] = {"traffic", "Work in flight survives a graceful event, and nothing hangs.",
                        .step = judge_hang, .exchange = judge_traffic_exchange, .fatal = 3},
    [ORACLE_RECOVERY] = {"recovery", "Kills and clock steps leave later replies as they were.",
                         .step = NULL},
    [ORACLE_UPGRADE] = {"upgrade", "An upgrade keeps the sockets and the pid files right.",
                        .step = judge_upgrade, .fatal = 1},
    [ORACLE_REOPEN] = {"reopen", "No process keeps a rotated log open.", .step = judge_reopen},
    [ORACLE_LOCALE] = {"locale", "Replies do not depend on the locale.", .step = NULL},
    [ORACLE_UPSTREAM] = {"upstream", "A broken upstream reply never passes as a clean success.",
                         .exchange = judge_upstream_tries},
    [ORACLE_SYSCALLS] = {"syscalls", "Workers make only listed syscalls, within their budgets.",
                         .step = NULL},
    [ORACLE_LOG] = {"log", "The steps explain every alert, crit and emerg line.", .step = judge_log,
                    .line = judge_log_line},
    [ORACLE_EXPECT] = {"expect", "Replies meet expect= and the target's invariants.",
                       .exchange = judge_expected_status},
};

const char *oracle_name(OracleId oracle)
{
    return oracles[oracle].name;
}

const char *oracle_rule(OracleId oracle)
{
    return oracles[oracle].rule;
}

bool oracle_is_fatal(OracleId oracle)
{
    return oracles[oracle].fatal > 0;
}

OracleId oracle_by_name(const char *name)
{
    OracleId oracle = 0;
    while (oracle < ORACLE_COUNT && strcmp(oracles[oracle].name, name) != 0)
        oracle++;
    return oracle;
}

typedef struct {
    const Expected *expected;
    VerdictSink sink;
    gpointer data;
} Court;

/* Returns whether it failed. What a quiet boot shows as well is no finding. */
static bool pronounce(const Court *court, OracleId oracle, Verdict verdict, bool may_be_usual)
{
    if (verdict.ruling == RULING_FAIL && may_be_usual && court->expected->usual) {
        char signature[SIGNATURE_SIZE];
        verdict_signature(&verdict, oracle, signature);
        if (g_strv_contains(court->expected->usual, signature))
            verdict = verdict_pass();
    }
    if (verdict.ruling != RULING_NONE)
        court->sink(oracle, &verdict, court->data);
    return verdict.ruling == RULING_FAIL;
}

static void judge_items(const Court *court, OracleId id, const Observation *seen)
{
    const Oracle *oracle = &oracles[id];
    const Expected *expected = court->expected;
    for (guint index = 0; oracle->exchange && index < seen->exchanges->len; index++)
        pronounce(court, id, oracle->exchange(expected, g_ptr_array_index(seen->exchanges, index)),
                  false);
    if (!seen->settled)
        return;
    for (guint index = 0; oracle->line && index < seen->log->len; index++)
        pronounce(court, id, oracle->line(expected, &g_array_index(seen->log, LogLine, index)),
                  true);
    if (oracle->step && !oracle->fatal)
        pronounce(court, id, oracle->step(expected, seen), false);
}

bool oracles_judge(const Expected *expected, const Observation *seen, VerdictSink sink,
                   gpointer data)
{
    const Court court = {expected, sink, data};
    for (OracleId id = 0; seen->settled && seen->sanitized->len && id < ORACLE_COUNT; id++) {
        for (guint index = 0; oracles[id].report && index < seen->sanitized->len; index++) {
            const Sanitized *report = &g_array_index(seen->sanitized, Sanitized, index);
            pronounce(&court, id, oracles[id].report(expected, report), id == ORACLE_HEAP);
        }
    }
    for (guint rank = 1; seen->settled && rank <= FATAL_RANKS; rank++) {
        for (OracleId id = 0; id < ORACLE_COUNT; id++) {
            if (oracles[id].fatal == rank &&
                pronounce(&court, id, oracles[id].step(expected, seen), false))
                return false;
            if (oracles[id].fatal == rank && rank == oracles[ORACLE_TRAFFIC].fatal && seen->broken)
                return false;
        }
    }
    for (OracleId id = 0; id < ORACLE_COUNT; id++)
        judge_items(&court, id, seen);
    return true;
}
