/* model/kernels/cuda/device.cuh: the process's GPU, its memory, and its failures. */
#pragma once

#include "base/shared.h"

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <shared_mutex>

extern "C" {
#include "base/array.h"
#include "model/kernels/cuda/plugin.h"
}

namespace rx
{

struct Card {
    int number;
    unsigned processors, shared_bytes; /* the latter is the most that one block can have */
    bool clusters;
    bool recovers; /* see rx_place_options */
    rx_device device;
    /* Taking and releasing memory can wait for the whole card, which a stream that is being
     * captured does not allow. Captures share this lock. */
    std::shared_mutex lock;
};

extern Card card;

/* Fills in `card`, but for its device's functions. Later calls only check that it is the one
 * asked for. */
rx_status open_card(const rx_place_options *place, rx_error *err);

/* A failure breaks the card for good: no thread queues more work, and every later status is that
 * failure. If the card recovers, a shortage of memory stops only the thread that met it, and only
 * until that thread forgets it. */
void run_short(const char *format, ...) __attribute__((format(printf, 1, 2)));
void forget_shortage();
bool broken();
bool failed(); /* in either way */
rx_status status(rx_error *err);

/* These note a failure, and tell whether there was none. */
bool check(cudaError_t result, const char *what);
bool check(cublasStatus_t result, const char *what);

/* NULL after a failure. Pinned memory is the host's, and copies from it do not wait. */
void *take_memory(size_t bytes);
void *take_pinned(size_t bytes);
void release_memory(void *device, void *pinned);

} // namespace rx
