/* The trials of a race by their offset: as text, as CSV and as a plot. */
#pragma once

#include "fuzz/race/heats.h"

typedef struct {
    gint64 offset; /* where the row starts */
    gint64 width;
    guint64 windows;
    guint64 hits;
    bool outlying; /* beyond where most trials went; such rows grow wider and wider */
} Row;

/* Returns the Rows that had any trial, by rising offset. */
GArray *table_rows(const Shot *shots, guint64 count);

/* The caller frees these. */
char *table_text(const GArray *rows);
char *table_csv(const GArray *rows);
char *table_svg(const GArray *rows);
