/* model/kernels/cuda/tiles.cuh: a warp's product of 16 by 16 weights with 8 vectors.
 *
 * A tile's weights are stored in the order that its lanes read them, so that reading them never
 * conflicts in shared memory. In both precisions a lane's results are those of
 * multiply_fragments. */
#pragma once

#include "model/kernels/cuda/kernel.cuh"

namespace rx
{

constexpr unsigned SIDE = 16, TILE = SIDE * SIDE, VECTORS = 8;

struct Place {
    unsigned row, col;
};

template <class Real> struct Tile;

/* The vectors are `pitch` values apart, which is 16 bytes more than a whole number of tiles. */
template <> struct Tile<bf16> {
    RX_DEVICE static Place place_of(unsigned at)
    {
        unsigned lane = at / 8, pair = at % 8 / 2;
        return {lane / 4 + pair % 2 * 8, lane % 4 * 2 + at % 2 + pair / 2 * 8};
    }

    uint4 a;

    RX_DEVICE Tile(const bf16 *weights, unsigned lane) : a(((const uint4 *)weights)[lane])
    {
    }

    RX_DEVICE void apply(float c[4], const bf16 *vectors, unsigned pitch, unsigned lane) const
    {
        const unsigned *b = (const unsigned *)(vectors + (size_t)(lane / 4 * pitch)) + lane % 4;
        multiply_fragments(c, a, {b[0], b[4]});
    }
};

template <> struct Tile<float> {
    RX_DEVICE static Place place_of(unsigned at)
    {
        return {at / 4 % SIDE, at / (4 * SIDE) * 4 + at % 4};
    }

    Quad a[2][4];

    RX_DEVICE Tile(const float *weights, unsigned lane)
    {
        RX_FOUR (quad) {
            a[0][quad] = ((const Quad *)weights)[quad * SIDE + lane / 4];
            a[1][quad] = ((const Quad *)weights)[quad * SIDE + lane / 4 + 8];
        }
    }

    RX_DEVICE void apply(float c[4], const float *vectors, unsigned pitch, unsigned lane) const
    {
        RX_FOUR (i) {
            const Quad *b = (const Quad *)(vectors + (size_t)((lane % 4 * 2 + i % 2) * pitch));
            RX_FOUR (quad)
                RX_FOUR (e) c[i] += a[i / 2][quad].at[e] * b[quad].at[e];
        }
    }
};

} // namespace rx
