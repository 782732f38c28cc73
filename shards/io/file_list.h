/* shards/io/file_list.h: the files that a user's inputs name, with folders opened. */
#pragma once

#include "base/options.h"
#include "base/table.h"

/* A passage's place is its file's number, and then so many bits for its offset there. */
enum { RX_OFFSET_BITS = 40, RX_MOST_FILES = 1 << (64 - RX_OFFSET_BITS) };

typedef struct {
    const char *path;
    uint64_t size; /* on disk */
    bool is_pipe;
} rx_listed_file;

/* Starts zeroed. Free it after a failure too. */
typedef struct {
    RX_ARRAY(rx_listed_file) files;
    uint64_t bytes;
    uint64_t fingerprint; /* of the paths and sizes */
    rx_arena paths;
} rx_file_list;

/* Lists the inputs in their order, and a folder's files at any depth in the order of their names.
 * Names in a folder that start with a dot are left out. "-" is standard input. Fails if an input
 * does not exist; what cannot be read inside a folder is listed, to fail when it is opened. */
rx_status rx_file_list_make(rx_file_list *list, rx_opt_list inputs, rx_error *err);

/* Whether the file at `path` is among them, under any name. */
bool rx_file_list_has(const rx_file_list *list, const char *path);

void rx_file_list_free(rx_file_list *list);
