/* shards/io/json_stream.h: cut JSON records out of a stream without parsing them.
 *
 * Records may be lines, objects one after another, the items of an array, or the items of the
 * arrays in one object, as in FewRel. A broken line ends at its newline, so reading goes on. */
#pragma once

#include "shards/io/input.h"

/* Starts zeroed. */
typedef struct {
    bool grouped; /* set by the caller: the file is one object of arrays */
    bool in_object, in_array;
    char group[256]; /* the present array's key, as JSON; empty unless grouped */
} rx_json_stream;

/* Whether a line can open a file of JSON records. It may be cut short. */
bool rx_json_stream_starts(rx_word line);

/* If the input opens with {"key": [{...}, the offset and size of that inner object; else size 0. */
size_t rx_json_stream_first_inner(rx_input *in, size_t *offset);

/* Skips to the next record and returns its size, or 0 at the end. */
size_t rx_json_stream_cut(rx_json_stream *stream, rx_input *in);
