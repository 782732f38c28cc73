/* The norm and the optimisers. This file is compiled without contraction and uses only correctly
 * rounded operations in a fixed order, so every instruction set gives the same bits. */
#include "model/kernels/cpu/cpu.h"

void KERNEL(sum_squares)(float *sums, const float *values, size_t count)
{
    enum { WIDTH = RX_NORM_LANES, VECTORS = WIDTH / LANES };
    for (size_t first = 0; first < count; first += RX_NORM_BLOCK) {
        size_t end = rx_min(count, first + RX_NORM_BLOCK);
        vec partial[VECTORS] = {0};
        for (size_t i = first; i < end; i += WIDTH) {
            UNROLL for (size_t j = 0; j < VECTORS; j++)
            {
                size_t at = i + j * LANES;
                vec x = at < end ? load(values + at, end - at) : (vec){0};
                partial[j] += x * x;
            }
        }
        float sum = 0;
        for (size_t j = 0; j < WIDTH; j++) sum += partial[j / LANES][j % LANES];
        sums[first / RX_NORM_BLOCK] = sum;
    }
}

/* Inlined with constant switches, so that each loop is vectorised on its own. */
static inline __attribute__((always_inline)) void
update_row(float *restrict w, float *restrict first, float *restrict second, float *restrict g,
           size_t n, rx_update u, bool adam, bool change_only)
{
    for (size_t j = 0; j < n; j++) {
        float change =
            adam ? rx_adam_change(first + j, second + j, g[j], &u) : rx_sgd_change(g[j], &u);
        change -= u.decay * w[j];
        if (change_only)
            g[j] = change;
        else
            w[j] += change;
    }
}

void KERNEL(update)(rx_mat w, rx_mat first, rx_mat second, rx_mat g, const int32_t *ids,
                    const rx_update *u)
{
    for (size_t i = 0; i < g.rows; i++) {
        size_t row = ids ? (size_t)ids[i] : i;
        float *weights = rx_row(w, row), *gradient = rx_row(g, i);
        if (u->adam && u->change_only)
            update_row(weights, rx_row(first, row), rx_row(second, row), gradient, g.cols, *u, true,
                       true);
        else if (u->adam)
            update_row(weights, rx_row(first, row), rx_row(second, row), gradient, g.cols, *u, true,
                       false);
        else if (u->change_only)
            update_row(weights, NULL, NULL, gradient, g.cols, *u, false, true);
        else
            update_row(weights, NULL, NULL, gradient, g.cols, *u, false, false);
    }
}
