/* The baseline for coverage guidance: plays the sequences that `ngxfuzz run` would, in one job, and
 * prints how many edges they reach. It takes the options of `run`. */
#include "fuzz/cli/parse.h"
#include "fuzz/engine/itinerary.h"
#include "fuzz/guided/shelf.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    const Command *command = NULL;
    g_autoptr(Options) options = options_parse(argc, (const char *const *)argv, &command, &error);
    g_autoptr(Rig) rig = options ? rig_new(options->target, options->kinds, &error) : NULL;
    g_autoptr(Runner) runner = rig && rig_calibrate(rig, &error) ? runner_new(rig, &error) : NULL;
    if (!runner) {
        fprintf(stderr, "%s\n", error->message);
        return EXIT_USAGE;
    }
    g_autoptr(Feedback) feedback = feedback_new();
    g_autoptr(Shelf) shelf = shelf_new();
    g_autoptr(Itinerary) itinerary = itinerary_new(rig, options->seed);
    const gint64 start = g_get_monotonic_time();
    guint number = 0;
    guint edges = 0;
    for (; seconds_since(start) < options->seconds; number++) {
        g_autoptr(Sequence) sequence = itinerary_next(itinerary, NULL);
        const Judgement *judgement = feedback_run(feedback, runner, TRIAL_SEARCH, sequence);
        for (guint index = 0; index < judgement->failure_count; index++)
            rig_settle(rig, judgement->failures[index].signature);
        edges += shelf_offer(shelf, 0, feedback, "").edges;
    }
    printf("%u sequences reached %u edges\n", number, edges);
    return EXIT_CLEAN;
}
