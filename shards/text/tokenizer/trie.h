/* shards/text/tokenizer/trie.h: strings and their ids, in two flat arrays that a file can hold.
 *
 * Nodes are numbered level by level from the root, which is 0. The children of node n are therefore
 * a run, which ends where the children of node n + 1 begin. */
#pragma once

#include "base/table.h"

enum { RX_NO_PIECE = -1 };

typedef struct {
    uint32_t children; /* the first of them */
    int32_t id;        /* of the string that ends here, or RX_NO_PIECE */
} rx_trie_node;

typedef struct {
    size_t count;
    const rx_trie_node *nodes; /* count + 1, of which the last only ends a run */
    const uint8_t *labels;     /* the byte that leads to each node */
} rx_trie;

/* Reorders the keys. Of equal keys the highest id stays. The arena must be guarded. */
rx_trie rx_trie_build(rx_word *keys, size_t count, rx_arena *arena);

/* Whether every walk stays inside the arrays, and finds only ids below `ids`. */
bool rx_trie_is_sound(const rx_trie *trie, size_t ids);

/* The child that `byte` leads to, or 0. */
static inline uint32_t rx_trie_step(const rx_trie *trie, uint32_t node, uint8_t byte)
{
    uint32_t begin = trie->nodes[node].children, end = trie->nodes[node + 1].children;
    const uint8_t *label = memchr(trie->labels + begin, byte, end - begin);
    return label ? (uint32_t)(label - trie->labels) : 0;
}

/* The size of the longest start of `text` that leads from `node` to an id, or 0. */
size_t rx_trie_longest(const rx_trie *trie, int32_t *id, uint32_t node, const uint8_t *text,
                       size_t size);
