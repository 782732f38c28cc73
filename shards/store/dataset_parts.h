/* shards/store/dataset_parts.h: what an open dataset is made of, for dataset.c and frame.c. */
#pragma once

#include "shards/store/codec.h"
#include "shards/store/manifest.h"

struct rx_dataset {
    rx_manifest manifest;
    rx_shard shards[RX_SHARDS];
    rx_codebook codes;
    RX_ARRAY(uint32_t) vector_of; /* by word: 1 + the code whose vector it takes, or 0 */
    bool by_sentence;
    rx_table relations; /* the labels from before that, to which sentences still point */
    const char *negative;
};

rx_status rx_frame_count_sentences(size_t *count, const rx_dataset *data, rx_split split,
                                   size_t index, rx_arena *arena, rx_error *err);
