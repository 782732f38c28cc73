/* shards/kg/names.h: read the names of a knowledge base's entities. */
#pragma once

#include "shards/io/input.h"

/* Receives each name with its entity's id. The arena is guarded, and all three last for the call.
 */
typedef struct {
    rx_status (*take)(void *context, rx_word id, rx_word name, rx_arena *arena, rx_error *err);
    void *context;
} rx_name_sink;

/* Reads a table whose rows are an id and then its names, or a list of names, each its own id. With
 * a header, only the columns of ids, names and aliases are read, in any order. */
rx_status rx_names_read_table(rx_input *in, rx_name_sink sink, rx_error *err);
