/* trainer/step/cost.h: what a training step costs one rank, and what it would on more hosts.
 *
 * Times are those that the rank's main thread spends on a processor, so they hold even where many
 * ranks share a core. On a GPU they are by the wall clock. */
#pragma once

#include "base/options.h"

/* Means over the steps of a run's last launch, on its first rank. Times are in seconds. */
#define RX_STEP_COST_FIELDS(X) \
    X(real, ranks, "1", "1..1e9", "Of the run") \
    X(real, sampling, "0", "0..1e9", "Choosing the batch, which every rank does") \
    X(real, compute, "0", "0..1e9", \
      "Reading this rank's share, and the forward and backward passes") \
    X(real, slowest, "0", "0..1e9", "The same, on the rank that took longest") \
    X(real, exchange, "0", "0..1e9", "Rounding, summing and applying what travels, outside MPI") \
    X(real, update, "0", "0..1e9", "The norm and the optimiser") \
    X(real, packing, "0", "0..1e9", "Laying out the new weights for the products, on every rank") \
    X(real, bytes_sent, "0", "0..1e15", "To other ranks") \
    X(real, calls, "0", "0..1e15", "Of MPI's collective operations") \
    X(real, units, "1", "0..1e15", "Sentences or bags in the batch") \
    X(real, dense_floats, "0", "0..1e15", "Trained weights outside the word table") \
    X(real, deferred_share, "0", "0..1", "Of these, in matrices whose gradients come last") \
    X(real, row_floats, "0", "0..1e15", "In the table's rows that the batch touched") \
    X(real, optimiser_bytes, "0", "0..1e15", "Of Adam's moments on this rank")

typedef struct {
    RX_STEP_COST_FIELDS(RX_OPTION_FIELD)
} rx_step_cost;

/* Adds each of `step`'s fields to a running mean, of which it is the n-th term. */
void rx_step_cost_average(rx_step_cost *mean, const rx_step_cost *step, size_t n);

/* The caller owns the result. */
json_object *rx_step_cost_json(const rx_step_cost *cost);
rx_status rx_step_cost_parse(rx_step_cost *cost, json_object *json, rx_error *err);

typedef struct {
    double bandwidth; /* bytes a second, each way */
    double latency;   /* seconds for one small message */
} rx_link;

/* What the same run would cost with so many sentences or bags in a batch. */
rx_step_cost rx_step_cost_at_batch(rx_step_cost cost, size_t units);

/* The seconds that a step would take on so many hosts, each like one rank of the run. */
double rx_step_cost_project(const rx_step_cost *cost, size_t hosts, rx_link link);
