/* base/shared.h: marks a small function that a GPU's kernels call too. */
#pragma once

#ifdef __CUDACC__
#define RX_SHARED static __host__ __device__ __forceinline__
#define R123_CUDA_DEVICE __host__ __device__
#else
#define RX_SHARED static inline __attribute__((always_inline))
#endif

/* The place of the lowest bit that is set. There must be one. */
RX_SHARED int rx_lowest_bit(unsigned bits)
{
#ifdef __CUDA_ARCH__
    return __ffs((int)bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}
