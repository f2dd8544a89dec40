/* Chooses a random sequence's kinds of step and its length, and writes it a phrase at a time. */
#include "model/generate.h"

#include "model/avoid.h"
#include "model/cost.h"
#include "model/sequence_writer.h"

enum {
    SHORTEST = 20,
    LONGEST = 130,
    PATIENCE = 40, /* phrases in a row that add nothing, before the swarm is widened */
    WIDENING_LIMIT = 8,
    CRASHPOINT_WEIGHT = 40,
};

/* A surface has these only if the user asked for them. */
#define KINDS_OPTIONAL (~KINDS_DEFAULT)

/* Few targets have a helper. The others draw nothing for it, so their seeds keep their meaning. */
static bool draws_for(const SequenceWriter *writer, guint kind)
{
    return kind != STEP_BACKEND || writer->swarm.surface->helpers > 0;
}

static KindSet draw_kinds(SequenceWriter *writer)
{
    const guint percent = random_between(&writer->swarm.random, 30, 75);
    KindSet kinds = writer_chance(writer, 95) ? KIND_BIT(STEP_REQUEST) : 0;

    for (guint kind = STEP_REQUEST + 1; kind < PHRASE_COUNT; kind++) {
        const bool central = KIND_BIT(kind) & (KINDS_OPTIONAL | KIND_BIT(STEP_HUP) |
                                               KIND_BIT(STEP_HOLD) | KIND_BIT(STEP_BACKEND));
        if (draws_for(writer, kind) && writer_chance(writer, central ? 70 : percent))
            kinds |= KIND_BIT(kind);
    }
    if (!(kinds & HOLD_ENDS))
        kinds |= KIND_BIT(writer_chance(writer, 50) ? STEP_FINISH : STEP_ABORT);
    if (!(kinds & UPGRADE_ENDS))
        kinds |= KIND_BIT(writer_chance(writer, 50) ? STEP_COMMIT : STEP_ROLLBACK);
    if (kinds & KIND_CRASHPOINTS)
        kinds |= KIND_BIT(STEP_REQUEST);
    return kinds;
}

static void use_kinds(SequenceWriter *writer, KindSet kinds)
{
    kinds &= writer->swarm.usable;
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++) {
        if (!draws_for(writer, kind))
            continue;
        const KindRow *row = kind_row(kind);
        const bool used = (kinds & KIND_BIT(kind)) && !(row->needs & ~kinds);
        const guint factor = kind == STEP_REQUEST ? 2 : random_between(&writer->swarm.random, 1, 3);
        const bool reads = kind_has(kind, TRAIT_READS_CONFIG | TRAIT_EDITS) ||
                           kind == STEP_CONFIGTEST || kind == STEP_STOP;
        const guint rarity = reads ? reading_factor(writer->swarm.surface) : 1;
        writer->weights[kind] = used ? MAX(row->weight * factor / rarity, 1) : 0;
    }
    writer->weights[STEP_KIND_COUNT] = kinds & KIND_CRASHPOINTS ? 2 * CRASHPOINT_WEIGHT : 0;
}

/* False if the swarm's kinds stop yielding steps before that length. */
static bool write_until(SequenceWriter *writer, guint length)
{
    for (guint idle = 0; writer_length(writer) < length && idle < PATIENCE;) {
        const guint before = writer_length(writer);
        write_phrase(writer);
        idle = writer_length(writer) == before ? idle + 1 : 0;
    }
    return writer_length(writer) >= length;
}

/* A first step may shape the boot. */
static void write_boot_step(SequenceWriter *writer)
{
    /* A locale is then the one that nginx boots in. */
    if (writer_chance(writer, 25))
        writer_put_any(writer, KIND_BIT(STEP_LOCALE), NULL);
    /* Undoing such an edit adds what the first config lacked, such as a module. */
    if (writer_length(writer) == 0 && writer->weights[STEP_EDIT] > 0 && writer_chance(writer, 40)) {
        writer->standing = draw_offer(&writer->swarm);
        if (writer_put(writer, writer->standing->step))
            writer_put_any(writer, KIND_BIT(STEP_REQUEST), NULL);
    }
}

Sequence *generate_sequence(const Surface *surface, const Recipe *recipe)
{
    SequenceWriter writer = {.sequence = sequence_new()};

    swarm_init(&writer.swarm, surface, recipe->seed);
    writer.avoided = avoid_choose(recipe->avoid, &writer.swarm.random);
    const guint length = recipe->steps ? MIN(recipe->steps, SEQUENCE_STEP_LIMIT)
                                       : random_between(&writer.swarm.random, SHORTEST, LONGEST) *
                                             reading_factor(surface);
    writer.length = recipe->steps ? length : length + 6;
    use_kinds(&writer, draw_kinds(&writer));
    write_boot_step(&writer);
    for (guint widenings = 0; !write_until(&writer, length) && widenings < WIDENING_LIMIT;
         widenings++) {
        use_kinds(&writer, writer.swarm.usable);
        if (widenings > 0)
            sequence_remove(writer.avoided, 0, sequence_length(writer.avoided));
    }
    if (!recipe->steps && writer_chance(&writer, 85))
        write_ending(&writer);
    sequence_free(writer.avoided);
    return writer.sequence;
}
