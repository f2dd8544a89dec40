/* Who the sandbox's processes are, and what they may do. The functions that return bool set errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether this process is root enough to make namespaces without a user namespace. */
bool privileges_suffice(void);
/* Gives the new user namespace of `child` its ids: root keeps all, anyone else their own. */
bool privileges_map_ids(pid_t child);
/* Gives up, for good, all that could change a mount, the network or the machine. */
bool privileges_drop(void);

/* Writes a setting in /proc. */
bool kernel_file_write(const char *path, const char *value);
