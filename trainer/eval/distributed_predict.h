/* trainer/eval/distributed_predict.h: share a user's file among the ranks, and bring the results
 * back in order. */
#pragma once

#include "comm/group.h"
#include "model/predict/stream.h"

typedef struct {
    const char *path; /* NULL for standard input */
    rx_reader_options reading;
    rx_stream_options stream; /* `parse_all` counts on the first rank only */
    /* Called on the first rank for each batch in turn, and then with NULL after each round. */
    rx_status (*take)(void *context, const rx_batch *batch, rx_error *err);
    void *context;

    /* Results, on the first rank. */
    size_t rejected;
} rx_distributed_predict;

/* The input's name in messages. */
const char *rx_distributed_predict_name(const rx_distributed_predict *relay);

/* Collective. Every rank reads a regular file for itself; a pipe is the first rank's alone. What
 * was read before a fault is still taken. */
rx_status rx_distributed_predict_run(rx_distributed_predict *relay, const rx_ensemble *ensemble,
                                     rx_group *group, rx_error *err);
