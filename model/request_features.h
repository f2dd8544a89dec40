/* The table of request features, from which draw_request.c draws. */
#pragma once

#include "model/draw.h"

enum { FEATURE_LIMIT = 32 }; /* a swarm has a bit for each */

typedef struct {
    void (*use)(Swarm *swarm, const Route *route, Request *request);
    guint percent; /* of requests, in a swarm that has the feature */
    bool streams;  /* it means something on a stream listener too */
    bool word;     /* it draws on the dictionary */
    bool mail;     /* it means something on a mail listener, though not on a stream */
    bool (*needs)(const Route *route); /* in place of `streams` and `mail`, or NULL */
} RequestFeature;

/* NULL past the last. */
const RequestFeature *request_feature(guint index);
bool feature_fits(const RequestFeature *feature, const Route *route);
