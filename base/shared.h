/* base/shared.h: marks a small function that a GPU's kernels call too. */
#pragma once

#ifdef __CUDACC__
#define RX_SHARED static __host__ __device__ __forceinline__
#define R123_CUDA_DEVICE __host__ __device__
#else
#define RX_SHARED static inline __attribute__((always_inline))
#endif
