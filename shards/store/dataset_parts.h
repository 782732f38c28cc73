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
    const char *negative;

    /* Only in a view of some of train's sentences, which borrows all else from another dataset. */
    const size_t *first_sentence; /* by frame of train: the stored sentences before it */
    bool *selected;               /* by stored sentence */
};

/* Counts a split's frames and examples anew, after a change to which of them are served. */
rx_status rx_dataset_recount(rx_dataset *data, rx_split split, rx_error *err);

/* Calls visit for each stored sentence of a frame of train, as RX_IN_BAGS gives it, with its
 * origin.
 */
rx_status rx_frame_each_copy(const rx_dataset *data, size_t index,
                             rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                             void *context, rx_error *err);
