#include "model/runtime/pass.h"

#include "base/order.h"

#include <stdlib.h>
#include <string.h>

rx_status rx_pass_run(rx_pass *pass, rx_status (*body)(rx_pass *, void *, rx_error *),
                      void *context, rx_error *err)
{
    jmp_buf escape;
    pass->host.escape = pass->device.escape = &escape;
    pass->device.source = &pass->k->memory;
    rx_arena_reset(&pass->host);
    rx_arena_reset(&pass->device);
    const uint64_t entered = pass->k->enter();
    rx_status s;
    if (setjmp(escape) == 0)
        s = body(pass, context, err);
    else
        s = RX_NO_MEMORY(err, "the model's activations");
    pass->k->leave(entered);
    pass->host.escape = pass->device.escape = NULL;
    return pass->k->sync(err) == RX_OK ? s : RX_EDEVICE;
}

void rx_pass_require(rx_pass *pass, rx_status status)
{
    if (status != RX_OK) longjmp(*pass->host.escape, 1);
}

void rx_pass_free(rx_pass *pass)
{
    rx_arena_free(&pass->host);
    rx_arena_free(&pass->device);
    pass->k->memory.release(pass->gradients);
    rx_sparse_free(&pass->word_gradients);
    rx_arena_free(&pass->deferred.memory);
    free(pass->deferred.products.at);
    for (size_t i = 0; i < RX_MOST_INPUTS; i++) {
        rx_sparse_free(&pass->projections[i].rows);
        free(pass->projections[i].seen);
    }
}

float *rx_pass_floats(rx_pass *pass, size_t count)
{
    return rx_arena_take(&pass->device, count, sizeof(float), 64);
}

rx_mat rx_pass_matrix(rx_pass *pass, size_t rows, size_t cols)
{
    /* Rows start on cache lines, and an odd number of lines apart, so that a column is spread over
     * all of the cache's sets. */
    enum { LINE = 16 };
    size_t stride = cols > 1 ? (rx_ceil_div(cols, LINE) | 1) * LINE : cols;
    return (rx_mat){rx_pass_floats(pass, rows * stride), rows, cols, stride};
}

rx_mat rx_pass_host_zeros(rx_pass *pass, size_t rows, size_t cols)
{
    float *values = RX_TAKE(&pass->host, float, rows *cols);
    return rx_mat_of(memset(values, 0, rows * cols * sizeof *values), rows, cols);
}

const int32_t *rx_pass_ids(rx_pass *pass, const int32_t *host, size_t count)
{
    return pass->k->stage(host, count * sizeof *host);
}

rx_mat rx_pass_values(rx_pass *pass, const float *host, size_t rows, size_t cols)
{
    const float *staged = pass->k->stage(host, rows * cols * sizeof *host);
    return rx_mat_of((float *)staged, rows, cols);
}

rx_sequences rx_pass_sequences(rx_pass *pass, const int32_t *start, size_t count,
                               const uint64_t *keys)
{
    uint32_t *lengths = RX_TAKE(&pass->host, uint32_t, count);
    uint32_t *order = RX_TAKE(&pass->host, uint32_t, 2 * count);
    for (size_t i = 0; i < count; i++) lengths[i] = (uint32_t)(start[i + 1] - start[i]);
    rx_order_largest_first(order, lengths, count);
    rx_ragged host = {count, (size_t)start[count], start, (const int32_t *)order};
    rx_ragged staged = {count, host.rows, rx_pass_ids(pass, start, count + 1),
                        rx_pass_ids(pass, host.longest, count)};
    return (rx_sequences){host, staged, keys};
}

rx_mat rx_pass_download(rx_pass *pass, rx_mat m)
{
    if (!pass->k->device || !m.rows) return m;
    float *host = RX_TAKE(&pass->host, float, m.rows *m.stride);
    pass->k->download(host, m.data, m.rows * m.stride * sizeof *host);
    m.data = host;
    return m;
}

rx_mat rx_pass_gradient(const rx_pass *pass, rx_mat weight)
{
    if (weight.cols) weight.data = pass->gradients + (weight.data - pass->weights);
    return weight;
}

void rx_drop(rx_pass *pass, rx_mat x, const rx_sequences *rows, uint32_t site)
{
    if (pass->training && pass->dropout > 0 && x.cols)
        pass->k->dropout(x, &(rx_dropout){rows->staged, rows->keys, site, pass->dropout});
}

rx_mat rx_dropped_copy(rx_pass *pass, rx_mat x, const rx_sequences *rows, uint32_t site)
{
    if (!pass->training) return x;
    rx_mat copy = rx_pass_matrix(pass, x.rows, x.cols);
    pass->k->copy(copy, x, RX_SET);
    rx_drop(pass, copy, rows, site);
    return copy;
}

void rx_embed(rx_pass *pass, rx_mat y, rx_mat table, const int32_t *ids)
{
    if (table.cols) pass->k->gather(y, table, rx_pass_ids(pass, ids, y.rows), 1, RX_SET);
}

void rx_embed_back(rx_pass *pass, rx_mat dy, rx_mat table, const int32_t *ids)
{
    if (table.cols) pass->k->scatter_add(rx_pass_gradient(pass, table), dy, ids);
}
