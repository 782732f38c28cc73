/* Kernels that move, mask and scale rows. */
#include "model/kernels/cpu/cpu.h"
#include "model/kernels/mask.h"

void KERNEL(zero)(rx_mat y)
{
    for (size_t i = 0; i < y.rows; i++) memset(rx_row(y, i), 0, y.cols * sizeof(float));
}

void KERNEL(copy)(rx_mat y, rx_mat x, rx_write write)
{
    assert(y.rows == x.rows && y.cols == x.cols);
    for (size_t i = 0; i < y.rows; i++)
        axpy(rx_row(y, i), rx_row(x, i), 1, y.cols, write == RX_ADD);
}

void KERNEL(gather)(rx_mat y, rx_mat table, const int32_t *ids, size_t ways, rx_write write)
{
    assert(y.cols == table.cols && ways <= RX_MOST_WAYS);
    for (size_t i = 0; i < y.rows; i++) {
        float *out = rx_row(y, i);
        const float *from[RX_MOST_WAYS + 1] = {out};
        size_t count = write == RX_ADD;
        for (size_t way = 0; way < ways; way++)
            if (ids[way * y.rows + i] >= 0)
                from[count++] = rx_row(table, (size_t)ids[way * y.rows + i]);
        /* The first way is the one for words, whose rows are far away. */
        const float *next =
            i + 1 < y.rows && ids[i + 1] >= 0 ? rx_row(table, (size_t)ids[i + 1]) : out;
        for (size_t j = 0; j < y.cols; j += LANES) {
            __builtin_prefetch(next + j);
            vec sum = {0};
            UNROLL for (size_t k = 0; k <= RX_MOST_WAYS; k++) if (k < count) sum +=
                load(from[k] + j, y.cols - j);
            store(out + j, sum, y.cols - j);
        }
    }
}

void KERNEL(scatter_add)(rx_mat table, rx_mat x, const int32_t *ids)
{
    assert(x.cols == table.cols);
    for (size_t i = 0; i < x.rows; i++) {
        /* A word table's rows are far away. */
        for (size_t j = 0; i + 2 < x.rows && ids[i + 2] >= 0 && j < x.cols; j += 16)
            __builtin_prefetch(rx_row(table, (size_t)ids[i + 2]) + j, 1);
        if (ids[i] >= 0) axpy(rx_row(table, (size_t)ids[i]), rx_row(x, i), 1, x.cols, true);
    }
}

void KERNEL(dropout)(rx_mat x, const rx_dropout *mask)
{
    assert(x.rows == mask->rows.rows);
    const uint32_t odds = rx_mask_odds(mask->rate);
    const float scale = rx_mask_scale(odds);
    const uvec lane_bits = ((uvec){0} + 1) << (uvec)lane_numbers();
    for (size_t s = 0; s < mask->rows.count; s++)
        for (int32_t first = mask->rows.start[s], t = first; t < mask->rows.start[s + 1]; t++) {
            float *row = rx_row(x, (size_t)t);
            for (size_t left = 0; left < x.cols; left += RX_MASK_BITS) {
                philox4x32_ctr_t kept =
                    rx_mask_bits(mask->keys[s], mask->site, (uint32_t)(t - first),
                                 (uint32_t)(left / RX_MASK_BITS), odds);
                for (size_t j = 0; j < RX_MASK_BITS && left + j < x.cols; j += LANES) {
                    size_t n = x.cols - left - j;
                    ivec on = (lane_bits & (kept.v[j / 32] >> j % 32)) != 0;
                    store(row + left + j, keep(scale * load(row + left + j, n), on), n);
                }
            }
        }
}

void KERNEL(row_dot)(rx_mat y, rx_mat a, rx_mat b, float scale, rx_write write)
{
    assert(y.rows == a.rows && a.cols == b.cols);
    for (size_t i = 0; i < y.rows; i++) {
        float value = scale * dot(rx_row(a, i), b.data + i * b.stride, a.cols);
        *rx_row(y, i) = write == RX_ADD ? *rx_row(y, i) + value : value;
    }
}

void KERNEL(scale_rows)(rx_mat y, rx_mat x, rx_mat weights, float scale, rx_write write)
{
    assert(y.rows == weights.rows && y.cols == x.cols);
    for (size_t i = 0; i < y.rows; i++)
        axpy(rx_row(y, i), x.data + i * x.stride, scale * *rx_row(weights, i), y.cols,
             write == RX_ADD);
}
