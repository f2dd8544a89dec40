/* What an HTTP request consists of, before HTTP/1 or HTTP/2 gives it a form. This is where a
 * request is made malformed. */
#pragma once

#include "prober/net/dialect.h"

typedef void (*FieldSink)(gpointer owner, Span name, Span value);

/* How a request's body departs from what its head says. */
typedef enum {
    FLAW_NONE,
    FLAW_WITHHELD, /* the head is enough to be refused: no body follows */
    FLAW_SHORT,    /* the sending side ends before the declared length */
    FLAW_FRAMING,  /* the body's first chunk or frame cannot be parsed */
} BodyFlaw;

BodyFlaw outline_flaw(const Request *request);
const char *outline_method(const Request *request);
void outline_add_target(const Request *request, GString *buffer);
/* NULL if the request is to have none. */
const char *outline_host(const Client *client);
/* Every header but Host and Transfer-Encoding: chunked. With `measured`, Content-Length too. */
void outline_fields(const Client *client, bool measured, FieldSink sink, gpointer owner);
/* Whether the request has this header with this value, in any ASCII case. */
bool outline_says(const Request *request, const char *name, const char *value);
