/* model/runtime/tree.h: where tokens stand in a dependency tree, seen from two entities. */
#pragma once

#include "base/arena.h"
#include "shards/corpus/sentence.h"

enum { RX_MOST_HOPS = 10 }; /* which also means unreachable */

/* Writes each token's hops to the nearest token of each span, and the shortest path from the first
 * span to the second, whose length it returns: 0 if there is none. Ties go to the lowest index.
 * The arena holds temporaries, and must have an escape. */
size_t rx_tree_features(int32_t *const hops[2], int32_t *path, const uint32_t *heads, size_t count,
                        const rx_span spans[2], rx_arena *arena);
