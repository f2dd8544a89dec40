/* Calls setlocale, as a module's library might: nginx itself never does. */
#include "prober/agent/agent.h"

#include <locale.h>
#include <unistd.h>

static uint32_t serial_seen;
static bool in_force = true;

void follow_locale(void)
{
    if (serial_seen == board->locale_serial)
        return;
    serial_seen = board->locale_serial;

    /* A worker's own environment has no LOCPATH. */
    char **own = environ;
    environ = environment_at_start();
    heap_paused = true;
    in_force = setlocale(LC_ALL, board->locale) != NULL;
    heap_paused = false;
    environ = own;
}

bool locale_is_in_force(void)
{
    return in_force;
}
