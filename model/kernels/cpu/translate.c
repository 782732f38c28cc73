/* TransE: L1 distances between rows, and the ranking loss over them. */
#include "model/kernels/cpu/cpu.h"

enum { TILE = 4 }; /* rows compared with one other at a time */

INLINE vec magnitude(vec x)
{
    return (vec)((uvec)x & 0x7FFFFFFF);
}

INLINE vec sign(vec x)
{
    return keep((vec)(((uvec)x & 0x80000000) | (uvec)splat(1)), x != 0);
}

/* The distances from x to the rows of `others` from `first` on, the last repeated if need be. */
INLINE void tile(float out[TILE], const float *x, rx_mat others, size_t first)
{
    const float *rows[TILE];
    vec sums[TILE] = {0};
    UNROLL for (size_t i = 0; i < TILE; i++) rows[i] =
        rx_row(others, rx_min(first + i, others.rows - 1));
    for (size_t j = 0; j < others.cols; j += LANES) {
        size_t n = others.cols - j;
        vec value = load(x + j, n);
        UNROLL for (size_t i = 0; i < TILE; i++) sums[i] += magnitude(value - load(rows[i] + j, n));
    }
    UNROLL for (size_t i = 0; i < TILE; i++) out[i] = total(sums[i]);
}

void KERNEL(distances)(rx_mat y, rx_mat a, rx_mat b)
{
    assert(y.rows == a.rows && y.cols == b.rows && a.cols == b.cols);
    for (size_t first = 0; first < b.rows; first += TILE)
        for (size_t i = 0; i < a.rows; i++) {
            float out[TILE];
            tile(out, rx_row(a, i), b, first);
            for (size_t j = first; j < rx_min(first + TILE, b.rows); j++)
                rx_row(y, i)[j] = out[j - first];
        }
}

/* Adds the gradient of weight * |a - b| to da and db. */
INLINE void pull(float *da, float *db, const float *a, const float *b, float weight, size_t size)
{
    for (size_t j = 0; j < size; j += LANES) {
        size_t n = size - j;
        vec slope = weight * sign(load(a + j, n) - load(b + j, n));
        store(da + j, load(da + j, n) + slope, n);
        store(db + j, load(db + j, n) - slope, n);
    }
}

void KERNEL(rank_loss)(rx_mat loss, rx_mat dx, rx_mat x, float margin)
{
    size_t count = loss.rows;
    rx_mat wrong = rx_rows(x, 2 * count, x.rows - 2 * count);
    KERNEL(zero)(dx);
    for (size_t i = 0; i < count; i++) {
        const float *query = rx_row(x, i);
        float right[TILE], gaps[TILE], sum = 0, violations = 0;
        tile(right, query, rx_rows(x, count + i, 1), 0);
        for (size_t j = 0; j < wrong.rows; j++) {
            if (j % TILE == 0) tile(gaps, query, wrong, j);
            float excess = margin + right[0] - gaps[j % TILE];
            if (excess <= 0) continue;
            sum += excess;
            violations++;
            pull(rx_row(dx, i), rx_row(dx, 2 * count + j), query, rx_row(wrong, j), -1, x.cols);
        }
        pull(rx_row(dx, i), rx_row(dx, count + i), query, rx_row(x, count + i), violations, x.cols);
        *rx_row(loss, i) = sum;
    }
}

void KERNEL(unit_rows)(rx_mat table, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float *row = rx_row(table, ids ? (size_t)ids[i] : i);
        axpy(row, row, 1 / sqrtf(dot(row, row, table.cols) + 1e-24F), table.cols, false);
    }
}
