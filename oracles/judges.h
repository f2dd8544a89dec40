/* The functions that the table of oracles is made of. */
#pragma once

#include "oracles/expected.h"

Verdict judge_lineage(const Expected *expected, const Observation *seen);
Verdict judge_deaths(const Expected *expected, const Observation *seen);
Verdict judge_sanitizer_report(const Expected *expected, const Sanitized *report);
Verdict judge_sanitizer_leak(const Expected *expected, const Sanitized *report);
Verdict judge_pool(const Expected *expected, const Observation *seen);
Verdict judge_generation(const Expected *expected, const Observation *seen);
Verdict judge_zones(const Expected *expected, const Observation *seen);
Verdict judge_clock_landed(const Expected *expected, const Observation *seen);
Verdict judge_clock_timers(const Expected *expected, const Observation *seen);
Verdict judge_clock_pids(const Expected *expected, const Observation *seen);
Verdict judge_clock_pool(const Expected *expected, const Observation *seen);
Verdict judge_drain(const Expected *expected, const Observation *seen);
Verdict judge_drain_line(const Expected *expected, const LogLine *line);
Verdict judge_drain_exchange(const Expected *expected, const Exchange *exchange);
Verdict judge_hang(const Expected *expected, const Observation *seen);
Verdict judge_traffic_exchange(const Expected *expected, const Exchange *exchange);
Verdict judge_upgrade(const Expected *expected, const Observation *seen);
Verdict judge_reopen(const Expected *expected, const Observation *seen);
Verdict judge_upstream_tries(const Expected *expected, const Exchange *exchange);
Verdict judge_log(const Expected *expected, const Observation *seen);
Verdict judge_log_line(const Expected *expected, const LogLine *line);
Verdict judge_expected_status(const Expected *expected, const Exchange *exchange);

/* The last [emerg] line, or an empty string. */
const char *last_emergency(const Observation *seen);
/* Whether nginx has a right to this exchange's ending, whatever it is. */
bool exchange_is_excused(const Exchange *exchange);
/* "http1", "http2" or "stream". */
const char *exchange_protocol(const Exchange *exchange);
