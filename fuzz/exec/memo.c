/* An open-addressed set in shared memory. */
#include "fuzz/exec/memo.h"

#include "fuzz/exec/shared.h"

#include <stdatomic.h>

/* Keys are odd, so neither an empty slot nor one that was taken back holds one. */
enum { SLOTS = 1 << 18, PROBES = 32, REMOVED = 2 };

struct Memo {
    _Atomic guint64 keys[SLOTS];
};

Memo *memo_new(void)
{
    return shared_new(sizeof(Memo));
}

void memo_free(Memo *memo)
{
    shared_free(memo, sizeof(Memo));
}

void memo_add(Memo *memo, guint64 key)
{
    key |= 1;
    for (guint64 probe = 0; probe < PROBES; probe++) {
        guint64 present = 0;
        if (atomic_compare_exchange_strong(&memo->keys[((key >> 1) + probe) % SLOTS], &present,
                                           key) ||
            present == key)
            return;
    }
}

bool memo_has(const Memo *memo, guint64 key)
{
    key |= 1;
    for (guint64 probe = 0; probe < PROBES; probe++) {
        const guint64 present = memo->keys[((key >> 1) + probe) % SLOTS];
        if (present == key || present == 0)
            return present == key;
    }
    return false;
}

void memo_remove(Memo *memo, guint64 key)
{
    key |= 1;
    for (guint64 probe = 0; probe < PROBES; probe++) {
        guint64 present = key;
        if (atomic_compare_exchange_strong(&memo->keys[((key >> 1) + probe) % SLOTS], &present,
                                           REMOVED) ||
            present == 0)
            return;
    }
}
