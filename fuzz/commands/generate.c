/* ngxfuzz generate: prints one sequence. */
#include "fuzz/commands/commands.h"

#include "fuzz/engine/rig.h"
#include "fuzz/report/progress.h"
#include "model/generate.h"

ExitStatus command_generate(const Options *options, GError **error)
{
    g_autoptr(Rig) rig = rig_new(options->target, options->kinds, error);
    if (!rig)
        return EXIT_USAGE;
    if (!options->seed_given)
        progress_say("seed %" G_GUINT64_FORMAT, options->seed);
    const Recipe recipe = {.seed = options->seed, .steps = options->steps};
    g_autoptr(Sequence) sequence = generate_sequence(rig->target->surface, &recipe);
    g_autofree char *text = sequence_print(sequence);
    return output_text(options, text, error) ? EXIT_CLEAN : EXIT_USAGE;
}
