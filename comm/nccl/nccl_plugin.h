/* comm/nccl/nccl_plugin.h: what librelix-nccl.so exports, as `rx_nccl`.
 *
 * Each function returns NULL, or the cause of a failure. They use the calling thread's GPU. */
#pragma once

#include <stddef.h>

typedef struct {
    char bytes[128];
} rx_nccl_ticket;

typedef struct {
    /* One rank makes a ticket, and all open the communicator with it. */
    const char *(*invite)(rx_nccl_ticket *ticket);
    const char *(*open)(void **comm, const rx_nccl_ticket *ticket, size_t rank, size_t ranks);
    /* As in comm/tensors.h, but only queued. */
    const char *(*sum)(void *comm, void *stream, float *values, size_t count);
    const char *(*share)(void *comm, void *stream, float *all, const size_t *counts, size_t ranks,
                         size_t width);
    void (*close)(void *comm);
} rx_nccl_plugin;
