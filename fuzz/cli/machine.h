/* What this process may use of the machine: the defaults of --jobs and --max-memory. */
#pragma once

#include <glib.h>

guint machine_cores(void);
/* In bytes. */
guint64 machine_free_memory(void);
