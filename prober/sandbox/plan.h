/* What a plan holds, for the sandbox's own files. */
#pragma once

#include "prober/sandbox/deny.h"
#include "prober/sandbox/sandbox.h"

/* In the order in which they are laid out. */
typedef enum { WISH_BIND, WISH_SCRATCH, WISH_WRITABLE, WISH_FILE } WishKind;

/* One call of sandbox_plan_add_*(), with its paths as given. */
typedef struct {
    WishKind kind;
    char *path;
    char *source;
    GBytes *content;
    mode_t mode;
} Wish;

struct SandboxPlan {
    bool on_host;
    bool keep_terminal;
    View *view;           /* the host, less what is never shown, with the user's rules */
    Denial *denial;       /* the user's deny rules */
    GPtrArray *wishes;    /* of Wish */
    GPtrArray *addresses; /* of char * */
    GPtrArray *notes;     /* of char * */
};
