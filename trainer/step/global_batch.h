/* trainer/step/global_batch.h: one step's global batch, which is the same on every rank. */
#pragma once

#include "shards/store/dataset.h"

/* A bag, or at sentence level one example: `count` consecutive examples of a loaded frame. */
typedef struct {
    const rx_frame *frame;
    uint32_t first, count;
} rx_unit;

typedef struct {
    const rx_unit *units;
    size_t count; /* at least 1 */
    size_t size;  /* of a full batch; the loss is divided by it, so every unit weighs the same */
} rx_global_batch;
