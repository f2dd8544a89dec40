/* A user's rule about the reply to one request. */
#pragma once

#include "model/step.h"

typedef struct {
    char *name;
    Request *request;
    guint status;     /* 0: any */
    GRegex *header;   /* must match a "name: value" line; may be NULL */
    GRegex *body;     /* may be NULL */
    KindSet survives; /* events across which the captured value (group 1) must last */
    bool counter;     /* the value is a number that may grow but not fall; else it must be equal */
} Invariant;
