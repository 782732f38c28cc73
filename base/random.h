/* base/random.h: counter-based random numbers (Philox 4x32-10).
 *
 * A draw is a pure function of a key and a counter, so no result depends on which rank or thread
 * draws it, or on what was drawn before. */
#pragma once

#include "base/shared.h"

#include <Random123/philox.h>
#include <stddef.h>
#include <stdint.h>

/* What a key is for. New uses go at the end: these numbers decide every seeded result. */
typedef enum {
    RX_RANDOM_WEIGHTS,
    RX_RANDOM_DROPOUT,
    RX_RANDOM_FRAMES,
    RX_RANDOM_WINDOW,
    RX_RANDOM_BATCHES,
    RX_RANDOM_NEGATIVES,
    RX_RANDOM_CORPUS,
    RX_RANDOM_BOOTSTRAP,
    RX_RANDOM_TRIPLES,
} rx_random_use;

/* 128 random bits, in v[0..3]. */
RX_SHARED philox4x32_ctr_t rx_random_bits(uint64_t key, uint64_t a, uint64_t b)
{
    philox4x32_key_t k = {{(uint32_t)key, (uint32_t)(key >> 32)}};
    philox4x32_ctr_t c = {{(uint32_t)a, (uint32_t)(a >> 32), (uint32_t)b, (uint32_t)(b >> 32)}};
    return philox4x32(c, k);
}

/* 64 random bits, which also serve as a further key. */
static inline uint64_t rx_random(uint64_t key, uint64_t a, uint64_t b)
{
    philox4x32_ctr_t bits = rx_random_bits(key, a, b);
    return (uint64_t)bits.v[1] << 32 | bits.v[0];
}

/* 32 random bits as a number in (0, 1), exactly. */
static inline float rx_random_unit(uint32_t bits)
{
    return ((float)(bits >> 9) + 0.5F) * 0x1p-23F;
}

/* A sequence of draws under one key. */
typedef struct {
    uint64_t key, drawn;
} rx_rng;

static inline rx_rng rx_rng_of(uint64_t seed, rx_random_use use, uint64_t index)
{
    return (rx_rng){rx_random(seed, use, index), 0};
}

/* In [0, n). */
static inline size_t rx_rng_below(rx_rng *s, size_t n)
{
    return (size_t)((__uint128_t)rx_random(s->key, s->drawn++, 0) * n >> 64);
}

/* Fills order with 0..n-1, shuffled. */
static inline void rx_rng_permutation(rx_rng *s, uint32_t *order, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        size_t j = rx_rng_below(s, i + 1);
        if (j != i) order[i] = order[j];
        order[j] = (uint32_t)i;
    }
}
