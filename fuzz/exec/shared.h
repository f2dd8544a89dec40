/* Zeroed memory that forked processes share. It costs nothing until it is touched. */
#pragma once

#include <glib.h>

gpointer shared_new(gsize size);
void shared_free(gpointer memory, gsize size);
/* Maps these bytes at once, which is cheaper than a fault for each page. */
void shared_prefault(gpointer memory, gsize size);
