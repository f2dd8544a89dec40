/* libFuzzer's entry points. Its input is a sequence's text, and its counters are the features. */
#include "fuzz/search/guided/guide.h"

#include "fuzz/search/guided/corpus.h"
#include "fuzz/search/guided/strategy.h"

#include <string.h>

enum {
    ATTEMPT_LIMIT = 8,
    RECENT_SLOTS = 1 << 16,
    /* The author of a preloaded sequence. No job has this number, so every libFuzzer gets it. */
    PRELOADED = G_MAXINT,
    /* After so many runs, nginx's silenced comparisons are recorded again. */
    UNSILENCE_AFTER = 20000,
};

/* libFuzzer clears these before each input, and reads them by words. The last is set for every
 * input, since it gives up on a target that shows no coverage. */
__attribute__((section("__libfuzzer_extra_counters"), used,
               aligned(64))) static guint8 counters[FEATURE_COUNT - COVERAGE_EDGES + 64];

static GuideSettings settings;
static const Target *target;
static Strategy *strategy;
static guint shared_corpus_read; /* how many of its entries have been dealt with */
static const Entry *borrowed;    /* the entry that libFuzzer was just given */
static guint64 runs;
static guint64 recent[RECENT_SLOTS]; /* hashes of sequences that have run */

void guide_start(const GuideSettings *given)
{
    settings = *given;
    target = settings.runner->prepared->target;
    strategy = strategy_new(target, settings.shared_corpus, settings.seed, LLVMFuzzerMutate);
}

static void run(const Sequence *sequence, guint author)
{
    Feedback *feedback = settings.feedback;
    if (++runs % UNSILENCE_AFTER == 0)
        memset(feedback->gathered.reporting_runs, 0, sizeof feedback->gathered.reporting_runs);
    g_autofree char *text = sequence_print(sequence);
    const guint64 hash = hash_text(0, text);
    recent[hash % RECENT_SLOTS] = hash;

    const gint64 start = g_get_monotonic_time();
    const RunResult *result = feedback_run(feedback, settings.runner, sequence);
    const Gain gain = shared_corpus_offer(settings.shared_corpus, author, feedback, text);
    strategy_learn(strategy, sequence, feedback, gain, seconds_since(start));
    settings.after_run(text, result, gain);
}

void guide_preload(const Sequence *sequence)
{
    run(sequence, PRELOADED);
}

/* libFuzzer tells only 2^18 counters apart. Guards are numbered across nginx and its modules, so
 * the two can share theirs. */
static void count_feature(guint feature)
{
    counters[feature < FEATURES_MODULES ? feature : feature - COVERAGE_EDGES] = 1;
}

int guide_test(const uint8_t *data, size_t size)
{
    const Entry *entry = g_steal_pointer(&borrowed);
    counters[sizeof counters - 1] = 1;
    if (entry && entry->text_length == size && memcmp(entry_text(entry), data, size) == 0) {
        for (guint index = 0; index < entry->feature_count; index++)
            count_feature(entry->features[index]);
        return 0;
    }
    g_autoptr(Sequence) sequence = corpus_fit(target, size ? (const char *)data : "", size);
    if (sequence_length(sequence) == 0)
        return 0;
    run(sequence, settings.job);
    for (guint feature = 0; feature < FEATURE_COUNT; feature++) {
        if (settings.feedback->features[feature])
            count_feature(feature);
    }
    return 0;
}

/* The next entry that libFuzzer has not had, or NULL. */
static const Entry *next_borrowed(size_t room)
{
    for (const Entry *entry;
         (entry = shared_corpus_entry(settings.shared_corpus, shared_corpus_read));) {
        shared_corpus_read++;
        if (entry->favoured)
            strategy_favour(strategy, entry_text(entry), entry->text_length);
        if (entry->author != settings.job && entry->text_length <= room)
            return entry;
    }
    return NULL;
}

/* Copies as many whole lines as fit, and returns their length. */
static size_t put(const char *text, uint8_t *out, size_t room)
{
    const size_t whole = strlen(text);
    const char *end = whole > room ? memrchr(text, '\n', room) : NULL;
    const size_t length = end ? (size_t)(end - text) + 1 : MIN(whole, room);
    memcpy(out, text, length);
    return length;
}

static size_t propose(const uint8_t *data, size_t size, const Sequence *partner, uint8_t *out,
                      size_t room)
{
    g_autoptr(Sequence) picked = corpus_fit(target, (const char *)data, size);
    borrowed = next_borrowed(room);
    if (borrowed)
        return put(entry_text(borrowed), out, room);
    /* A sequence that has just run would cost a server and tell nothing. */
    for (guint attempt = 1;; attempt++) {
        g_autoptr(Sequence) sequence = strategy_propose(strategy, picked, partner);
        g_autofree char *text = sequence_print(sequence);
        const guint64 hash = hash_text(0, text);
        if (attempt == ATTEMPT_LIMIT ||
            (sequence_length(sequence) > 0 && recent[hash % RECENT_SLOTS] != hash))
            return put(text, out, room);
    }
}

__attribute__((used)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
                                                     unsigned seed G_GNUC_UNUSED)
{
    return propose(data, size, NULL, data, room);
}

/* libFuzzer calls this half the time, so the strategy is free to ignore the partner. */
__attribute__((used)) size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size,
                                                       const uint8_t *second, size_t second_size,
                                                       uint8_t *out, size_t room,
                                                       unsigned seed G_GNUC_UNUSED)
{
    g_autoptr(Sequence) partner = corpus_fit(target, (const char *)second, second_size);
    return propose(first, first_size, partner, out, room);
}
