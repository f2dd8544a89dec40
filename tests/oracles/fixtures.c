/* Plain structs for the tests of oracles. */
#include "tests/oracles/fixtures.h"

#include <string.h>

Reply reply_of(const char *head, const char *body)
{
    const char *text = body ? body : "";
    Reply reply = {.ending = ENDING_COMPLETE,
                   .status = 200,
                   .framed = true,
                   .body_bytes = strlen(text),
                   .body_hash = g_str_hash(text),
                   .sample_length = MIN(strlen(text), REPLY_SAMPLE_SIZE)};
    g_strlcpy(reply.head, head ? head : "", sizeof reply.head);
    memcpy(reply.sample, text, reply.sample_length);
    return reply;
}

Observation *observation_new(void)
{
    Observation *seen = g_new0(Observation, 1);
    seen->processes = g_array_new(false, true, sizeof(Process));
    seen->zones = g_array_new(false, true, sizeof(Zone));
    seen->log = g_array_new(false, true, sizeof(LogLine));
    return seen;
}

void observation_free(Observation *seen)
{
    g_array_unref(seen->processes);
    g_array_unref(seen->zones);
    g_array_unref(seen->log);
    g_free(seen);
}

Process *add_process(Observation *seen, int pid, Role role, const gint64 *buckets)
{
    const Process process = {.pid = pid, .role = role, .understood = true, .buckets = buckets};
    g_array_append_val(seen->processes, process);
    return &g_array_index(seen->processes, Process, seen->processes->len - 1);
}

Zone *add_zone(Observation *seen, const char *name, gint64 used)
{
    Zone zone = {.used = used};
    g_strlcpy(zone.name, name, sizeof zone.name);
    g_array_append_val(seen->zones, zone);
    return &g_array_index(seen->zones, Zone, seen->zones->len - 1);
}
