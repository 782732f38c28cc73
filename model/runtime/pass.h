/* model/runtime/pass.h: what one thread needs to run layers forward and backward.
 *
 * A pass owns all the memory that layers use. When that runs out, its arenas jump back to
 * rx_pass_run, so layers have no failures to handle. */
#pragma once

#include "model/runtime/sparse.h"

enum { RX_MOST_INPUTS = 2 };

/* Ragged rows, each sequence with the key of its random numbers. */
typedef struct {
    rx_ragged host, staged;
    const uint64_t *keys; /* staged */
} rx_sequences;

/* Table rows that are projected already; see layers/input.h. */
typedef struct {
    rx_sparse rows;
    size_t kept;   /* the first so many last from pass to pass; set it to 0 when weights change */
    uint8_t *seen; /* by id: how often it has occurred, up to the count that makes it frequent */
} rx_projections;

/* The weight gradients of deferred layers, which wait for the executor to multiply them out. */
typedef struct {
    RX_ARRAY(rx_operands) products;
    rx_arena memory; /* the back end's */
    size_t floats;   /* taken from it */
} rx_deferred;

typedef struct {
    const rx_kernels *k;
    rx_arena host, device;

    size_t rivals; /* see rx_recurrence */
    bool training;
    float dropout;
    const float *weights; /* the model's block, */
    float *gradients;     /* and this thread's gradient of its RX_BY_THREAD part */
    rx_sparse word_gradients;
    rx_deferred deferred;

    rx_projections projections[RX_MOST_INPUTS];
    size_t projection_bytes; /* the most that each keeps between passes */
} rx_pass;

/* Calls body with empty arenas, ready for kernels. */
rx_status rx_pass_run(rx_pass *pass, rx_status (*body)(rx_pass *, void *, rx_error *),
                      void *context, rx_error *err);

/* Leaves the body unless a call that can only fail for memory succeeded. */
void rx_pass_require(rx_pass *pass, rx_status status);

void rx_pass_free(rx_pass *pass);

/* An unset matrix, or a row of unset floats, that lasts until the next pass. */
rx_mat rx_pass_matrix(rx_pass *pass, size_t rows, size_t cols);
float *rx_pass_floats(rx_pass *pass, size_t count);

/* A matrix with no gaps between its rows, so that it can be viewed in another shape. */
static inline rx_mat rx_pass_block(rx_pass *pass, size_t rows, size_t cols)
{
    return rx_mat_of(rx_pass_floats(pass, rows * cols), rows, cols);
}

/* A matrix of zeros on the host, with no gaps between its rows. */
rx_mat rx_pass_host_zeros(rx_pass *pass, size_t rows, size_t cols);

/* Host arrays where kernels can read them. */
const int32_t *rx_pass_ids(rx_pass *pass, const int32_t *host, size_t count);
rx_mat rx_pass_values(rx_pass *pass, const float *host, size_t rows, size_t cols);

/* From count + 1 starts and the staged keys. */
rx_sequences rx_pass_sequences(rx_pass *pass, const int32_t *start, size_t count,
                               const uint64_t *keys);

static inline size_t rx_sequences_longest(const rx_sequences *s)
{
    const int32_t *start = s->host.start + s->host.longest[0];
    return (size_t)(start[1] - start[0]);
}

/* The same values on the host, to be read only. */
rx_mat rx_pass_download(rx_pass *pass, rx_mat m);

/* Where the gradient of a dense weight accumulates. */
rx_mat rx_pass_gradient(const rx_pass *pass, rx_mat weight);

/* Drops values in place, in training only. The same call on their gradient is the backward pass.
 * `site` tells apart the places in a network that drop. */
void rx_drop(rx_pass *pass, rx_mat x, const rx_sequences *rows, uint32_t site);

/* The same on a copy, or outside training x itself. */
rx_mat rx_dropped_copy(rx_pass *pass, rx_mat x, const rx_sequences *rows, uint32_t site);

/* y[i] = table[ids[i]] for a dense table, with ids on the host. A table may have no columns. */
void rx_embed(rx_pass *pass, rx_mat y, rx_mat table, const int32_t *ids);
void rx_embed_back(rx_pass *pass, rx_mat dy, rx_mat table, const int32_t *ids);
