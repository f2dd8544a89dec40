/* How repro.sh tells from outside that its failure has shown. */
#pragma once

#include "model/summary.h"

/* Shell conditions, which read what the functions of functions.c leave once nginx has stopped. */
typedef struct {
    char *shown;        /* NULL if there is nothing to look for */
    const char *sure;   /* if this holds and `shown` does not, the failure was absent */
    KindSet twin_omits; /* not 0: `shown` compares the replies with those of two such twins */
    bool only_rejected; /* the only reloads that the twins leave out are rejected ones */
    const char *header; /* one to compare too, or NULL; it belongs to the finding */
    bool awaits_hang;   /* the script then waits less long for nginx */
} Symptom;

/* `repeated`: the script takes the steps in rounds, and notes what nginx uses. */
Symptom symptom_of(const Finding *finding, bool repeated);
void symptom_clear(Symptom *symptom);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Symptom, symptom_clear)
