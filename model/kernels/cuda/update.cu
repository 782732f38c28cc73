/* The norm and the optimisers. This file is compiled without contraction, and sums in the CPU's
 * order, so that it gives the CPU's bits. */
#include "model/kernels/cuda/kernel.cuh"

namespace rx
{

static_assert(RX_NORM_LANES == WARP, "a warp sums one block");

static void sum_squares(float *sums, const float *values, size_t count)
{
    each_warp(rx_ceil_div(count, RX_NORM_BLOCK), [=] __device__(size_t block, unsigned lane) {
        float own = 0, sum = 0;
        size_t end = rx_min(count, (block + 1) * RX_NORM_BLOCK);
#pragma unroll 16
        for (size_t i = block * RX_NORM_BLOCK + lane; i < end; i += WARP)
            own += values[i] * values[i];
        for (unsigned other = 0; other < WARP; other++) sum += from_lane(own, other);
        if (!lane) sums[block] = sum;
    });
}

static void update(rx_mat w, rx_mat first, rx_mat second, rx_mat g, const int32_t *ids,
                   const rx_update *how)
{
    const rx_update u = *how;
    each(g.rows, g.cols, [=] __device__(size_t i, size_t j) {
        size_t row = ids ? (size_t)ids[i] : i;
        float *weight = rx_row(w, row) + j, *gradient = rx_row(g, i) + j;
        float change =
            u.adam ? rx_adam_change(rx_row(first, row) + j, rx_row(second, row) + j, *gradient, &u)
                   : rx_sgd_change(*gradient, &u);
        change -= u.decay * *weight;
        if (u.change_only)
            *gradient = change;
        else
            *weight += change;
    });
}

void fill_update(rx_kernels *k)
{
    k->sum_squares = sum_squares;
    k->update = update;
}

} // namespace rx
