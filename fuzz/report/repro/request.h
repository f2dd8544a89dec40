/* A request as a call of curl, which sends the bytes that ngxfuzz sends. */
#pragma once

#include "prober/target/target.h"

/* One line of shell, without its newline; NULL if curl cannot send it. The caller frees it. */
char *repro_request(const Target *target, const Config *config, const Request *request);
/* What keeps a script from sending this request, as the words after "cannot"; or NULL. */
const char *repro_request_obstacle(const Config *config, const Request *request);
