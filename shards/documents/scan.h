/* shards/documents/scan.h: visit every sentence of many documents, on threads and processes.
 *
 * The files are grouped into tasks: one large file, or a run of small ones. A task is cut into
 * batches, which are the same for any number of threads and processes. Each thread reads a task of
 * its own, so files are unpacked side by side, and helps with the others' when none is left.
 * Processes deal the tasks among them, and need not talk. All of them read a task that is too large
 * to deal, and each takes its share of the batches. A pipe is the first process's alone.
 *
 * Batches are visited in no fixed order; a passage's `place` gives the input's. */
#pragma once

#include "shards/documents/document_file.h"
#include "shards/documents/peers.h"
#include "shards/io/file_list.h"

typedef struct {
    const rx_file_list *files;
    rx_document_options reading;
    rx_peers peers;
    size_t threads;
    bool has_notes; /* on its progress, once that takes more than a few seconds, and on its end */
    /* Told of a file or a record that cannot be read, by one thread at a time. The scan goes on. */
    void (*complain)(void *listener, const char *problem);
    void *listener;
} rx_scan;

typedef struct {
    uint64_t documents, sentences;
    uint64_t problems; /* also those past a file's first few, of which nobody is told */
} rx_scan_totals;

typedef struct {
    size_t batch_bytes;
    /* `thread` counts from 0. The passages last for the call, as does what it takes from the arena.
     */
    rx_status (*visit)(void *context, size_t thread, rx_passage *passages, size_t count,
                       rx_arena *arena, rx_error *err);
    void *context;
} rx_scan_visitor;

/* Every process calls it, and all get the same status: a failure if a visitor fails or memory runs
 * out. The first gets the totals of all. */
rx_status rx_scan_run(const rx_scan *scan, rx_scan_visitor visitor, rx_scan_totals *totals,
                      rx_error *err);
