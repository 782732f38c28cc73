/* trainer/optimiser.h: clip a summed gradient and apply it, identically on every rank. */
#pragma once

#include "base/options.h"

typedef enum { RX_SGD, RX_ADAM } rx_optimiser_kind;

#define RX_OPTIMISER_OPTIONS(X) \
    X(choice, optimiser, "sgd", "sgd|adam", "The update rule") \
    X(real, learning_rate, "1", "0..1e30", "SGD's first rate, or Adam's highest") \
    X(real, clip, "5", "0..1e30", "Largest gradient norm; 0 for no limit")

typedef struct {
    RX_OPTIMISER_OPTIONS(RX_OPTION_FIELD)
} rx_optimiser_options;

extern const rx_option rx_optimiser_option_table[];
