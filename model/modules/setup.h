/* A setup is a choice of usages, each in a block. It is written as a small config, for nginx to
 * test, and as the `edit add` steps that bring it into the embedded config. */
#pragma once

#include "model/config/tree.h"
#include "model/modules/usage.h"
#include "model/sequence.h"
#include "model/surface.h"

enum { PLACEMENT_LIMIT = 96, SLOT_LIMIT = 99 };

/* The contexts of which each slot has its own. */
#define IN_SLOTS                                                                                   \
    (IN(LOCATION) | IN(IF) | IN(UPSTREAM) | IN(STREAM_SERVER) | IN(STREAM_UPSTREAM) |              \
     IN(MAIL_SERVER))

typedef struct {
    guint usage;
    Context context;
    guint slot; /* which location, upstream or stream server, from 1 */
    char arguments[USAGE_TEXT_SIZE];
} Placement;

/* Plain data. */
typedef struct {
    bool joint; /* it has many directives at once, in the outer blocks */
    guint count;
    Placement list[PLACEMENT_LIMIT];
} Setup;

/* Returns the new placement, with the usage's own arguments, or NULL if there is no room. */
Placement *setup_add(Setup *setup, const UsageTable *table, guint usage, Context context,
                     guint slot);
void setup_remove(Setup *setup, guint index);
void setup_remove_slot(Setup *setup, guint slot);
/* The highest slot in use. */
guint setup_slots(const Setup *setup);

typedef enum { TEST_ACCEPTED, TEST_REJECTED, TEST_CRASHED } ConfigOutcome;

/* Asks nginx about configs. */
typedef struct ConfigTester ConfigTester;
struct ConfigTester {
    /* For a rejected config, sets `message`, which the caller frees, and `line`, or leaves it 0. */
    ConfigOutcome (*test)(ConfigTester *tester, const char *text, char **message, guint *line);
    const char *http_settings; /* on one line: what every http block needs here */
};

/* `message` may be NULL. */
ConfigOutcome setup_test(const Setup *setup, const UsageTable *table, ConfigTester *tester,
                         char **message);
/* Removes the placements that nginx refuses, one at a time, until it takes the rest. */
void setup_repair(Setup *setup, const UsageTable *table, ConfigTester *tester);

/* The steps that add to `base` what it lacks of the setup. The caller frees them. */
Sequence *setup_edits(const Setup *setup, const UsageTable *table, const ConfigTree *base);
/* Adds a route through each location, stream server and mail server, and offers to remove each of
 * the module's directives. */
void setup_offer(const Setup *setup, const UsageTable *table, Surface *surface);
/* Whether the step adds this placement's directive, with its arguments, in whatever block. */
bool placement_is_added_by(const Placement *placement, const UsageTable *table, const Step *step);
