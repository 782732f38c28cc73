/* trainer/exchange.h: sum a gradient over the ranks, to the same bits on each.
 *
 * The dense part goes in one allreduce with the loss and the votes. Of the word table, each rank
 * sends the rows that it touched, and all add them up in the order of the ranks. */
#pragma once

#include "comm/group.h"
#include "model/engine.h"

/* Keeps its memory from step to step. */
typedef struct {
    rx_group *group;
    rx_pass pass;
    RX_ARRAY(size_t) counts;
    RX_ARRAY(int32_t) ids;
    rx_mat rows;
} rx_exchange;

/* Not collective. */
rx_status rx_exchange_init(rx_exchange *x, rx_group *group, const rx_kernels *k, size_t width,
                           rx_error *err);

/* Collective. Waits for all ranks, and fails on all if `status` is a failure on any; the gradient
 * is then not read. */
rx_status rx_exchange_meet(rx_exchange *x, const rx_gradient *g, rx_status status, rx_error *err);

/* Collective, after a meeting. Sums the gradient and its loss, and joins the votes. */
rx_status rx_exchange_sum(rx_exchange *x, rx_gradient *g, unsigned *votes, rx_error *err);

void rx_exchange_free(rx_exchange *x);
