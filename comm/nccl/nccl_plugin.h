/* comm/nccl/nccl_plugin.h: what librelix-nccl.so exports, as `rx_nccl`.
 *
 * Each function returns NULL, or the cause of a failure. They use the calling thread's GPU. None
 * waits for another rank, so that a rank which fails cannot leave the others hanging inside NCCL:
 * after each, call `poll` until the communicator is ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char bytes[128];
} rx_nccl_ticket;

typedef struct {
    /* One rank makes a ticket, and all open the communicator with it. Unless *comm is NULL, it must
     * be closed, also after a failure. */
    const char *(*invite)(rx_nccl_ticket *ticket);
    const char *(*open)(void **comm, const rx_nccl_ticket *ticket, size_t rank, size_t ranks);
    /* As in comm/tensors.h. Once the communicator is ready, they are on the stream. */
    const char *(*sum)(void *comm, void *stream, float *values, size_t count);
    const char *(*share)(void *comm, void *stream, float *all, const size_t *counts, size_t ranks,
                         size_t width);
    /* Also reports what has gone wrong in the background. */
    const char *(*poll)(void *comm, bool *ready);
    /* Gives up whatever is unfinished. */
    void (*close)(void *comm);
} rx_nccl_plugin;
