/* Kernels that move, mask and scale rows. */
#include "model/kernels/cuda/kernel.cuh"
#include "model/kernels/mask.h"

namespace rx
{

static void zero(rx_mat y)
{
    each_quad(y.rows, y.cols,
              [=] __device__(size_t i, size_t j, size_t n) { store(rx_row(y, i) + j, {}, n); });
}

void copy_rows(rx_mat y, rx_mat x, rx_write write)
{
    each_quad(y.rows, y.cols, [=] __device__(size_t i, size_t j, size_t n) {
        store(rx_row(y, i) + j, load(rx_row(x, i) + j, n), n, write);
    });
}

static void gather(rx_mat y, rx_mat table, const int32_t *ids, size_t ways, rx_write write)
{
    each_quad(y.rows, y.cols, [=] __device__(size_t i, size_t j, size_t n) {
        Quad sum = {};
        for (const int32_t *id = ids + i; id < ids + ways * y.rows; id += y.rows)
            if (*id >= 0) sum = plus(sum, 1, load(rx_row(table, (size_t)*id) + j, n));
        store(rx_row(y, i) + j, sum, n, write);
    });
}

/* A warp's lanes take four values each of the 128 that one draw covers. */
static void dropout(rx_mat x, const rx_dropout *how)
{
    const rx_dropout mask = *how;
    const uint32_t odds = rx_mask_odds(mask.rate);
    const float scale = rx_mask_scale(odds);
    each_warp(x.rows, [=] __device__(size_t i, unsigned lane) {
        size_t s = sequence_of(mask.rows, i);
        uint32_t position = (uint32_t)i - (uint32_t)mask.rows.start[s];
        for (size_t j = (size_t)4 * lane; j < x.cols; j += RX_MASK_BITS) {
            philox4x32_ctr_t kept =
                rx_mask_bits(mask.keys[s], mask.site, position, (uint32_t)(j / RX_MASK_BITS), odds);
            uint32_t bits = 0;
            RX_FOUR (word)
                if (word == lane / 8) bits = kept.v[word] >> lane % 8 * 4;
            Quad values = load(rx_row(x, i) + j, x.cols - j);
            RX_FOUR (e) values.at[e] = bits >> e & 1 ? scale * values.at[e] : 0;
            store(rx_row(x, i) + j, values, x.cols - j);
        }
    });
}

static void row_dot(rx_mat y, rx_mat a, rx_mat b, float scale, rx_write write)
{
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        float value = scale * warp_dot(rx_row(a, i), b.data + i * b.stride, a.cols, lane);
        if (!lane) *rx_row(y, i) = write == RX_ADD ? *rx_row(y, i) + value : value;
    });
}

static void scale_rows(rx_mat y, rx_mat x, rx_mat weights, float scale, rx_write write)
{
    each_quad(y.rows, y.cols, [=] __device__(size_t i, size_t j, size_t n) {
        Quad values = load(x.data + i * x.stride + j, n);
        store(rx_row(y, i) + j, plus({}, scale * *rx_row(weights, i), values), n, write);
    });
}

void fill_rows(rx_kernels *k)
{
    k->zero = zero;
    k->copy = copy_rows;
    k->gather = gather;
    k->dropout = dropout;
    k->row_dot = row_dot;
    k->scale_rows = scale_rows;
}

} // namespace rx
