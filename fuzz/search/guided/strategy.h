/* Chooses the next sequence. There are several ways to make one, and each gets time in proportion
 * to how much it has lately found in a second. */
#pragma once

#include "fuzz/search/guided/work_queue.h"

/* libFuzzer's own mutation of bytes, which knows its dictionaries. Returns the new length. */
typedef size_t (*ByteMutator)(uint8_t *data, size_t length, size_t room);

typedef struct Strategy Strategy;

/* It adds words to the target's surface, and lasts until libFuzzer ends the process. */
Strategy *strategy_new(const Target *target, SharedCorpus *shared_corpus, guint64 seed,
                       ByteMutator bytes);

/* `picked` and `partner` are libFuzzer's choices from its corpus. The caller frees the result. */
Sequence *strategy_propose(Strategy *strategy, const Sequence *picked, const Sequence *partner);
/* Call after every run. */
void strategy_learn(Strategy *strategy, const Sequence *sequence, const Feedback *feedback,
                    Gain gain, double seconds);
/* Offers a sequence that has reached new code, to build on. */
void strategy_favour(Strategy *strategy, const char *text, gsize length);
