/* model/predict/stream.h: run an ensemble over a source, in bounded memory, keeping its order.
 *
 * This is the one path from records to answers. Each thread takes the source's next portion and
 * does all its work: it parses, computes the batch, and writes the batch's product. Reading so
 * overlaps computing, and only the products wait for their turn. Processes that read the same input
 * can share it: process p of n computes the batches whose number is p modulo n
 * (trainer/eval/distributed_predict.h). */
#pragma once

#include "model/predict/source.h"

typedef struct {
    size_t threads;
    size_t cache_bytes; /* for each thread's executors; 0 for the usual */
    bool attention;
    /* Writes a batch's product, on the thread that computed it. If it is NULL the product is the
     * packed batch, which has the sentences' text and tokens only `with_words`. */
    rx_status (*produce)(FILE *out, const void *context, rx_batch *batch, rx_error *err);
    const void *context;
    bool with_words;
    void (*tick)(void); /* as in rx_work */
} rx_stream_options;

/* Where the batches go, in order and on the caller's thread. */
typedef struct {
    /* Gets the batch unpacked or, where the stream has `produce`, just its product. */
    rx_status (*take)(void *context, const rx_batch *batch, rx_error *err);
    void *context;
    /* If not NULL, called whenever the stream is about to read on, which may mean waiting. */
    rx_status (*flush)(void *context, rx_error *err);
    size_t rejected; /* counts the sentences that could not be used */
} rx_sink;

typedef struct rx_stream rx_stream;

/* Borrows the ensemble. `data` is that of the sources to come. *out is NULL on failure. */
rx_status rx_stream_create(rx_stream **out, const rx_ensemble *ensemble,
                           const rx_stream_options *options, const rx_dataset_info *data,
                           rx_error *err);

/* Takes all of a source to the sink, in this process alone. What was read before a fault is still
 * taken. After a success the stream may run again, and finds its caches warm. */
rx_status rx_stream_run(rx_stream *stream, rx_source *source, rx_sink *sink, rx_error *err);

/* Accepts NULL. */
void rx_stream_destroy(rx_stream *stream);

/* Runs a stream of its own over a split of DATA. */
rx_status rx_stream_split(const rx_ensemble *ensemble, const rx_stream_options *options,
                          const rx_dataset *data, rx_split split, rx_sink *sink, rx_error *err);

/* The rest are the steps of rx_stream_run, for processes that share a source. */

typedef struct {
    char *bytes; /* NULL for another process's batch */
    size_t size, rejected;
} rx_product;

/* Computes until enough is waiting, the source ends or it might wait. Gives the products that wait
 * for delivery, in order. A failure comes after those, and is returned again by later calls. */
rx_status rx_stream_fill(rx_stream *stream, const rx_product **products, size_t *count,
                         rx_source *source, size_t process, size_t processes, rx_error *err);

/* Hands any process's product to the sink. */
rx_status rx_stream_deliver(rx_stream *stream, rx_sink *sink, rx_product product, rx_error *err);

/* Ends the first `count` products that wait. */
void rx_stream_release(rx_stream *stream, size_t count);
