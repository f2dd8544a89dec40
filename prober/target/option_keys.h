/* The options that are both a flag and a key of a target file, as one table for copying, loading
 * and printing. */
#pragma once

#include "prober/target/options.h"

typedef enum {
    KEY_PATH,    /* char * */
    KEY_PROGRAM, /* a path, or a name on PATH */
    KEY_PATHS,   /* GStrv, as are the next three */
    KEY_TEXTS,
    KEY_BINDS,
    KEY_ENVIRONMENT,
    KEY_SWITCH, /* bool */
    KEY_WORKERS,
    KEY_TIMING,
} KeyType;

typedef struct {
    const char *name;
    const char *alias; /* the flag's spelling, where it differs by more than a hyphen */
    KeyType type;
    gsize offset;
} OptionKey;

/* Ends with a NULL name. */
extern const OptionKey option_keys[];
extern const char *const timing_names[];

#define OPTION_FIELD(Type, options, key) G_STRUCT_MEMBER(Type, options, (glong)(key)->offset)

static inline bool key_is_string(const OptionKey *key)
{
    return key->type == KEY_PATH || key->type == KEY_PROGRAM;
}

static inline bool key_is_list(const OptionKey *key)
{
    return key->type >= KEY_PATHS && key->type <= KEY_ENVIRONMENT;
}

/* Copies from `lower` what `options` leaves unset. The items of its lists come first, so that of
 * two settings of one variable the later, from `options`, holds. */
void target_options_underlay(TargetOptions *options, const TargetOptions *lower);
