/* trainer/kg/transe.h: train TransE (Bordes et al. 2013) on a graph's facts, and score it.
 *
 * The number of threads changes the speed and nothing else. */
#pragma once

#include "base/options.h"
#include "model/kg/graph.h"
#include "model/options.h"

#define RX_TRANSE_OPTIONS(X) \
    X(count, size, "200", "1..4096", "Values in a vector") \
    X(real, margin, "5", "0..1e6", "How much nearer a true triple should be than a corrupted one") \
    X(count, negatives, "25", "1..4096", "Corrupted triples for each true one") \
    X(count, epochs, "100", "1..1000000", "Passes over the training facts") \
    X(count, batch_size, "2048", "1..1000000", "True triples in a step") \
    X(real, learning_rate, "0.01", "0..1e3", "Adam's first rate, which falls linearly to zero") \
    X(count, seed, "1", "0..9e15", "Decides the initial vectors, the order and the corruptions")

typedef struct {
    RX_TRANSE_OPTIONS(RX_OPTION_FIELD)
} rx_transe_options;

extern const rx_option rx_transe_option_table[];

/* Gives vectors to a graph that has its facts, of which some are for training. */
rx_status rx_transe_train(rx_graph *graph, const rx_transe_options *options,
                          const rx_kernels *kernels, size_t threads, rx_error *err);

/* Ranks each true head and tail of a split among all entities, leaving out those that make another
 * known fact. Equals share their mean rank. The caller owns *out, which is NULL for no facts. */
rx_status rx_transe_score(json_object **out, const rx_graph *graph, rx_split split,
                          const rx_kernels *kernels, size_t threads, rx_error *err);
