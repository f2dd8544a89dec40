/* A libFuzzer target for the sequence parsers, and for all that works on what they accept. */
#include "model/generate.h"
#include "model/shrink.h"

#include <stdint.h>
#include <string.h>

enum { CANDIDATE_LIMIT = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_reads_back(const Sequence *sequence)
{
    g_autofree char *text = sequence_print(sequence);
    g_autoptr(Sequence) read = sequence_parse(text, strlen(text), "printed", NULL);

    g_assert_nonnull(read);
    g_assert_cmpint(sequence_compare(read, sequence), ==, 0);
    g_assert_cmpstr(read->target, ==, sequence->target);
}

static void check_mutant(const Sequence *sequence, guint64 seed)
{
    g_autoptr(Surface) surface = surface_new();

    g_ptr_array_add(surface->routes, route_new("root", "/"));
    g_autoptr(Sequence) mutant = mutate_sequence(surface, sequence, seed);
    check_reads_back(mutant);
}

static void check_candidates(const Sequence *sequence)
{
    g_autoptr(Shrinker) shrinker = shrinker_new(sequence);
    const GPtrArray *candidates = shrinker_propose(shrinker, CANDIDATE_LIMIT);

    for (guint index = 0; index < candidates->len; index++)
        check_reads_back(candidates->pdata[index]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Sequence) strict = sequence_parse((const char *)data, size, "input", &error);
    g_autoptr(Sequence) lenient = sequence_parse_lenient((const char *)data, size);

    if (strict)
        g_assert_cmpint(sequence_compare(strict, lenient), ==, 0);
    else
        for (const char *at = error->message; *at; at++)
            g_assert_true(g_ascii_isprint(*at));
    check_reads_back(lenient);
    check_mutant(lenient, size);
    check_candidates(lenient);
    return 0;
}
