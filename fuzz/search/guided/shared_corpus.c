/* An append-only store in shared memory. */
#include "fuzz/search/guided/shared_corpus.h"

#include <string.h>

enum { ARENA_WORDS = 1 << 27, BUG_LIMIT = 64, BUG_SIZE = 4096 };

struct SharedCorpus {
    _Atomic guint8 reached[FEATURE_COUNT];
    _Atomic guint tickets[TICKET_COUNT];
    _Atomic guint bug_count;
    char bugs[BUG_LIMIT][BUG_SIZE];
    /* Each entry has a feature of its own, so there are no more entries than features. */
    _Atomic guint entry_count;
    _Atomic gsize places[FEATURE_COUNT]; /* in the arena, from 1; 0 until it is written */
    _Atomic gsize used;
    guint32 arena[ARENA_WORDS];
};

SharedCorpus *shared_corpus_new(void)
{
    return shared_new(sizeof(SharedCorpus));
}

void shared_corpus_free(SharedCorpus *shared_corpus)
{
    shared_free(shared_corpus, sizeof *shared_corpus);
}

/* With no room, the text still reaches the corpus folder; only the other jobs miss it. */
static void keep(SharedCorpus *shared_corpus, const Entry *head, const GArray *features,
                 const char *text)
{
    const gsize bytes = sizeof *head + features->len * sizeof(guint32) + head->text_length + 1;
    const gsize words = bytes / sizeof(guint32) + 1;
    const gsize place = atomic_fetch_add(&shared_corpus->used, words);
    if (place + words > ARENA_WORDS)
        return;
    Entry *entry = (Entry *)&shared_corpus->arena[place];
    *entry = *head;
    memcpy(entry->features, features->data, features->len * sizeof(guint32));
    memcpy(entry->features + features->len, text, head->text_length + 1);
    shared_corpus->places[shared_corpus->entry_count++] = place + 1;
}

Gain shared_corpus_offer(SharedCorpus *shared_corpus, guint author, const Feedback *feedback,
                         const char *text)
{
    Gain gain = {0};
    g_autoptr(GArray) fresh = g_array_new(false, false, sizeof(guint32));
    for (guint32 feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!feedback->features[feature] || shared_corpus->reached[feature] ||
            atomic_exchange(&shared_corpus->reached[feature], 1))
            continue;
        g_array_append_val(fresh, feature);
        gain.phases += feature >= FEATURES_PHASES;
        gain.edges += feature < FEATURES_MATCHES;
        gain.module_features += feature >= FEATURES_MODULES && feature < FEATURES_MODEL;
    }
    gain.features = fresh->len;
    const bool favoured = (gain.edges || gain.module_features) && !feedback->cut_short;
    if (fresh->len > 0)
        keep(shared_corpus, &(Entry){author, favoured, fresh->len, (guint)strlen(text)}, fresh,
             text);
    return gain;
}

const Entry *shared_corpus_entry(const SharedCorpus *shared_corpus, guint index)
{
    const gsize place = index < FEATURE_COUNT ? shared_corpus->places[index] : 0;
    return place ? (const Entry *)&shared_corpus->arena[place - 1] : NULL;
}

const char *entry_text(const Entry *entry)
{
    return (const char *)(entry->features + entry->feature_count);
}

guint shared_corpus_take_ticket(SharedCorpus *shared_corpus, Ticket ticket)
{
    return shared_corpus->tickets[ticket]++;
}

void shared_corpus_set_bugs(SharedCorpus *shared_corpus, const GPtrArray *bugs)
{
    for (guint index = shared_corpus->bug_count; index < MIN(bugs->len, BUG_LIMIT); index++) {
        g_strlcpy(shared_corpus->bugs[index], g_ptr_array_index(bugs, index), BUG_SIZE);
        shared_corpus->bug_count++;
    }
}

void shared_corpus_get_bugs(const SharedCorpus *shared_corpus, GPtrArray *bugs)
{
    while (bugs->len < shared_corpus->bug_count)
        g_ptr_array_add(bugs, g_strdup(shared_corpus->bugs[bugs->len]));
}
