/* repro.sh. No step is covered yet. */
#include "fuzz/report/results.h"

char *repro_script(G_GNUC_UNUSED const Target *target, G_GNUC_UNUSED const Finding *finding)
{
    return NULL;
}
