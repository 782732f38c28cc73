/* model/kernels/cuda/hardware.cuh: the GPU's own instructions, as far as the kernels use them. */
#pragma once

#include <cuda_runtime.h>

namespace rx
{

/* The block's dynamic shared memory. */
__device__ __forceinline__ char *shared_memory()
{
    extern __shared__ __align__(16) char memory[];
    return memory;
}

/* The value that another lane passes. All lanes of the warp call it. */
template <class T> __device__ __forceinline__ T from_lane(T value, unsigned lane)
{
    return __shfl_sync(~0U, value, (int)lane);
}

/* Each of these waits for the other threads, and shows them this one's writes. A team is a cluster
 * of blocks, and before Hopper a single block. */
__device__ __forceinline__ void sync_warp()
{
    __syncwarp();
}

__device__ __forceinline__ void sync_block()
{
    __syncthreads();
}

__device__ __forceinline__ void sync_team(unsigned blocks)
{
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
        __cluster_barrier_arrive();
        __cluster_barrier_wait();
        return;
    }
#endif
    (void)blocks;
    __syncthreads();
}

/* c[16,8] += a[16,16] b[16,8] in bf16, by a warp. With g = lane / 4 and t = 2 * (lane % 4), a lane
 * holds pairs that start at a[g,t], a[g+8,t], a[g,t+8], a[g+8,t+8]; b[t,g], b[t+8,g]; and
 * c[g,t], c[g+8,t]. */
__device__ __forceinline__ void multiply_fragments(float c[4], uint4 a, uint2 b)
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

__device__ __forceinline__ float exponential(float x)
{
    return __expf(x);
}

__device__ __forceinline__ float reciprocal(float x)
{
    return __fdividef(1, x);
}

} // namespace rx
