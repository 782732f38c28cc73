/* shards/store/directed_label.h: a label's id and its direction as one number.
 *
 * Shards, frames and scorers all hold labels in this form. Numbers sort by id, forward first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `reversed`: the relation runs from the pair's tail to its head. */
static inline uint32_t rx_directed(uint32_t id, bool reversed)
{
    return 2 * id + reversed;
}

static inline uint32_t rx_directed_id(uint32_t directed)
{
    return directed / 2;
}

static inline bool rx_directed_reversed(uint32_t directed)
{
    return directed % 2;
}
