/* Takes the place of the back end's header of this name, on the simulator. */
#pragma once

#include "tests/simulator/simulator.hpp"

#include <cmath>
#include <cstring>
#include <cuda_bf16.h>

#undef __launch_bounds__
#define __launch_bounds__(threads) // NOLINT(bugprone-reserved-identifier)

namespace rx
{

using simulator::shared_memory;

template <class T> T from_lane(T value, unsigned lane)
{
    memcpy(&value, simulator::exchange(&value, sizeof value)[lane].bytes, sizeof value);
    return value;
}

inline void sync_warp()
{
    simulator::barrier(simulator::WARP);
}

inline void sync_block()
{
    simulator::barrier(simulator::BLOCK);
}

inline void sync_team(unsigned blocks)
{
    simulator::barrier(blocks > 1 ? simulator::CLUSTER : simulator::BLOCK);
}

/* mma.m16n8k16, by the PTX manual's account of which lane has which element. */
inline void multiply_fragments(float c[4], uint4 a, uint2 b)
{
    const unsigned mine[] = {a.x, a.y, a.z, a.w, b.x, b.y};
    const simulator::Message *lanes = simulator::exchange(mine, sizeof mine);
    auto element = [&](unsigned group, unsigned k, unsigned index) {
        __nv_bfloat16 values[12];
        memcpy((void *)values, lanes[4 * group + k % 8 / 2].bytes, sizeof values);
        return (float)values[index + k % 2];
    };
    unsigned lane = threadIdx.x % 32;
    for (unsigned i = 0; i < 4; i++) {
        unsigned row = lane / 4 + (i < 2 ? 0 : 8), col = lane % 4 * 2 + i % 2;
        for (unsigned k = 0; k < 16; k++)
            c[i] += element(row % 8, k, (row < 8 ? 0 : 2) + (k < 8 ? 0 : 4)) *
                    element(col, k, k < 8 ? 8 : 10);
    }
}

inline float exponential(float x)
{
    return expf(x);
}

inline float reciprocal(float x)
{
    return 1 / x;
}

} // namespace rx
