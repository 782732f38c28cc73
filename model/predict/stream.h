/* model/predict/stream.h: run an ensemble over a user's file, in bounded memory, keeping its order.
 *
 * The input is cut into batches, and a round is a run of them. Each thread takes the next batch and
 * does all its work, so reading overlaps computing. Processes that read the same file can share
 * it: process p of n computes the batches whose place in a round is p modulo n. */
#pragma once

#include "model/predict/batch.h"
#include "shards/corpus/reader.h"

typedef struct {
    size_t threads, process, processes;
    bool attention;
    bool parse_all; /* give all batches' sentences; otherwise only products and counts of rejects */
    /* If not NULL, sets the product of a batch, in its arena, on the thread that computed it. */
    rx_status (*produce)(const void *context, rx_batch *batch, rx_error *err);
    const void *context;
    void (*tick)(void); /* as in rx_work */
} rx_stream_options;

typedef struct rx_stream rx_stream;

/* Borrows the ensemble. *out is NULL on failure. */
rx_status rx_stream_create(rx_stream **out, const rx_ensemble *ensemble,
                           const rx_stream_options *options, rx_error *err);

/* The next batches, which last until the next call; none at the end of the input. A round ends
 * early rather than wait for a writer. Batches that come with a failure are sound. */
rx_status rx_stream_round(rx_stream *stream, rx_batch **batches, size_t *count, rx_reader *reader,
                          rx_error *err);

/* Accepts NULL. */
void rx_stream_destroy(rx_stream *stream);
