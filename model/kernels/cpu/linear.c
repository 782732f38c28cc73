/* A linear layer's three products. */
#include "model/kernels/cpu/cpu.h"

#include <cblas.h>

enum {
    TOKENS = 256, /* rows of x packed at once for a weight gradient */
    COLUMNS = 384,
    BLAS_ROWS = 64,
};

/* OpenBLAS repacks the weights at each call, and loses to the AVX2 and AVX-512 tiles at every
 * size that relix uses. It beats the portable tile on large products. Only gradients go to it, so
 * that a sentence's scores never depend on its batch. */
static bool blas_is_faster(size_t rows)
{
    if (LANES > 4 || rows < BLAS_ROWS) return false;
    if (openblas_get_num_threads() > 1) {
#pragma omp critical(rx_blas)
        openblas_set_num_threads(1);
    }
    return true;
}

static void blas(rx_mat c, rx_mat a, bool transpose_a, rx_mat b, rx_write write)
{
    cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans, CblasNoTrans, (int)c.rows,
                (int)c.cols, (int)b.rows, 1, a.data, (int)a.stride, b.data, (int)b.stride,
                write == RX_ADD ? 1 : 0, c.data, (int)c.stride);
}

size_t KERNEL(packed_size)(size_t outputs, size_t inputs)
{
    return rx_round_up(outputs, LANES) * rx_round_up(inputs + 1, LANES);
}

void KERNEL(pack_forward)(rx_packed *p)
{
    KERNEL(make_panels)(p->forward, p->w.data, 1, p->w.stride, p->w.cols, p->w.rows);
}

/* A paired product's bias follows its panels. */
static float *paired_bias(const rx_packed *p)
{
    return p->forward + rx_round_up(p->w.rows, LANES) * p->w.cols;
}

void KERNEL(pack_paired)(rx_packed *p)
{
    KERNEL(pack_forward)(p);
    p->paired = p->bounded;

    for (size_t o = 0; p->paired && o < p->w.rows; o++)
        paired_bias(p)[o] = (p->b.cols ? p->b.data[o] : 0) - pair_term(rx_row(p->w, o), p->w.cols);
}

void KERNEL(pack_backward)(const rx_packed *p)
{
    KERNEL(make_panels)(p->backward, p->w.data, p->w.stride, 1, p->w.rows, p->w.cols);
}

static rx_product product_of(rx_mat c, rx_mat a, const float *panels, size_t height)
{
    assert(c.rows == a.rows && a.cols <= height);
    return (rx_product){.c = c.data,
                        .c_stride = c.stride,
                        .a = a.data,
                        .a_stride = a.stride,
                        .a_step = 1,
                        .b = panels,
                        .b_rows = height,
                        .m = c.rows,
                        .n = c.cols,
                        .k = a.cols};
}

rx_product KERNEL(forward_product)(rx_mat y, rx_mat x, const rx_packed *p)
{
    assert(y.cols == p->w.rows);
    rx_product product = product_of(y, x, p->forward, p->w.cols);
    product.paired = p->paired && x.cols == p->w.cols;
    product.bias = product.paired ? paired_bias(p) : p->b.cols ? p->b.data : NULL;
    return product;
}

rx_product KERNEL(backward_product)(rx_mat dx, rx_mat dy, const rx_packed *p)
{
    assert(dx.cols == p->w.cols && dy.cols == p->w.rows);
    return product_of(dx, dy, p->backward, p->w.rows);
}

void KERNEL(project_part)(rx_mat y, rx_mat x, const rx_packed *p, size_t first)
{
    rx_product product = KERNEL(forward_product)(y, x, p);
    product.b_first = first;
    if (first) product.bias = NULL;
    KERNEL(multiply)(&product);
}

void KERNEL(project)(rx_mat y, rx_mat x, const rx_packed *p)
{
    assert(x.cols == p->w.cols);
    KERNEL(project_part)(y, x, p, 0);
}

void KERNEL(project_back)(rx_mat dx, rx_mat dy, const rx_packed *p)
{
    if (blas_is_faster(dx.rows)) {
        blas(dx, dy, false, p->w, RX_SET);
        return;
    }
    rx_product product = KERNEL(backward_product)(dx, dy, p);
    KERNEL(multiply)(&product);
}

size_t KERNEL(outer_scratch)(size_t inputs)
{
    return TOKENS * rx_round_up(rx_min(inputs, COLUMNS), LANES);
}

/* dw += dy^T x, with dy read down its columns where it lies. */
static void outer_block(rx_mat dw, rx_mat dy, rx_mat x, float *scratch)
{
    KERNEL(make_panels)(scratch, x.data, x.stride, 1, x.rows, x.cols);
    rx_product product = product_of(dw, (rx_mat){dy.data, dy.cols, dy.rows, 1}, scratch, x.rows);
    product.a_step = dy.stride;
    product.write = RX_ADD;
    KERNEL(multiply)(&product);
}

void KERNEL(add_outer)(rx_mat dw, rx_mat db, rx_mat dy, rx_mat x, float *scratch)
{
    assert(dw.rows == dy.cols && dw.cols == x.cols && dy.rows == x.rows);
    bool by_blas = blas_is_faster(x.rows);
    if (by_blas) blas(dw, dy, true, x, RX_ADD);
    size_t height = rx_ceil_div(x.rows, rx_max(1, rx_ceil_div(x.rows, TOKENS)));
    size_t width = rx_round_up(rx_ceil_div(x.cols, rx_ceil_div(x.cols, COLUMNS)), LANES);
    for (size_t top = 0; top < x.rows; top += height) {
        size_t rows = rx_min(height, x.rows - top);
        for (size_t i = top; db.cols && i < top + rows; i++)
            axpy(db.data, rx_row(dy, i), 1, db.cols, true);
        for (size_t left = 0; !by_blas && left < x.cols; left += width) {
            size_t cols = rx_min(width, x.cols - left);
            outer_block(rx_cols(dw, left, cols), rx_rows(dy, top, rows),
                        rx_cols(rx_rows(x, top, rows), left, cols), scratch);
        }
    }
}
