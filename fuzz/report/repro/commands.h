/* A sequence's steps as lines of shell. They call the functions that script.c defines, and find
 * the Nth of the target's configs in "N.conf". */
#pragma once

#include "model/sequence.h"
#include "prober/target/target.h"

/* Returns NULL if a step needs more than kill and curl. The caller frees it. */
char *repro_commands(const Target *target, const Sequence *sequence);
/* The same for one request: a single line, without its newline. */
char *repro_request(const Target *target, const Config *config, const Request *request);
