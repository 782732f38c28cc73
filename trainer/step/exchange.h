/* trainer/step/exchange.h: divide a step's gradient among the ranks, and share out their updates.
 *
 * Each rank owns a shard of the trained weights: a slice of every bucket of the dense part, and
 * every n-th row of the word table. A step goes:
 *
 *   1. rx_exchange_begin, and the backward pass. Between hosts, word rows and then buckets leave
 * for their owners on a background thread as soon as they are final.
 *   2. rx_exchange_reduce. The rank now has the whole batch's gradient of its shard.
 *   3. rx_exchange_summarise, where the ranks learn the norm, the loss and each other's failures.
 *   4. The optimiser replaces the shard's gradient with the change of its weights.
 *   5. rx_exchange_apply. Every rank adds the same changes, so the replicas stay identical.
 *
 * All but the first are collective, also on a rank that has failed. A single rank's shard is its
 * gradient itself, and its optimiser changes the weights at once. */
#pragma once

#include "comm/reducer.h"
#include "model/runtime/executor.h"
#include "model/runtime/parameters.h"

#include <semaphore.h>

/* The trained weights that this rank owns, and their gradient in the step in hand. */
typedef struct {
    rx_partition dense, table; /* of the dense part, and of the sparse table by rows */
    rx_mat table_weights;      /* all rows; no columns if no table is trained */
    rx_mat gradient;           /* of the dense slices, as one row */
    const rx_sparse *rows;     /* the gradient of the table's rows, by their ids in all of it */
} rx_shard;

/* One rank's part of a step, or that of all ranks. */
typedef struct {
    double squares, loss; /* of the shard's gradient, and of the rank's examples; summed */
    double compute;       /* CPU seconds; the most of any rank */
    size_t rows;          /* of the table, touched and owned; summed */
    unsigned votes;       /* joined */
    unsigned failed;
} rx_step_summary;

typedef struct {
    rx_reducer *reducer;
    const rx_params *params;
    rx_shard shard;

    rx_pass pass;
    rx_sparse rows;          /* summed over the ranks */
    rx_mat summed, bucket;   /* the shard's gradient, and one bucket's changes */
    rx_step_summary *ranks;  /* by place */
    size_t *counts;          /* by place */
    bool overlaps, underway; /* the background job may be used, and has been started */

    /* The step in hand. */
    const rx_gradient *gradient; /* NULL on a rank that has failed */
    size_t unready;              /* the buckets before this one are not final yet */
    sem_t ready;                 /* counts the final buckets that have not left */
    rx_status status;            /* of summing the rows */
    rx_error error;
} rx_exchange;

/* Into how many buckets a dense part of this size is cut. */
size_t rx_exchange_buckets(size_t floats, size_t ranks);

/* Not collective. Borrows both. Free it after a failure too. */
rx_status rx_exchange_init(rx_exchange *x, rx_reducer *reducer, const rx_params *params,
                           rx_error *err);

/* `gradient` is where the executor will describe this rank's. */
void rx_exchange_begin(rx_exchange *x, const rx_gradient *gradient);

/* For rx_executor_on_final, with the exchange as its context. */
void rx_exchange_final(void *exchange, size_t first);

/* Completes x->shard. Returns this rank's status, of which `status` is the backward pass's part. */
rx_status rx_exchange_reduce(rx_exchange *x, rx_status status, rx_error *err);

/* Replaces this rank's summary with that of all. Fails on all if `status` is a failure on any. */
rx_status rx_exchange_summarise(rx_exchange *x, rx_step_summary *summary, rx_status status,
                                rx_error *err);

void rx_exchange_apply(rx_exchange *x);

/* Accepts a zeroed rx_exchange. */
void rx_exchange_free(rx_exchange *x);
