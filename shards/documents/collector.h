/* shards/documents/collector.h: bring what threads and processes find in sentences to the first
 * process, in the order of its keys.
 *
 * Each thread sorts its own findings on disk, and writes each sentence to a file of its own once,
 * however many findings it has. The first process then merges its threads' streams with those of
 * the other processes, which send theirs only as far as it reads. Temporary files are in $TMPDIR,
 * and have no names. */
#pragma once

#include "shards/documents/document_file.h"
#include "shards/documents/peers.h"
#include "shards/io/sorter.h"

typedef struct {
    rx_sort_key key; /* distinct over all processes */
    rx_bytes data;   /* not aligned */
    /* Of its passage. */
    rx_word document, sentence; /* the second as the document has it; both end in a NUL */
    uint64_t start;
} rx_finding;

typedef struct rx_collector rx_collector;

/* Each thread holds about `memory` bytes. Borrows the peers. *out is NULL on failure. */
rx_status rx_collector_create(rx_collector **out, const rx_peers *peers, size_t threads,
                              size_t memory, rx_error *err);

/* Copies a finding. Each thread passes its own number, and a passage's findings in a row. */
rx_status rx_collector_add(rx_collector *collector, size_t thread, const rx_passage *passage,
                           rx_sort_key key, rx_bytes data, rx_error *err);

/* Every process calls it, after all have agreed that adding went well. On the first it calls
 * `read`, which takes as many findings as it likes with rx_collector_next. All get the same status.
 */
rx_status rx_collector_merge(rx_collector *collector,
                             rx_status (*read)(void *context, rx_error *err), void *context,
                             rx_error *err);

/* The next finding, which lives until the next call; NULL after the last. */
rx_status rx_collector_next(rx_collector *collector, const rx_finding **finding, rx_error *err);

/* Accepts NULL. */
void rx_collector_destroy(rx_collector *collector);
