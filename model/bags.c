#include "model/bags.h"

#include <stdlib.h>

rx_status rx_bags_add(rx_bags *bags, size_t *bag, const rx_sentence *sentence, size_t pair,
                      const float *marks, rx_error *err)
{
    size_t width = bags->panel->width, before = rx_bags_count(bags);
    rx_arena_reset(&bags->scratch);
    rx_word key = rx_bag_key(sentence, pair, &bags->scratch);
    if (!key.text) return RX_NO_MEMORY(err, "bags");
    RX_TRY(RX_RESERVE(bags->marks, (before + 1) * width, err));
    uint32_t id;
    RX_TRY(rx_table_add(&bags->keys, &id, key.text, key.size, err));
    float *most = bags->marks.at + (*bag = id) * width;
    for (size_t i = 0; i < width; i++) {
        if (id == before) most[i] = -1;
        if (marks && marks[i] > most[i]) most[i] = marks[i];
    }
    return RX_OK;
}

void rx_bags_free(rx_bags *bags)
{
    rx_table_free(&bags->keys);
    free(bags->marks.at);
    rx_arena_free(&bags->scratch);
    *bags = (rx_bags){.panel = bags->panel};
}
