#include "shards/documents/peers.h"

#include "base/array.h"

#include <stdint.h>

void rx_peers_sum(const rx_peers *peers, void *counts, size_t size)
{
    uint64_t theirs[4096];
    for (size_t done = 0; peers->processes > 1 && done < size; done += sizeof theirs) {
        uint64_t *sums = (uint64_t *)counts + done / sizeof *sums;
        size_t part = rx_min(size - done, sizeof theirs);
        if (peers->process) peers->send(peers->group, 0, sums, part);
        for (size_t from = 1; !peers->process && from < peers->processes; from++) {
            peers->receive(peers->group, from, theirs, part);
            for (size_t i = 0; i < part / sizeof *sums; i++) sums[i] += theirs[i];
        }
    }
}
