/* A set of hashes that all jobs share, so that none repeats work that another has done. */
#pragma once

#include "model/hash.h"

#include <glib.h>
#include <stdbool.h>

typedef struct Memo Memo;

/* Processes that are forked after this see the same set. */
Memo *memo_new(void);
void memo_free(Memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memo, memo_free)

/* A full memo forgets what it is told, which only costs time. */
void memo_add(Memo *memo, guint64 key);
bool memo_has(const Memo *memo, guint64 key);
void memo_remove(Memo *memo, guint64 key);
