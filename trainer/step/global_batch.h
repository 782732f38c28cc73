/* trainer/step/global_batch.h: one step's global batch, which is the same on every rank. */
#pragma once

#include "shards/store/dataset.h"

/* A bag, or at sentence level one example: `count` consecutive examples of a loaded frame. */
typedef struct {
    const rx_frame *frame;
    uint32_t first, count;
} rx_unit;

/* Whether two units are pairs of one sentence. */
static inline bool rx_units_share_sentence(rx_unit a, rx_unit b)
{
    return a.frame == b.frame && a.count == 1 && b.count == 1 &&
           a.first - rx_frame_pair(a.frame, a.first) == b.first - rx_frame_pair(b.frame, b.first);
}

typedef struct {
    const rx_unit *units;
    size_t count; /* at least 1 */
    size_t size;  /* of a full batch; the loss is divided by it, so every unit weighs the same */
} rx_global_batch;
