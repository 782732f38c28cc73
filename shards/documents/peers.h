/* shards/documents/peers.h: the processes that share one job over documents.
 *
 * The command fills this in from its ranks, so the code that uses it needs no MPI. Call from the
 * main thread. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    size_t process, processes; /* with one process, the rest may be NULL */
    void *group;
    /* Every process calls it. RX_OK if all pass that; otherwise all get one of the failures. */
    rx_status (*agree)(void *group, rx_status status, rx_error *err);
    /* A message is received with the size that it was sent with. */
    void (*send)(void *group, size_t to, const void *bytes, size_t size);
    void (*receive)(void *group, size_t from, void *bytes, size_t size);
} rx_peers;

static inline rx_status rx_peers_agree(const rx_peers *peers, rx_status status, rx_error *err)
{
    return peers->processes > 1 ? peers->agree(peers->group, status, err) : status;
}

/* Every process calls it, with `size` bytes of nothing but uint64_t. The first gets the sums. */
void rx_peers_sum(const rx_peers *peers, void *counts, size_t size);
