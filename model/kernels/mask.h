/* model/kernels/mask.h: dropout masks, which every back end must draw alike. */
#pragma once

#include "base/random.h"

enum { RX_MASK_BITS = 128, RX_MASK_DIGITS = 16 };

/* The chance of keeping a value, in 65536ths. The rate is from 0 to 0.99. */
RX_SHARED uint32_t rx_mask_odds(float rate)
{
    return (1U << RX_MASK_DIGITS) - (uint32_t)(rate * (1 << RX_MASK_DIGITS));
}

RX_SHARED float rx_mask_scale(uint32_t odds)
{
    return (float)(1 << RX_MASK_DIGITS) / (float)odds;
}

/* Which of a row's values 128 * chunk onwards are kept. Fair bits are combined along the binary
 * digits of the odds, lowest first, so the usual rate of a half takes one draw. */
RX_SHARED philox4x32_ctr_t rx_mask_bits(uint64_t key, uint32_t site, uint32_t position,
                                        uint32_t chunk, uint32_t odds)
{
    uint32_t start = odds >> RX_MASK_DIGITS ? ~0U : 0;
    philox4x32_ctr_t kept = {{start, start, start, start}};
    for (int digit = rx_lowest_bit(odds); digit < RX_MASK_DIGITS; digit++) {
        philox4x32_ctr_t fair =
            rx_random_bits(key, (uint64_t)site << 32 | position, (uint64_t)digit << 32 | chunk);
        for (int i = 0; i < 4; i++)
            kept.v[i] = odds >> digit & 1 ? kept.v[i] | fair.v[i] : kept.v[i] & fair.v[i];
    }
    return kept;
}

/* A transformer drops a tenth of many more values, where Philox would cost as much as its products.
 * There a value is kept if RX_MASK_HASH of its counter is at least the threshold. The macros take
 * a uint32_t, or a vector of them. */
#define RX_MASK_COUNTER(seed, site, column) ((seed) + (site)*0x85EBCA6BU + (column)*0x9E3779B1U)
#define RX_MASK_HASH(x) \
    ((x) ^= (x) >> 16, (x) *= 0x21F0AAADU, (x) ^= (x) >> 15, (x) *= 0x735A2D97U, (x) >> 8)

RX_SHARED uint32_t rx_mask_threshold(float rate)
{
    return (uint32_t)(rate * 0x1p24F);
}
