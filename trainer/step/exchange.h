/* trainer/step/exchange.h: sum a gradient over the ranks, to the same bits on each.
 *
 * The dense part goes in one allreduce with the loss and the votes. Of the word table, each rank
 * sends the rows that it touched, and all add them up in the order of the ranks. Rows can leave in
 * several stages, all but the last of which travel while the rank computes.
 *
 * A step's calls are collective, except that a rank which fails goes straight to the meeting. */
#pragma once

#include "comm/group.h"
#include "model/runtime/executor.h"

/* Keeps its memory from step to step. */
typedef struct {
    rx_group *group;
    rx_pass pass;
    RX_ARRAY(size_t) counts;
    RX_ARRAY(int32_t) ids; /* of `rows` */
    rx_mat rows;           /* one stage's, from each rank in turn */
    rx_sparse sent, total; /* this rank's of the stage, and the sum of the step's so far */
    rx_gradient *gradient;
    unsigned votes;
    rx_status status; /* of this rank */
    bool failed;      /* and all ranks know it */
    rx_error error;
} rx_exchange;

/* `words` is the model's word table. Free it after a failure too. */
rx_status rx_exchange_init(rx_exchange *x, rx_group *group, const rx_kernels *k, rx_mat words,
                           rx_error *err);

/* Starts a step. Not collective. */
void rx_exchange_begin(rx_exchange *x);

/* Takes the gradient's rows and sets them on their way. The group is in use until the next call.
 * Fails if another rank has failed in the stage before. */
rx_status rx_exchange_send_early(rx_exchange *x, rx_gradient *g, rx_error *err);

/* Takes the rows of the last stage, and waits for all ranks. Fails on all if `status` is a failure
 * on any; the gradient is then not read. */
rx_status rx_exchange_meet(rx_exchange *x, rx_gradient *g, rx_status status, rx_error *err);

/* After a meeting, these two sum the gradient of all stages and its loss, and join the votes. In
 * between, the caller completes the gradient's late values, with `status` as the outcome. */
void rx_exchange_start_sum(rx_exchange *x, rx_gradient *g, unsigned votes);
rx_status rx_exchange_end_sum(rx_exchange *x, unsigned *votes, rx_status status, rx_error *err);

void rx_exchange_free(rx_exchange *x);
