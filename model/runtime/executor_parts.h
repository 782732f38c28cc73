/* model/runtime/executor_parts.h: the inside of an executor, for executor.c and gradient.c. */
#pragma once

#include "model/runtime/executor.h"

typedef struct {
    rx_pass pass;
    rx_arena sentences, results;
    uint64_t revision; /* of the weights behind the pass's projections */
    RX_ARRAY(uint32_t) share;
    size_t done, load, microbatches; /* examples of the share; what is left of it */
    double reading;
    float loss;
    rx_status status;
    rx_error error;
} rx_executor_thread;

struct rx_executor {
    const rx_model *model;
    rx_id_cache book;
    size_t threads, active; /* the first so many have a share of the work in hand */
    rx_executor_thread *workers;
    RX_ARRAY(uint32_t) order, costs;
    RX_ARRAY(rx_operands) products; /* of all threads, layer by layer */
    void (*final)(void *context, size_t first);
    void *final_context;
};

/* One microbatch of work, and where its results go. */
typedef struct {
    const rx_executor *executor;
    const rx_work *work;
    rx_executor_thread *worker;
    const uint32_t *indices;
    size_t count;
    rx_mat scores;
    float *const *attention;
    rx_found *found;
    rx_status (*body)(rx_pass *, void *, rx_error *);
    float scale;
    bool first_round;
} rx_executor_job;

/* Gives each thread its examples, longest first. Those of one sentence stay together. */
rx_status rx_executor_deal(rx_executor *e, const rx_work *work, rx_error *err);

/* Cuts a worker's share into microbatches of about the same cost, and runs them until it has no
 * more room for deferred products. */
void rx_executor_run_share(rx_executor_job j);

/* Builds the microbatch of the job's examples. */
rx_status rx_executor_fetch(rx_microbatch *microbatch, const rx_executor_job *j, rx_error *err);

/* The first failure of an active thread. */
rx_status rx_executor_outcome(const rx_executor *e, rx_error *err);
