/* The words that requests are made of, beyond those of the config. */
#pragma once

#include "prober/target/target.h"

/* Adds each string of the modules that could be a name or a value to the surface's words. */
void dictionary_add_modules(const Target *target);
