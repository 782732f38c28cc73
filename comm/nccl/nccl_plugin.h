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

/* Queues an operation between a bucket and this rank's slice of it. Rank r's has counts[r] floats.
 */
typedef const char *rx_nccl_operation(void *comm, void *stream, float *to, const float *from,
                                      const size_t *counts, size_t rank, size_t ranks);

typedef struct {
    /* One rank makes a ticket, and all open the communicator with it. Unless *comm is NULL, it must
     * be closed, also after a failure. */
    const char *(*invite)(rx_nccl_ticket *ticket);
    const char *(*open)(void **comm, const rx_nccl_ticket *ticket, size_t rank, size_t ranks);
    /* As rx_reducer_reduce and rx_reducer_gather in comm/reducer.h. Once the communicator is ready,
     * they are on the stream. */
    rx_nccl_operation *reduce_scatter, *gather;
    /* Also reports what has gone wrong in the background. */
    const char *(*poll)(void *comm, bool *ready);
    /* Gives up whatever is unfinished. */
    void (*close)(void *comm);
} rx_nccl_plugin;
