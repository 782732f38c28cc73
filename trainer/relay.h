/* trainer/relay.h: share a user's file among the ranks, and bring the results back in order. */
#pragma once

#include "comm/group.h"
#include "model/feed.h"

typedef struct {
    const char *path; /* NULL for standard input */
    rx_reader_options reading;
    rx_feed_options feed; /* `parse_all` counts on the first rank only */
    /* Called on the first rank for each chunk in turn, and then with NULL after each round. */
    rx_status (*take)(void *context, const rx_chunk *chunk, rx_error *err);
    void *context;

    /* Results, on the first rank. */
    size_t rejected;
} rx_relay;

/* The input's name in messages. */
const char *rx_relay_name(const rx_relay *relay);

/* Collective. Every rank reads a regular file for itself; a pipe is the first rank's alone. What
 * was read before a fault is still taken. */
rx_status rx_relay_run(rx_relay *relay, const rx_panel *panel, rx_group *group, rx_error *err);
