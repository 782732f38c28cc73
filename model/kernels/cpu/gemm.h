/* model/kernels/cpu/gemm.h: the matrix product behind every layer, in any precision.
 *
 * A product works on 32-bit words, each holding one float, two 16-bit values or four 8-bit ones
 * that are neighbours along k. One register tile therefore serves every precision, and only its
 * multiply-add instruction differs.
 *
 * int16: each row of a and each column of b is scaled to a length of 32,000 and rounded. By the
 * Cauchy-Schwarz inequality no sum can then leave an int32, so the sums are exact in any order.
 * The relative error is about 3e-4, a sixth of bf16's.
 *
 * int8: each column of b is scaled by its largest value, and each row of a is mapped from its range
 * to 0..255. The row's offset comes back through the columns' sums. */
#pragma once

#include "model/kernels/cpu/cpu.h"

enum { WIDE = REGISTERS == 32 ? 4 : 2 }; /* vectors in a tile's row */

/* Part i of `count` when `size` is cut as evenly as can be, which leaves no thin remainder. */
INLINE size_t cut(size_t size, size_t count, size_t i)
{
    return size * i / count;
}

/* b[k,n] in panels: columns in groups of up to WIDE vectors, each group holding its rows of words
 * one after another. In a narrow precision the panels are followed by each column's scale, and in
 * int8 then by its sum. */
typedef struct {
    float *words;
    size_t k, n;
    rx_arithmetic arithmetic;
} rx_panels;

typedef struct {
    size_t column, wide; /* its first column, and its vectors */
    vec *words;
} rx_panel;

INLINE size_t panel_height(rx_panels b)
{
    return rx_ceil_div(b.k, rx_values_in_word(b.arithmetic));
}

INLINE size_t panel_count(rx_panels b)
{
    return rx_ceil_div(b.n, (size_t)WIDE * LANES);
}

INLINE rx_panel panel_of(rx_panels b, size_t i)
{
    size_t vectors = rx_ceil_div(b.n, LANES), count = panel_count(b), left = cut(vectors, count, i);
    return (rx_panel){left * LANES, cut(vectors, count, i + 1) - left,
                      (vec *)b.words + left * panel_height(b)};
}

INLINE float *column_scales(rx_panels b)
{
    return b.words + panel_height(b) * rx_round_up(b.n, LANES);
}

INLINE float *column_sums(rx_panels b)
{
    return column_scales(b) + rx_round_up(b.n, LANES);
}

/* Fills the panels from b[k,n], or from its transpose [n,k]. Only the latter serves int8. */
void KERNEL(pack_columns)(rx_panels panels, rx_mat b);
void KERNEL(pack_rows)(rx_panels panels, rx_mat transposed);

/* A value of a row is its offset plus its step times what its word holds. */
typedef struct {
    float step, offset;
} rx_row_scale;

/* Writes `count` values as words, after `lead` zeros. */
rx_row_scale KERNEL(narrow_row)(float *words, const float *values, size_t count, size_t lead,
                                rx_arithmetic arithmetic);

/* c[m,n] = a[m,k] b + bias. Row i of a and of c is row rows[i], if rows is given. */
typedef struct {
    float *c;
    size_t c_stride;
    const float *a;
    size_t a_stride, a_step; /* between rows, and along one */
    const float *a_scales;   /* if not NULL, a is in words already, with these scales by row */
    rx_panels b;
    size_t b_first;    /* the first of b's k rows that are used */
    const float *bias; /* or NULL */
    const int32_t *rows;
    ptrdiff_t a_shift, c_shift; /* added to those rows */
    size_t m, k;
    rx_write write;
    bool backwards; /* take the last panel first, which changes no result */
} rx_product;

void KERNEL(multiply)(const rx_product *p);

/* c = a b, for callers to adjust. */
INLINE rx_product product_of(rx_mat c, rx_mat a, rx_panels b)
{
    assert(c.rows == a.rows && c.cols == b.n && a.cols <= b.k);
    return (rx_product){c.data, c.stride, a.data, a.stride, 1, .b = b, .m = c.rows, .k = a.cols};
}

/* The products y = x w^T + b and dx = dy w. */
rx_product KERNEL(forward_product)(rx_mat y, rx_mat x, const rx_packed *p);
rx_product KERNEL(backward_product)(rx_mat dx, rx_mat dy, const rx_packed *p);
