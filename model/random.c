/* The SplitMix64 generator, and the distributions that are built on it. */
#include "model/random.h"

guint64 random_next(Random *random)
{
    guint64 mixed = random->state += 0x9e3779b97f4a7c15U;

    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

Random random_new(guint64 seed)
{
    Random random = {seed};

    /* Otherwise seeds that are one increment apart would give one stream, shifted. */
    return (Random){random_next(&random)};
}

guint random_below(Random *random, guint bound)
{
    return (guint)(((random_next(random) >> 32) * bound) >> 32);
}

guint random_between(Random *random, guint low, guint high)
{
    return low + random_below(random, high - low + 1);
}

guint random_magnitude(Random *random, guint bits)
{
    const guint top = 1U << random_below(random, bits + 1);

    return random_between(random, top / 2 + 1, top);
}

bool random_chance(Random *random, guint percent)
{
    return random_below(random, 100) < percent;
}

guint random_weighted(Random *random, const guint *weights, guint count)
{
    guint total = 0;
    guint index = 0;

    while (index < count)
        total += weights[index++];
    guint left = random_below(random, total);
    for (index = 0; index < count && left >= weights[index]; index++)
        left -= weights[index];
    return index;
}

const char *random_string(Random *random, const GPtrArray *strings)
{
    return strings->len ? strings->pdata[random_below(random, strings->len)] : NULL;
}

const char *random_of_strv(Random *random, char *const *strings)
{
    return strings ? strings[random_below(random, g_strv_length((char **)strings))] : NULL;
}
