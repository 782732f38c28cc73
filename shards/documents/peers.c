#include "shards/documents/peers.h"

#include <assert.h>
#include <stdint.h>

void rx_peers_sum(const rx_peers *peers, void *counts, size_t size)
{
    uint64_t theirs[16], *sums = counts;
    assert(size <= sizeof theirs);
    if (peers->process) peers->send(peers->group, 0, counts, size);
    for (size_t from = 1; !peers->process && from < peers->processes; from++) {
        peers->receive(peers->group, from, theirs, size);
        for (size_t i = 0; i < size / sizeof *sums; i++) sums[i] += theirs[i];
    }
}
