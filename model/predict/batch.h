/* model/predict/batch.h: take a few hundred sentences through a tagger, a relation model, or both.
 */
#pragma once

#include "model/predict/ensemble.h"

typedef struct {
    rx_sentence *sentences; /* one that a member cannot read has its `error` set */
    rx_sentence *given;     /* the same before a tagger replaced their mentions */
    size_t n_sentences, rejected;
    /* For each pair of each good sentence in turn: a row of the ensemble's raw scores, which
     * rx_decide turns into an answer, and on request each token's weight. A tagger has neither. */
    size_t n_examples;
    float *scores, **attention;

    rx_bytes product; /* what a stream's `produce` wrote about it */
    rx_arena arena;
} rx_batch;

/* For one thread at a time. `taggers` has no ensemble if the mentions are given, and `relations`
 * has none if the model finds them itself. The caller sets `tick` and `attention`. */
typedef struct {
    void (*tick)(void); /* as in rx_work */
    bool attention;
    rx_ensemble_executors taggers, relations;
} rx_worker;

/* The usual cache for each of so many workers. */
static inline size_t rx_worker_cache_bytes(size_t workers)
{
    return rx_min(160 << 20, (1 << 30) / workers);
}

/* The arguments are those of rx_executor_create. Free it after a failure too. */
rx_status rx_worker_init(rx_worker *worker, const rx_ensemble *ensemble,
                         const rx_dataset_info *data, size_t threads, size_t cache_bytes,
                         rx_error *err);
void rx_worker_free(rx_worker *worker);

/* Given the sentences, tags, checks and scores them. */
rx_status rx_batch_compute(rx_batch *batch, rx_worker *worker, rx_error *err);

/* Empties the batch, and keeps its memory. */
void rx_batch_reset(rx_batch *batch);

/* Writes a computed batch for another thread or rank: its scores, its attention weights and its
 * sentences' outlines (model/predict/outline.h). `width` is the ensemble's. */
void rx_batch_pack(FILE *out, const rx_batch *batch, size_t width, bool with_words);

/* Fills a batch that has been reset from such bytes, which become its product. */
rx_status rx_batch_unpack(rx_batch *batch, rx_bytes packed, rx_error *err);
