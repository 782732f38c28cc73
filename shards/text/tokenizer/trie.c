#include "shards/text/tokenizer/trie.h"

#include "shards/text/text.h"

#include <stdlib.h>

static int by_text_then_id(const void *left, const void *right)
{
    const rx_word *a = left, *b = right;
    int order = rx_word_compare(*a, *b);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

rx_trie rx_trie_build(rx_word *keys, size_t count, rx_arena *arena)
{
    qsort(keys, count, sizeof *keys, by_text_then_id);
    size_t most = 1;
    for (size_t i = 0; i < count; i++) most += keys[i].size;

    /* A node stands for the keys that share their first `depth` bytes. */
    typedef struct {
        uint32_t begin, end, depth;
    } key_range;
    key_range *ranges = RX_TAKE(arena, key_range, most);
    rx_trie_node *nodes = RX_TAKE(arena, rx_trie_node, most + 1);
    uint8_t *labels = RX_TAKE(arena, uint8_t, most);
    ranges[0] = (key_range){0, (uint32_t)count, 0};
    labels[0] = 0;

    uint32_t made = 1;
    for (uint32_t n = 0; n < made; n++) {
        uint32_t i = ranges[n].begin, end = ranges[n].end, depth = ranges[n].depth;
        nodes[n] = (rx_trie_node){made, RX_NO_PIECE};
        for (; i < end && keys[i].size == depth; i++) nodes[n].id = (int32_t)keys[i].id;
        while (i < end) {
            uint32_t begin = i;
            while (i < end && keys[i].text[depth] == keys[begin].text[depth]) i++;
            labels[made] = (uint8_t)keys[begin].text[depth];
            ranges[made++] = (key_range){begin, i, depth + 1};
        }
    }
    nodes[made] = (rx_trie_node){made, RX_NO_PIECE};
    return (rx_trie){made, nodes, labels};
}

bool rx_trie_is_sound(const rx_trie *trie, size_t ids)
{
    bool sound = trie->count && trie->nodes[trie->count].children == trie->count;
    for (size_t n = 0; n < trie->count; n++)
        sound &= (trie->nodes[n].children <= trie->nodes[n + 1].children) &
                 ((uint32_t)trie->nodes[n].id + 1 <= ids);
    return sound;
}

size_t rx_trie_longest(const rx_trie *trie, int32_t *id, uint32_t node, const uint8_t *text,
                       size_t size)
{
    size_t longest = 0;
    for (size_t i = 0; i < size && (node = rx_trie_step(trie, node, text[i])); i++)
        if (trie->nodes[node].id != RX_NO_PIECE) {
            *id = trie->nodes[node].id;
            longest = i + 1;
        }
    return longest;
}
