/* The sequence files that a command is given, and the target that each was made for. */
#pragma once

#include "fuzz/cli/commands/campaigns.h"
#include "model/facts.h"

typedef struct {
    char *path;
    Sequence *sequence;
    Facts *facts;
    bool recorded;  /* from a test suite */
    bool generated; /* by a guided search, so nobody asked for its steps */
    /* With neither of these, it is for the command line's target. */
    char *target;  /* the absolute path of its target file */
    char *home;    /* or the folder that it is in, from which the options among its facts start */
    GError *error; /* why it could not be read; it then has no steps and no facts */
} Input;

/* Reads files, and the *.seq files in and below folders, in order. Returns an array that owns its
 * Inputs. */
GPtrArray *inputs_read(const Options *options, char *const *paths, GError **error);
/* The same, but a file that exists and cannot be read does not fail the call. Its Input has the
 * error. */
GPtrArray *inputs_read_all(const Options *options, char *const *paths, GError **error);
bool inputs_share_target(const Input *one, const Input *other);
/* Starts a campaign on the input's target, with the command line's flags on top. */
Campaign *input_campaign(const Input *input, const Options *options, Purpose purpose,
                         Summary *summary, gint64 started_at, GError **error);
/* Refuses an input that names a point, a config or a locale that the target cannot have. */
bool input_fits(const Input *input, Campaign *campaign, GError **error);
