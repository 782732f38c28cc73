/* model/kernels/cpu/cpu.h: the CPU kernels of one instruction set, typed by their table entries. */
#pragma once

#include "base/array.h"
#include "model/kernels/cpu/vec.h"
#include "model/kernels/kernels.h"

typedef vec rx_real;
#include "model/kernels/formulas.h"

#define RX_JOIN_(name, isa) rx_##name##_##isa
#define RX_JOIN(name, isa) RX_JOIN_(name, isa)
#define KERNEL(name) RX_JOIN(name, RX_ISA)

// clang-format off
#define RX_CPU_KERNELS(X) \
    X(packed_size) X(pack_backward) X(project) X(project_part) X(project_back) \
    X(outer_scratch) X(add_outer) \
    X(zero) X(copy) X(gather) X(scatter_add) X(dropout) X(row_dot) X(scale_rows) \
    X(lstm) X(lstm_back) \
    X(tanh_scores) X(tanh_scores_back) X(softmax) X(softmax_back) X(pool) X(pool_back) \
    X(pool_back_weights) \
    X(tanh_max) X(tanh_max_back) \
    X(route_scratch) X(route) X(route_back) \
    X(softmax_rows) X(cross_entropy) X(margin_loss) \
    X(crf_scratch) X(crf_loss) X(crf_decode) \
    X(distances) X(rank_loss) X(unit_rows) \
    X(sum_squares) X(update)
// clang-format on

#define DECLARE(name) __typeof__(*((rx_kernels *)0)->name) KERNEL(name);
RX_CPU_KERNELS(DECLARE)
#undef DECLARE

/* The two ways to fill pack_forward. Pairing needs the registers of AVX-512. */
#define CAN_PAIR (LANES == 16)
void KERNEL(pack_forward)(rx_packed *p);
void KERNEL(pack_paired)(rx_packed *p);

/* c[m,n] = a[m,k] b[k,n] + bias, with b in panels: columns in groups of up to four vectors, each
 * group holding its rows one after another. Row i of a and of c is row rows[i], if rows is given.
 */
typedef struct {
    float *c;
    size_t c_stride;
    const float *a;
    size_t a_stride, a_step; /* between rows, and along one */
    const float *b;
    size_t b_rows, b_first; /* the panels' height, and the first of the k rows used */
    const float *bias;      /* or NULL */
    const int32_t *rows;
    ptrdiff_t a_shift, c_shift; /* added to those rows */
    size_t m, n, k;
    rx_write write;
    bool paired;    /* by Winograd's identity; `bias` then has the columns' terms taken off */
    bool backwards; /* take the last panel first, which changes no result */
} rx_product;

void KERNEL(multiply)(const rx_product *p);

/* A row's or column's own term in a paired product: x0 x1 + x3 x4 + ... over the whole triples. */
INLINE float pair_term(const float *x, size_t count)
{
    static const float firsts[] = {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0};
    vec sum = {0};
    for (size_t j = 0, n = count - count % 3; j + 1 < n; j += LANES)
        sum += load(firsts + j % 3, LANES) * load(x + j, n - 1 - j) * load(x + j + 1, n - 1 - j);
    return total(sum);
}

/* Copies b[k,n] into panels; element (i, j) is at from[i * down + j * across]. */
void KERNEL(make_panels)(float *panels, const float *from, size_t down, size_t across, size_t k,
                         size_t n);

/* The products y = x w^T + b and dx = dy w, for callers that adjust them first. */
rx_product KERNEL(forward_product)(rx_mat y, rx_mat x, const rx_packed *p);
rx_product KERNEL(backward_product)(rx_mat dx, rx_mat dy, const rx_packed *p);
