/* model/predict/batch.h: take a few hundred sentences through a tagger, a relation model, or both.
 */
#pragma once

#include "model/predict/ensemble.h"

typedef struct {
    rx_sentence *sentences;   /* one that a member cannot read has its `error` set */
    const rx_sentence *given; /* the same before a tagger replaced their mentions */
    size_t n_sentences, rejected;
    /* For each pair of each good sentence in turn. */
    size_t n_examples;
    float *scores, **attention;

    rx_bytes product; /* what its owner made of it, or else the scores */
    rx_arena arena;
} rx_batch;

/* For one thread at a time. `relations` has no ensemble if the model is itself a tagger, and
 * `taggers` has none if the mentions are given. */
typedef struct {
    rx_ensemble_executors taggers, relations;
    void (*tick)(void); /* as in rx_work */
    bool attention;
} rx_worker;

/* Keeps `tick` and `attention`. Free it after a failure too. */
rx_status rx_worker_init(rx_worker *worker, const rx_ensemble *ensemble, size_t threads,
                         size_t cache_bytes, rx_error *err);
void rx_worker_free(rx_worker *worker);

/* Given the sentences, rejects those that the relation model cannot read, and counts. */
rx_status rx_batch_check(rx_batch *batch, const rx_ensemble *ensemble, rx_error *err);

/* Given the sentences, tags, checks and scores them. */
rx_status rx_batch_compute(rx_batch *batch, rx_worker *worker, rx_error *err);

/* The same for a frame of DATA that is read by sentence. It resets the batch first, and fails if a
 * sentence cannot be used. */
rx_status rx_batch_compute_frame(rx_batch *batch, rx_worker *worker, const rx_dataset *data,
                                 rx_split split, size_t index, rx_error *err);

/* Empties the batch, and keeps its memory. */
void rx_batch_reset(rx_batch *batch);

/* Makes the batch's product whatever `print` writes. */
rx_status rx_batch_print(rx_batch *batch,
                         rx_status (*print)(FILE *, const void *, rx_batch *, rx_error *),
                         const void *context, rx_error *err);
