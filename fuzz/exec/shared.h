/* Zeroed memory that forked processes share. It costs nothing until it is touched. */
#pragma once

#include <glib.h>

gpointer shared_new(gsize size);
void shared_free(gpointer memory, gsize size);
