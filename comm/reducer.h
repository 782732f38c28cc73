/* comm/reducer.h: send each part of a gradient to the rank that owns it, and the owners' results
 * back to all.
 *
 * An owner adds the ranks' values in fp32 and in a fixed order, so one layout of ranks always gives
 * the same bits, on any network. If all hosts have equally many ranks, those of a host first sum
 * among themselves through shared memory, and so each host sends a gradient only once. Where every
 * rank has a GPU of its own, buckets go from card to card through NCCL, in fp32.
 *
 * Every call is collective, unless it says otherwise, and is complete on return. Use a reducer from
 * one thread at a time. If it runs out of memory, it ends the job with a message.
 */
#pragma once

#include "comm/devices.h"
#include "comm/partition.h"

#include <stdint.h>

typedef struct rx_reducer rx_reducer;

/* Borrows the group, whose devices must be attached by now. If the first rank passes `bf16`, values
 * are rounded to bfloat16 to travel between hosts. */
rx_reducer *rx_reducer_create(rx_group *group, bool bf16);

/* Not collective. The group's ranks in the order of their places. The first is the group's first.
 */
rx_group *rx_reducer_owners(const rx_reducer *r);

/* Not collective. */
rx_partition rx_reducer_partition(const rx_reducer *r, size_t count, size_t slice);

/* ---- Buckets, in the back end's memory ---- */

/* Reduce-scatter: writes to `shard` this rank's slice of a bucket of the sum of all ranks' `row`.
 */
void rx_reducer_reduce(rx_reducer *r, float *shard, const float *row, rx_partition p,
                       size_t bucket);

/* Allgather: fills `values` with a bucket, from all ranks' shards. Each gets the same bits, so an
 * owner gets its own slice as it was rounded for the others. */
void rx_reducer_gather(rx_reducer *r, float *values, const float *shard, rx_partition p,
                       size_t bucket);

/* ---- Rows of a table, whose owner's place is the row's id modulo the ranks ---- */

typedef struct {
    const int32_t *ids;  /* on the host */
    const float *values; /* [count,width] */
    size_t count, width;
} rx_table_rows;

/* Both take rows in the back end's memory. The first sends each row to its owner. The second sends
 * all rows to all ranks, given each place's count. */
void rx_reducer_send_rows(rx_reducer *r, rx_table_rows rows);
void rx_reducer_gather_rows(rx_reducer *r, rx_table_rows rows, const size_t *counts);

/* Not collective. Gives the rows that the call before received, on the host and in the order of the
 * senders' places: as many at a time as stay in the cache, and none after the last. */
rx_table_rows rx_reducer_next_rows(rx_reducer *r);

/* ---- Checkpoints, which are exact. `row` is on the first rank's host, and NULL on the others ----
 */

/* Between the shards, in the back end's memory, and a row with room for whole buckets. */
void rx_reducer_collect(rx_reducer *r, float *row, const float *shard, rx_partition p);
void rx_reducer_scatter(rx_reducer *r, float *shard, const float *row, rx_partition p);

/* Copies the row to every rank's `values`, in the back end's memory. */
void rx_reducer_broadcast(rx_reducer *r, float *values, const float *row, size_t count);

/* Accepts NULL. */
void rx_reducer_destroy(rx_reducer *r);
