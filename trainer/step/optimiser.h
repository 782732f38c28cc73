/* trainer/step/optimiser.h: SGD and AdamW, on the shard of the weights that one rank owns.
 *
 * Adam's moments are kept for that shard alone, and frozen tensors have none. A row of the word
 * table is updated, and decays, only in the steps that touch it. */
#pragma once

#include "trainer/step/exchange.h"

typedef enum { RX_SGD, RX_ADAM } rx_optimiser_kind;

#define RX_OPTIMISER_OPTIONS(X) \
    X(choice, optimiser, "sgd", "sgd|adam", "The update rule") \
    X(real, learning_rate, "1", "0..1e30", "SGD's first rate, or Adam's highest") \
    X(real, weight_decay, "0", "0..1", "Each step takes this times the rate off every matrix") \
    X(real, clip, "5", "0..1e30", "Largest gradient norm; 0 for no limit")

typedef struct {
    RX_OPTIMISER_OPTIONS(RX_OPTION_FIELD)
} rx_optimiser_options;

extern const rx_option rx_optimiser_option_table[];

enum { RX_MOMENTS = 2 };

/* Weights that lie together and are updated alike. */
typedef struct {
    size_t weight, owned, count; /* where they start among all weights, and in the shard */
    float rate;                  /* a factor of the learning rate */
    bool decays;
} rx_segment;

typedef struct {
    const rx_params *params;
    const rx_shard *shard;
    rx_optimiser_options options;
    size_t threads;
    RX_ARRAY(rx_segment) segments; /* of the dense slices */
    rx_segment table;              /* only its rate and decay count */
    rx_mat moments;                /* a row for each: the dense slices, then the table's rows */
    rx_mat sums;                   /* of squares, by block */
    float *host_sums;
    RX_ARRAY(int32_t) rows; /* the gradient's, numbered within the shard */
} rx_optimiser;

/* Borrows params and shard. Free it after a failure too. */
rx_status rx_optimiser_init(rx_optimiser *o, const rx_params *params, const rx_shard *shard,
                            const rx_optimiser_options *options, size_t threads, rx_error *err);

/* The sum of the squares of the shard's gradient. */
double rx_optimiser_squares(rx_optimiser *o);

/* Changes the weights if the shard is all of them, and otherwise replaces its gradient with their
 * change. `norm` is the whole gradient's, and `step` counts from 1. */
void rx_optimiser_apply(rx_optimiser *o, double norm, double rate, uint64_t step);

/* The floats that a moment needs on the host, laid out like the weights. 0 for SGD. */
size_t rx_optimiser_moment_room(const rx_optimiser *o);

/* Collective. Move the moments to and from the first rank's host. The others pass NULLs. */
void rx_optimiser_collect(const rx_optimiser *o, rx_reducer *reducer,
                          float *const moments[RX_MOMENTS]);
void rx_optimiser_scatter(rx_optimiser *o, rx_reducer *reducer, float *const moments[RX_MOMENTS]);

/* Accepts a zeroed rx_optimiser. */
void rx_optimiser_free(rx_optimiser *o);
