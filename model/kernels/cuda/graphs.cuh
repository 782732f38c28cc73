/* model/kernels/cuda/graphs.cuh: runs lists of commands on a stream, as graphs where they recur.
 *
 * A command holds nothing that changes from batch to batch: a kernel reads its arguments from
 * device memory and strides over whatever rows it finds there, and a product has fixed buffers
 * and a rounded size. So the steps of a run fall into a few lists, each replayed by one call. */
#pragma once

#include "model/kernels/cuda/device.cuh"

namespace rx
{

struct Shape {
    unsigned blocks, threads, team, shared_bytes;
};

/* Row-major c[m,n] = a b over k, where either operand may be stored transposed. No row has a gap.
 * Of several such products, the a's and the c's follow each other. */
struct Product {
    const void *a, *b;
    float *c;
    int m, n, k, transpose_a, transpose_b;
    cudaDataType type; /* of the operands */
    long long count, b_stride;
};

struct Command {
    const void *function, *arguments; /* NULL for a product */
    Shape shape;
    Product product;
};

struct Stream {
    cudaStream_t handle;
    cublasHandle_t blas;
    void *workspace; /* its own keeps cuBLAS's sums in one order */
    bool ready;
    struct Known {
        uint64_t hash;
        cudaGraphExec_t graph; /* NULL while the list has been seen only once */
    } known[1024];             /* by hash; a new list takes the place of the one there */
};

/* For a zeroed stream, which then lasts as long as the process. It makes what is still missing. */
void open_stream(Stream *stream);

/* Queues the commands. The stream must be idle but for copies. */
void submit(Stream *stream, const Command *commands, size_t count);

} // namespace rx
