/* model/feed.h: run a panel over a user's file, in bounded memory, keeping its order.
 *
 * The input is cut into chunks, and a round is a run of them. Each thread takes the next chunk and
 * does all its work, so reading overlaps computing. Processes that read the same file can share
 * it: process p of n computes the chunks whose place in a round is p modulo n. */
#pragma once

#include "model/chunk.h"
#include "shards/reader.h"

typedef struct {
    size_t threads, process, processes;
    bool attention;
    bool parse_all; /* give all chunks' sentences; otherwise only products and counts of rejects */
    /* If not NULL, sets the product of a chunk, in its arena, on the thread that computed it. */
    rx_status (*produce)(const void *context, rx_chunk *chunk, rx_error *err);
    const void *context;
    void (*tick)(void); /* as in rx_work */
} rx_feed_options;

typedef struct rx_feed rx_feed;

/* Borrows the panel. *out is NULL on failure. */
rx_status rx_feed_create(rx_feed **out, const rx_panel *panel, const rx_feed_options *options,
                         rx_error *err);

/* The next chunks, which last until the next call; none at the end of the input. A round ends
 * early rather than wait for a writer. Chunks that come with a failure are sound. */
rx_status rx_feed_round(rx_feed *feed, rx_chunk **chunks, size_t *count, rx_reader *reader,
                        rx_error *err);

/* Accepts NULL. */
void rx_feed_destroy(rx_feed *feed);
