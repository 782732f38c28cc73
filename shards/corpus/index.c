#include "shards/corpus/index.h"

#include <xxhash.h>

rx_index rx_index_make(size_t most, rx_arena *arena)
{
    size_t size = 2;
    while (size < 2 * most) size *= 2;
    return (rx_index){memset(RX_TAKE(arena, rx_word, size), 0, size * sizeof(rx_word)), size - 1};
}

static rx_word *slot_of(const rx_index *index, rx_word key)
{
    for (size_t at = XXH3_64bits(key.text, key.size);; at++) {
        rx_word *slot = &index->slots[at & index->mask];
        if (!slot->text || rx_word_equal(*slot, key)) return slot;
    }
}

uint32_t rx_index_find(const rx_index *index, rx_word key)
{
    const rx_word *slot = key.text ? slot_of(index, key) : NULL;
    return slot && slot->text ? slot->id : RX_NO_ID;
}

uint32_t rx_index_add(rx_index *index, rx_word key, size_t number)
{
    if (!key.text) return RX_NO_ID;
    rx_word *slot = slot_of(index, key);
    if (!slot->text) *slot = (rx_word){key.text, key.size, (uint32_t)number};
    return slot->id;
}

rx_word rx_index_key(int64_t first, int64_t second, rx_arena *arena)
{
    int64_t *numbers = RX_TAKE(arena, int64_t, 2);
    numbers[0] = first;
    numbers[1] = second;
    return (rx_word){(const char *)numbers, 2 * sizeof *numbers, RX_NO_ID};
}
