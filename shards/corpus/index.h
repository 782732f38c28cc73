/* shards/corpus/index.h: numbers filed under strings, for the ids and spans of one record.
 *
 * Unlike an rx_table, an index lies wholly in a guarded arena (base/guard.h), and is never freed.
 */
#pragma once

#include "base/table.h"

typedef struct {
    rx_word *slots; /* each key's `id` is its number */
    size_t mask;
} rx_index;

/* An empty index with room for `most` keys. */
rx_index rx_index_make(size_t most, rx_arena *arena);

/* The key's number, or RX_NO_ID. A key that is "none" has no number. */
uint32_t rx_index_find(const rx_index *index, rx_word key);

/* Files the number under the key, which is borrowed, unless the key has one. Returns the key's. */
uint32_t rx_index_add(rx_index *index, rx_word key, size_t number);

/* A key made of two numbers. */
rx_word rx_index_key(int64_t first, int64_t second, rx_arena *arena);
