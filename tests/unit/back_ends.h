/* tests/unit/back_ends.h: the kernel tables that a test program checks, and memory for them. */
#pragma once

#include "model/kernels/kernels.h"

/* They are the CPU's, or with the argument --gpu a GPU's. Without a GPU that ends the program as
 * skipped. */
void choose_back_ends(int argc, char **argv);

/* NULL past the last. */
const rx_kernels *back_end(size_t index);

bool is_bf16(const rx_kernels *k);

/* A test writes its operands to memory from mirror_take, calls mirror_push, gives the kernels
 * their own addresses for them, and calls mirror_pull to see the results. */
void mirror_open(const rx_kernels *k);
void *mirror_take(size_t bytes);
void *mirror_copy(const void *values, size_t bytes);
void mirror_push(void);
void mirror_pull(void);
void mirror_close(void);

void *there(const void *host);
rx_mat mat_there(rx_mat host);

/* The sequences with these count + 1 starts, where kernels can read them after the next push. */
rx_ragged ragged_there(const int32_t *start, size_t count);
