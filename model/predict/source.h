/* model/predict/source.h: where a stream's sentences come from: a user's file, a split of DATA, or
 * anything else that can be cut into portions.
 *
 * A source is the first member of a struct that holds its state. Every process that shares an input
 * must cut it into the same portions. */
#pragma once

#include "model/predict/batch.h"
#include "shards/corpus/reader.h"

typedef struct rx_source {
    /* Takes the next portion into the arena, on one thread at a time. *portion is NULL at the end.
     * A portion that comes with a failure is sound, and is the last. */
    rx_status (*cut)(struct rx_source *source, const void **portion, rx_arena *arena, rx_error *);
    /* Sets the batch's sentences, in its arena. Any thread may call it, also during `cut`. */
    rx_status (*parse)(const struct rx_source *source, rx_batch *batch, const void *portion,
                       rx_error *);
    bool may_wait;               /* set by `cut` if its next call might have to wait for a writer */
    const rx_dataset_info *data; /* if the sentences' words carry the ids of this DATA */
} rx_source;

typedef struct {
    rx_source source;
    rx_reader *reader;
    size_t most_bytes; /* in a portion */
} rx_file_source;

/* Borrows the reader. The ensemble is the one that will answer. */
rx_file_source rx_file_source_of(rx_reader *reader, const rx_ensemble *ensemble);

typedef struct {
    rx_source source;
    const rx_dataset *data;
    rx_split split;
    size_t frame, part; /* the next portion */
} rx_split_source;

/* The split's kept sentences, in stored order, also those without pairs. */
rx_split_source rx_split_source_of(const rx_dataset *data, rx_split split);

/* The records that DATA has kept aside as unlabelled. */
rx_split_source rx_unlabelled_source_of(const rx_dataset *data);
