/* Works out from one trial's events whether the trigger fell in a window, and by how much it
 * missed. Pure. Times are nanoseconds. */
#pragma once

#include "fuzz/search/race/race_file.h"

typedef struct {
    Duty duty;
    int pid;
    Who who;      /* what that process was */
    Who accepted; /* what the point would have let it be */
    bool fatal;   /* a SIGKILL, whose time is known only roughly */
    gint64 time;
} RaceEvent;

typedef struct {
    bool happened;
    bool inside;
    gint64 time;
    gint64 distance; /* from the window: negative if early, positive if late, 0 inside */
    gint64 shift;    /* what would have put it in the middle */
} PartMeasurement;

/* The window that came nearest to holding every part of the trigger. */
typedef struct {
    bool opened;
    bool hit;
    gint64 opened_at;
    gint64 width; /* or -1 if it never closed */
    PartMeasurement parts[PART_LIMIT];
} WindowMeasurement;

/* Sorts `events`, an array of RaceEvent. `echoes` has a bit for each part that the window's own
 * process passes on its way there or back, as with two requests for one location. Such a pass is no
 * near miss. */
WindowMeasurement measure_window(GArray *events, guint parts, guint echoes);
