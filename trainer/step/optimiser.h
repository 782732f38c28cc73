/* trainer/step/optimiser.h: clip a summed gradient and apply it, identically on every rank. */
#pragma once

#include "model/runtime/executor.h"

typedef enum { RX_SGD, RX_ADAM } rx_optimiser_kind;

#define RX_OPTIMISER_OPTIONS(X) \
    X(choice, optimiser, "sgd", "sgd|adam", "The update rule") \
    X(real, learning_rate, "1", "0..1e30", "SGD's first rate, or Adam's highest") \
    X(real, clip, "5", "0..1e30", "Largest gradient norm; 0 for no limit")

typedef struct {
    RX_OPTIMISER_OPTIONS(RX_OPTION_FIELD)
} rx_optimiser_options;

extern const rx_option rx_optimiser_option_table[];

typedef struct {
    rx_model *model;
    rx_optimiser_options options;
    size_t threads;
    rx_mat
        state; /* one row: Adam's first moments, then its second, each laid out like the weights */
    rx_mat sums; /* of squares, by block */
    float *host_sums;
} rx_optimiser;

/* Free it after a failure too. */
rx_status rx_optimiser_init(rx_optimiser *o, rx_model *model, const rx_optimiser_options *options,
                            size_t threads, rx_error *err);

double rx_optimiser_norm(rx_optimiser *o, const rx_gradient *g);

/* `ids` are the gradient's word ids, staged. `step` counts from 1. Refreshes the model. */
void rx_optimiser_apply(rx_optimiser *o, const rx_gradient *g, const int32_t *ids, double norm,
                        double rate, uint64_t step);

void rx_optimiser_free(rx_optimiser *o);
