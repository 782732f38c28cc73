/* model/kernels/cpu/vec.h: the vector type of the instruction set being compiled for.
 *
 * Every file in this folder is compiled once for each set, with RX_ISA naming it. Only this header
 * and the product's tile tell them apart. */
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

INLINE float greatest(vec x)
{
#if LANES == 16
    return _mm512_reduce_max_ps(x);
#else
    for (int i = 1; i < LANES; i++) x[0] = x[i] > x[0] ? x[i] : x[0];
    return x[0];
#endif
}

#define LOG2_E 1.44269504F

/* Each step is a loop over a few vectors, which puts independent chains side by side. */
enum { ABREAST = 4 };
#define EACH(n) UNROLL for (int i = 0; i < (n); i++)

/* x[i] = 2^x[i] for x[i] up to 127, to two units in the last place. NaN stays NaN. */
INLINE void powers_of_two(vec x[], const int n)
{
    const float round = 0x1.8p23F + 127; /* leaves the biased exponent in the low bits */
    static const float terms[] = {5.55073358e-2F, 0.240222424F, 0.693147004F, 1};
    vec whole[ABREAST], p[ABREAST];
    EACH (n) x[i] = larger(splat(-125), x[i]);
    EACH (n) whole[i] = x[i] + round;
    EACH (n) x[i] -= whole[i] - round;
    EACH (n) p[i] = x[i] * 1.32647273e-3F + 9.67151299e-3F;
    UNROLL for (int term = 0; term < 4; term++) EACH (n) p[i] = p[i] * x[i] + terms[term];
    EACH (n) x[i] = p[i] * (vec)((uvec)whole[i] << 23);
}

INLINE vec exponential(vec x)
{
    x *= LOG2_E;
    powers_of_two(&x, 1);
    return x;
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

/* x[i] = tanh(x[i]) if bit i of `tangents` is set, and else its logistic sigmoid. */
INLINE void activate(vec x[], const int n, const unsigned tangents)
{
    EACH (n) x[i] = larger(splat(-40), x[i]) * (tangents >> i & 1 ? -2 * LOG2_E : -LOG2_E);
    powers_of_two(x, n);
    EACH (n) x[i] = reciprocal(1 + x[i]);
    EACH (n)
        if (tangents >> i & 1) x[i] = 2 * x[i] - 1;
}

INLINE vec tangent(vec x)
{
    activate(&x, 1, 1);
    return x;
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
