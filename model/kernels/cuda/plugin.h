/* model/kernels/cuda/plugin.h: what librelix-cuda.so exports, as `rx_cuda`.
 *
 * The back end is a library of its own so that relix starts at once, and starts at all, on a host
 * without CUDA. */
#pragma once

#include "model/kernels/kernels.h"

typedef struct {
    const char *version;
    size_t table_size;
    /* Takes the GPU that `place` names, or else number `neighbour`, counting round. A process
     * keeps the first that it takes. */
    rx_status (*open)(const rx_kernels **out, const rx_place_options *place, rx_error *err);
} rx_cuda_plugin;
