/* model/kernels/cpu/vec.h: the vector type of the instruction set being compiled for.
 *
 * Every file in this folder is compiled once for each set, with RX_ISA naming it. This header is
 * the only place that tells them apart. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#define REGISTERS 32
#elif defined(__AVX2__)
#define LANES 8
#define REGISTERS 16
#elif defined(__aarch64__)
#define LANES 4
#define REGISTERS 32
#else
#define LANES 4
#define REGISTERS 16
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));

INLINE vec splat(float x)
{
    return x - (vec){0};
}

INLINE ivec lane_numbers(void)
{
    ivec numbers;
    for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

/* x where the mask's lanes are set, else 0. */
INLINE vec keep(vec x, ivec mask)
{
    return (vec)((ivec)x & mask);
}

/* The first n floats, or a whole vector's if n is larger; other lanes are 0. */
INLINE vec load(const float *p, size_t n)
{
    vec x = {0};
    if (__builtin_expect(n >= LANES, 1)) {
        memcpy(&x, p, sizeof x);
        return x;
    }
#if LANES == 16
    x = _mm512_maskz_loadu_ps((__mmask16)((1U << n) - 1), p);
#elif LANES == 8
    x = _mm256_maskload_ps(p, (__m256i)(lane_numbers() < (int)n));
#else
    x = (vec){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
#endif
    return x;
}

INLINE void store(float *p, vec x, size_t n)
{
    if (__builtin_expect(n >= LANES, 1)) {
        memcpy(p, &x, sizeof x);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(p, (__mmask16)((1U << n) - 1), x);
#elif LANES == 8
    _mm256_maskstore_ps(p, (__m256i)(lane_numbers() < (int)n), x);
#else
    for (size_t i = 0; i < LANES - 1; i++)
        if (i < n) p[i] = x[i];
#endif
}

/* The larger of each pair of lanes; b if either is NaN. */
INLINE vec larger(vec a, vec b)
{
#if LANES == 16
    return _mm512_max_ps(a, b);
#elif LANES == 8
    return _mm256_max_ps(a, b);
#else
    return (vec)((ivec)keep(a, a > b) | (ivec)keep(b, ~(a > b)));
#endif
}

INLINE vec root(vec x)
{
    for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
    return x;
}

INLINE float total(vec x)
{
#if LANES == 16
    return _mm512_reduce_add_ps(x);
#else
    UNROLL for (int half = LANES / 2; half; half /= 2) for (int i = 0; i < half; i++) x[i] +=
        x[i + half];
    return x[0];
#endif
}

/* e^x for x up to 87, to two units in the last place. NaN stays NaN. */
INLINE vec exponential(vec x)
{
    const float round = 0x1.8p23F + 127; /* leaves the biased exponent in the low bits */
    x = larger(splat(-87), x);
    vec shifted = x * 1.44269504F + round, n = shifted - round;
    vec r = x - n * 0.693359375F + n * 2.12194440e-4F;
    vec p = r * 8.2892906e-3F + 4.1897822e-2F;
    p = (((p * r + 0.16667652F) * r + 0.49999151F) * r + 0.99999970F) * r + 1;
    return p * (vec)((uvec)shifted << 23);
}

/* 1 / x for a finite x of at least 1. */
INLINE vec reciprocal(vec x)
{
#if LANES == 16
    vec guess = _mm512_rcp14_ps(x);
    return guess + guess * (1 - x * guess);
#else
    return 1 / x;
#endif
}

INLINE vec sigmoid(vec x)
{
    return reciprocal(1 + exponential(-larger(splat(-80), x)));
}

INLINE vec tangent(vec x)
{
    return 2 * sigmoid(2 * x) - 1;
}

INLINE float dot(const float *a, const float *b, size_t n)
{
    vec sum = {0};
    for (size_t j = 0; j < n; j += LANES) sum += load(a + j, n - j) * load(b + j, n - j);
    return total(sum);
}

/* y = scale * x, or y += that. */
INLINE void axpy(float *y, const float *x, float scale, size_t n, int add)
{
    for (size_t j = 0; j < n; j += LANES) {
        vec value = scale * load(x + j, n - j);
        store(y + j, add ? load(y + j, n - j) + value : value, n - j);
    }
}
