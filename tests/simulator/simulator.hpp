/* tests/simulator/simulator.hpp: a stand-in for a GPU, on which the CUDA back end's source runs.
 *
 * It checks the back end's logic: indices, barriers, alignment, queueing, graphs, and what is on
 * which side of the bus. It says nothing about speed, about the compiled GPU code, or about how the
 * real driver, cuBLAS and NCCL behave.
 *
 * Kernels run in a second process, so the host cannot read the card's memory nor a kernel the
 * host's. Nothing happens on a stream before it is waited for. Fresh memory holds NaNs.
 *
 * The environment sets the hardware: SIMULATED_GPUS (1), SIMULATED_MAJOR (9), SIMULATED_PROCESSORS
 * (8) and SIMULATED_MIB (4096). SIMULATED_FAULT is the number of waits after which the card fails,
 * and SIMULATED_NCCL_FAULT that of NCCL's operations, of which its start is the first; with
 * SIMULATED_NCCL_SILENT=1 it then hangs without a word. With SIMULATED_IDLE=1 no kernel runs and
 * memory holds zeros, which leaves the host's share of the time. With SIMULATED_COUNTS=1 the last
 * line of standard error counts the calls. */
#pragma once

#include <cstddef>
#include <cuda_runtime.h>
#include <functional>

/* Of the thread that is running. */
extern uint3 threadIdx, blockIdx, gridDim;

namespace simulator
{

/* ---- threads.cpp, in the card's process ---- */

struct Launch {
    void (*function)(const void *);
    const void *argument;
    unsigned blocks, threads, cluster, shared_bytes;
};

/* Ends the process if the threads deadlock, or write past their shared memory. */
void run(const Launch &what);

enum Scope { WARP, BLOCK, CLUSTER };
void barrier(Scope scope);
char *shared_memory();

/* Shows every lane of the warp what each has passed. The result lasts until the next call. */
struct Message {
    alignas(8) char bytes[24];
};
const Message *exchange(const void *mine, size_t bytes);

/* ---- device.cpp ---- */

struct Product {
    const void *a, *b;
    float *c;
    int m, n, k, lda, ldb, ldc;
    bool transpose_a, transpose_b, bf16;
    float alpha, beta;
};

long setting(const char *name, long otherwise);

/* These are for one thread at a time. Work fails, for good, if it crashes the card's process. */
bool compute(const Launch &launch);
bool compute(const Product &product);
void *allocate(size_t bytes);
bool release(void *block);
size_t bytes_left();

/* Where the host can reach these bytes of the card, or NULL if they are not within one block. */
char *window(const void *device, size_t bytes);

/* ---- runtime.cpp ---- */

/* Work on a stream tells whether it succeeded. It holds up the stream until it may start. */
cudaError_t enqueue(cudaStream_t stream, const std::function<bool()> &work,
                    const std::function<bool()> &may_start = {});

/* The GPU that the calling thread has chosen, or -1. */
int current_gpu();

} // namespace simulator
