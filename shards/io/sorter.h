/* shards/io/sorter.h: sort more items than fit in memory.
 *
 * Add all items, then take them in order. Sorted runs spill to one nameless file, and are merged
 * in a single pass. Use from one thread at a time. */
#pragma once

#include "base/file.h"

#include <stdint.h>

/* Compared word by word. Keys must be distinct for the order to be fixed. */
typedef struct {
    uint64_t words[3];
} rx_sort_key;

enum { RX_ITEM_PARTS = 4 };

typedef struct {
    rx_sort_key key;
    rx_bytes parts[RX_ITEM_PARTS];
} rx_sort_item;

typedef struct rx_sorter rx_sorter;

enum { RX_SORT_MEMORY = 32 << 20 };

/* Holds about `memory` bytes, and spills into `folder`, or if that is NULL into $TMPDIR. *out is
 * NULL on failure. */
rx_status rx_sorter_create(rx_sorter **out, const char *folder, size_t memory, rx_error *err);

/* Copies the item. */
rx_status rx_sorter_add(rx_sorter *sorter, const rx_sort_item *item, rx_error *err);

/* The next item, which lives until the next call; NULL after the last. */
rx_status rx_sorter_next(rx_sorter *sorter, const rx_sort_item **item, rx_error *err);

/* Accepts NULL. */
void rx_sorter_destroy(rx_sorter *sorter);
