/* How a child process tells its parent, through a pipe or a socket, how things went. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sends a failure, or with NULL a success and a number. */
void report_send(int channel, const GError *failure, int number);
/* Waits for one report. `number` may be NULL. */
bool report_receive(int channel, int *number, GError **error);
