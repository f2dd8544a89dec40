/* Tells whose code a process has loaded, and whose an allocation is. */
#pragma once

#include "prober/agent/fault_injection.h"

#include <link.h>

uint64_t loaded_fingerprint(const struct dl_phdr_info *object);
/* How often the process has loaded an object. */
uint64_t count_loads(void);
/* Call when objects have been loaded. */
void origins_locate(const AgentFiles *files);
/* Unwinds the caller's stack. */
AgentAllocation origin_of_caller(void);
