/* Sums over many rows, in a fixed order: first over short runs, and then over those. */
#include "model/kernels/cuda/kernel.cuh"

extern "C" {
#include "base/order.h"
}

namespace rx
{

enum { RUN = 32 };

void add_rows(rx_mat sums, rx_mat x, rx_mat weights)
{
    Visit visit;
    size_t runs = rx_ceil_div(x.rows, RUN);
    rx_mat partial = scratch_matrix(RESULT, runs, x.cols);
    each(runs, x.cols, [=] __device__(size_t run, size_t j) {
        float sum = 0;
        for (size_t i = run * RUN; i < rx_min(x.rows, (run + 1) * RUN); i++)
            sum += rx_row(x, i)[j] * (weights.cols ? *rx_row(weights, i) : 1);
        rx_row(partial, run)[j] = sum;
    });
    each(sums.rows, sums.cols, [=] __device__(size_t i, size_t j) {
        float sum = 0;
        for (size_t run = 0; run < runs; run++) sum += rx_row(partial, run)[i * sums.cols + j];
        rx_row(sums, i)[j] += sum;
    });
}

/* Rows to add up, for a row of the table, or with ~target for one of the partial sums. */
struct Run {
    uint32_t first, count;
    int32_t target;
};

/* Row i is row order[i] of x, or without an order just row i. */
static void add_runs(rx_mat table, rx_mat partial, rx_mat x, const uint32_t *order, const Run *runs,
                     size_t count)
{
    /* An empty list is queued too, so that the commands stay the same from batch to batch. */
    each(rx_max(count, 1), x.cols, [=] __device__(size_t r, size_t j) {
        if (r >= count) return;
        Run run = runs[r];
        float sum = 0;
#pragma unroll 8
        for (uint32_t i = run.first; i < run.first + run.count; i++)
            sum += rx_row(x, order ? order[i] : i)[j];
        if (run.target < 0)
            rx_row(partial, ~(size_t)run.target)[j] = sum;
        else
            rx_row(table, (size_t)run.target)[j] += sum;
    });
}

/* The host sorts the rows by id, which spares the card both atomics and a search. */
static void scatter_add(rx_mat table, rx_mat x, const int32_t *ids)
{
    if (!x.rows) return;
    Visit visit;
    size_t count = x.rows, most_long = count / RUN + 1, n_runs = 0, n_long = 0;
    Staged staged = take_staged(3 * count * sizeof(uint32_t) + (count + most_long) * sizeof(Run));
    if (!staged.host) return;
    uint32_t *order = (uint32_t *)staged.host, *keys = order + 2 * count, partials = 0;
    for (size_t i = 0; i < count; i++) keys[i] = (uint32_t)(ids[i] + 1);
    rx_order_largest_first(order, keys, count);

    Run *long_ones = (Run *)(keys + count), *runs = long_ones + most_long;
    for (uint32_t first = 0, end = 0; first < count && keys[order[first]]; first = end) {
        int32_t id = ids[order[first]];
        while (end < count && ids[order[end]] == id) end++;
        if (end - first <= RUN) {
            runs[n_runs++] = {first, end - first, id};
            continue;
        }
        long_ones[n_long++] = {partials, (uint32_t)rx_ceil_div(end - first, RUN), id};
        for (uint32_t at = first; at < end; at += RUN)
            runs[n_runs++] = {at, (uint32_t)rx_min(RUN, end - at), ~(int32_t)partials++};
    }
    const uint32_t *sorted = (const uint32_t *)staged.device;
    const Run *lists = (const Run *)(sorted + 3 * count);
    rx_mat partial = scratch_matrix(RESULT, partials, x.cols);
    add_runs(table, partial, x, sorted, lists + most_long, n_runs);
    if (count > RUN) add_runs(table, {}, partial, nullptr, lists, n_long);
}

void fill_sums(rx_kernels *k)
{
    k->scatter_add = scatter_add;
}

} // namespace rx
