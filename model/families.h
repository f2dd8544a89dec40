/* Syscalls that do one job, among which libc and nginx choose freely. */
#pragma once

#include <stdbool.h>

typedef enum {
    PACE_STEADY,  /* the same count for every response */
    PACE_VARYING, /* depends on how the kernel splits data */
    PACE_NONE,    /* follows time, signals or open descriptors; never given a budget */
} Pace;

typedef struct {
    const char *name;
    const char *members[8]; /* ends with NULL */
    Pace pace;
    bool ambient;   /* any worker may make these at any time */
    bool successes; /* calls that fail do not count */
} Family;

/* Ends with a NULL name. */
extern const Family syscall_families[];

/* The family with this name or member, or NULL. */
const Family *family_find(const char *name);
