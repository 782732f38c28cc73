/* model/kernels/cuda/queue.cuh: the work that a thread has put off, and the memory that goes along.
 *
 * A thread borrows a queue, with its stream, from enter to leave. Kernels are only written down.
 * When a result is needed, their arguments and the batch go to the card in two copies, the list
 * runs, and the thread waits for it. All functions here do nothing after a failure. */
#pragma once

#include "model/kernels/cuda/graphs.cuh"

namespace rx
{

/* Holds the thread's queue. What follows needs one, and so does any use of what it returns. */
struct Visit {
    Visit();
    ~Visit();
    Visit(const Visit &) = delete;
};

/* The kernel's one parameter will point to a copy of the arguments. */
void queue_kernel(const void *function, Shape shape, const void *arguments, size_t bytes);
void queue_product(const Product &product);

/* Host memory that the caller fills before queueing anything, and where kernels then find it. Both
 * are NULL after a failure. */
struct Staged {
    void *host;
    const void *device;
};

Staged take_staged(size_t bytes);

/* A buffer of the queue's own for the commands of one kernel. Its address changes only when it
 * grows, and its values are then lost. */
enum Scratch { LEFT, RIGHT, RESULT, SCRATCHES };

void *scratch(Scratch which, size_t bytes);

template <class T> T *scratch_of(Scratch which, size_t count)
{
    return static_cast<T *>(scratch(which, count * sizeof(T)));
}

inline rx_mat scratch_matrix(Scratch which, size_t rows, size_t cols)
{
    return rx_mat_of(scratch_of<float>(which, rows * cols), rows, cols);
}

void fill_memory(rx_kernels *k);

} // namespace rx
