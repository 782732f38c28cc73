/* model/kernels/cuda/kernel.cuh: what the kernels are written with.
 *
 * A kernel is a device lambda. No kernel uses atomics, and every sum has a fixed order, so one
 * layout always gives the same bits. */
#pragma once

#include "model/kernels/cuda/hardware.cuh"
#include "model/kernels/cuda/queue.cuh"

#include <cuda_bf16.h>
#include <type_traits>

typedef float rx_real;
#include "model/kernels/formulas.h"

#define RX_DEVICE __device__ __forceinline__

namespace rx
{

using bf16 = __nv_bfloat16;
constexpr unsigned WARP = 32, BLOCK = 256;

template <unsigned THREADS, class Body>
__global__ void __launch_bounds__(THREADS) run(const Body *arguments)
{
    const Body body = *arguments;
    body();
}

/* With `team`, so many neighbouring blocks run together and may call sync_team. */
template <unsigned THREADS, class Body>
void launch(size_t blocks, const Body &body, unsigned team = 1, unsigned shared_bytes = 0)
{
    Visit visit;
    const void *function = (const void *)run<THREADS, Body>;
    if (shared_bytes) {
        static const bool allowed =
            check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       (int)card.shared_bytes),
                  "asking for shared memory");
        if (!allowed) return;
    }
    if (blocks)
        queue_kernel(function, {(unsigned)blocks, THREADS, team, shared_bytes}, &body, sizeof body);
}

/* The next of four sizes in each doubling, so that batches of about one size share a graph. */
inline size_t bucket(size_t count)
{
    size_t step = 1;
    while (8 * step < count) step *= 2;
    return rx_round_up(count, step);
}

/* The sizes of cuBLAS's operands. */
inline size_t round_width(size_t cols)
{
    return rx_round_up(cols, 16);
}

inline size_t round_height(size_t rows)
{
    return bucket(rx_max(rows, 64));
}

template <class Real>
Product product_of(float *c, const Real *a, bool transpose_a, const Real *b, bool transpose_b,
                   size_t m, size_t n, size_t k)
{
    cudaDataType type = std::is_same_v<Real, float> ? CUDA_R_32F : CUDA_R_16BF;
    return {a, b, c, (int)m, (int)n, (int)k, transpose_a, transpose_b, type, 1, 0};
}

/* To share graphs, too, a grid that strides has only two sizes. */
inline size_t striding_blocks(size_t threads)
{
    return !threads ? 0 : card.processors * (threads > (size_t)2 * BLOCK * card.processors ? 8 : 1);
}

template <class Body> struct Each {
    size_t rows, cols;
    Body body;
    RX_DEVICE void operator()() const
    {
        size_t count = rows * cols, stride = (size_t)gridDim.x * BLOCK;
        for (size_t at = (size_t)blockIdx.x * BLOCK + threadIdx.x; at < count; at += stride) {
            size_t i = count >> 32 ? at / cols : (unsigned)at / (unsigned)cols;
            body(i, at - i * cols);
        }
    }
};

/* body(i, j) for each row and column. */
template <class Body> void each(size_t rows, size_t cols, const Body &body)
{
    launch<BLOCK>(striding_blocks(rows * cols), Each<Body>{rows, cols, body});
}

template <class Body> struct EachQuad {
    size_t cols;
    Body body;
    RX_DEVICE void operator()(size_t i, size_t quad) const
    {
        body(i, 4 * quad, cols - 4 * quad);
    }
};

/* body(i, j, n) for each row and every fourth column, with n columns from there on. */
template <class Body> void each_quad(size_t rows, size_t cols, const Body &body)
{
    each(rows, rx_ceil_div(cols, 4), EachQuad<Body>{cols, body});
}

template <class Body> struct EachWarp {
    size_t rows;
    Body body;
    RX_DEVICE void operator()() const
    {
        size_t stride = (size_t)gridDim.x * (BLOCK / WARP);
        for (size_t i = (blockIdx.x * BLOCK + threadIdx.x) / WARP; i < rows; i += stride)
            body(i, threadIdx.x % WARP);
    }
};

/* body(i, lane) for each row, on all lanes of one warp. */
template <class Body> void each_warp(size_t rows, const Body &body)
{
    launch<BLOCK>(striding_blocks(rows * WARP), EachWarp<Body>{rows, body});
}

template <class T> RX_DEVICE T warp_sum(T x)
{
    for (unsigned half = WARP / 2; half; half /= 2) x += from_lane(x, (threadIdx.x % WARP) ^ half);
    return x;
}

RX_DEVICE float warp_max(float x)
{
    for (unsigned half = WARP / 2; half; half /= 2)
        x = fmaxf(x, from_lane(x, (threadIdx.x % WARP) ^ half));
    return x;
}

RX_DEVICE float warp_dot(const float *a, const float *b, size_t n, unsigned lane)
{
    float sum = 0;
    for (size_t j = lane; j < n; j += WARP) sum += a[j] * b[j];
    return warp_sum(sum);
}

/* Makes x a softmax that sums to `sum`, and returns the logarithm of its denominator. Here and in
 * its callers a lane touches only every WARP-th value. */
RX_DEVICE float warp_softmax(float *x, size_t n, float sum, unsigned lane)
{
    float most = -INFINITY, total = 0;
    for (size_t j = lane; j < n; j += WARP) most = fmaxf(most, x[j]);
    most = warp_max(most);
    for (size_t j = lane; j < n; j += WARP) total += x[j] = exponential(x[j] - most);
    total = warp_sum(total);
    for (size_t j = lane; j < n; j += WARP) x[j] *= sum / total;
    return most + logf(total);
}

#define RX_FOUR(e) _Pragma("unroll") for (unsigned e = 0; e < 4; e++)

template <class Real> struct alignas(4 * sizeof(Real)) Four {
    Real at[4];
};

using Quad = Four<float>;

/* The first n values, or four if n is larger; the others are 0. */
RX_DEVICE Quad load(const float *from, size_t n)
{
    if (n >= 4 && (uintptr_t)from % sizeof(Quad) == 0) return *(const Quad *)from;
    Quad x;
    RX_FOUR (e) x.at[e] = e < n ? from[e] : 0;
    return x;
}

RX_DEVICE Quad plus(Quad x, float scale, Quad y)
{
    RX_FOUR (e) x.at[e] += scale * y.at[e];
    return x;
}

RX_DEVICE void store(float *to, Quad x, size_t n, rx_write write = RX_SET)
{
    if (write == RX_ADD) x = plus(x, 1, load(to, n));
    if (n >= 4 && (uintptr_t)to % sizeof(Quad) == 0) {
        *(Quad *)to = x;
        return;
    }
    RX_FOUR (e)
        if (e < n) to[e] = x.at[e];
}

RX_DEVICE float logistic(float x)
{
    return reciprocal(1 + exponential(-x));
}

RX_DEVICE float tangent(float x)
{
    return 2 * logistic(2 * x) - 1;
}

/* The sequence that a row is in. */
RX_DEVICE size_t sequence_of(rx_ragged rows, size_t row)
{
    size_t first = 0;
    for (size_t count = rows.count; count > 1; count -= count / 2)
        if ((size_t)rows.start[first + count / 2] <= row) first += count / 2;
    return first;
}

/* Adds the sum of x's rows, each times its weight if there are any, to `sums`, whose rows are
 * taken end to end. Uses the RESULT scratch. */
void add_rows(rx_mat sums, rx_mat x, rx_mat weights = {});

void copy_rows(rx_mat y, rx_mat x, rx_write write);

/* Each file's entries of the table. */
void fill_rows(rx_kernels *k);
void fill_sums(rx_kernels *k);
void fill_attention(rx_kernels *k);
void fill_transformer(rx_kernels *k);
void fill_route(rx_kernels *k);
void fill_crf(rx_kernels *k);
void fill_update(rx_kernels *k);
template <class Real> void fill_products(rx_kernels *k);
template <class Real> void fill_lstm(rx_kernels *k);

/* Whether it is a recurrent layer that runs as in recurrence.cuh, and not as in stepwise.cuh. */
bool is_resident(const rx_packed *p, size_t value_bytes);

/* Packs such a layer's weights for lstm, or for lstm_back. */
template <class Real> void pack_recurrent(const rx_packed *p, bool back);

} // namespace rx
