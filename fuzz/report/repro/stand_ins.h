/* The stand-ins of a run, as lines of shell that make them again. */
#pragma once

#include "prober/target/target.h"

/* Where the script keeps them, from its prefix and from its config's folder alike. */
#define STAND_IN_FOLDER "stand-ins"

/* Makes the files that `configs` or `steps` may need. */
void stand_ins_append_files(GString *script, const Target *target, const char *configs,
                            const char *steps);
/* Whether the config names hosts, which takes a mount namespace. */
bool stand_ins_need_hosts(const Target *target);
void stand_ins_append_hosts(GString *script, const Target *target);
/* Starts a second nginx, which answers for the plain HTTP upstreams. */
void stand_ins_append_upstreams(GString *script, const Target *target);
/* Whether the request needs an upstream that this second nginx cannot act as. */
bool stand_ins_lack_upstream(const Target *target, const Config *config, const Request *request);
