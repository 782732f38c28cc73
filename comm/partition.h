/* comm/partition.h: a row of floats, dealt out to the ranks that own its parts.
 *
 * The row is cut into slices of one length, which go to the ranks in turn. One round of slices is a
 * bucket. A rank keeps its slices end to end, as its shard. The last slices may be short or empty.
 */
#pragma once

#include "base/array.h"

typedef struct {
    size_t count, slice; /* floats in the row, and in a slice, which is at least 1 */
    size_t ranks, place; /* this rank's turn; see rx_reducer_partition */
} rx_partition;

static inline size_t rx_partition_buckets(rx_partition p)
{
    return rx_ceil_div(p.count, p.slice * p.ranks);
}

static inline size_t rx_bucket_start(rx_partition p, size_t bucket)
{
    return bucket * p.slice * p.ranks;
}

/* How many of `count` floats lie in the `length` from `start` on. */
static inline size_t rx_clipped(size_t count, size_t start, size_t length)
{
    return rx_min(length, count - rx_min(start, count));
}

static inline size_t rx_bucket_count(rx_partition p, size_t bucket)
{
    return rx_clipped(p.count, rx_bucket_start(p, bucket), p.slice * p.ranks);
}

/* The floats of a bucket that this rank owns. */
static inline size_t rx_slice_count(rx_partition p, size_t bucket)
{
    return rx_clipped(rx_bucket_count(p, bucket), p.place * p.slice, p.slice);
}

/* Room for a shard whose slices are all whole. */
static inline size_t rx_shard_room(rx_partition p)
{
    return rx_partition_buckets(p) * p.slice;
}
