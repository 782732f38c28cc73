/* shards/vectors/context.h: contextual vectors, one for each token of each sentence of an input
 * file.
 *
 * The file is safetensors, and is mapped, so only the rows in use are in memory:
 *
 *     vectors   F16, BF16 or F32 [tokens, size]   all sentences' rows, end to end
 *     offsets   I64 [sentences + 1]               sentence i has the rows from offsets[i] on
 *     checksums I64 [sentences, 2], optional      CRC-32 of its tokens, each with a NUL after it,
 *                                                 and of the bytes of its rows
 *     sums      I64 [sentences], in version 1     the sum of its tokens' bytes
 *
 * Any number of threads may use an open one. */
#pragma once

#include "base/safetensors.h"
#include "shards/corpus/sentence.h"

enum { RX_MOST_CONTEXT_SIZE = 8192 };

typedef struct {
    rx_path name;
    rx_bytes mapping; /* zeroed if the bytes are borrowed */
    size_t sentences, tokens, size;
    rx_tensor vectors;
    const char *offsets, *sums, *checksums;
} rx_context;

/* Close it after a failure too. */
rx_status rx_context_open(rx_context *context, const char *path, rx_error *err);

/* The same over bytes in memory, which are borrowed. `name` is for messages. */
rx_status rx_context_open_memory(rx_context *context, rx_bytes bytes, const char *name,
                                 rx_error *err);

/* Gives a good sentence the rows for its number, in the guarded arena, or says why they do not fit.
 */
const char *rx_context_attach(const rx_context *context, rx_sentence *sentence, rx_arena *arena);

/* Accepts a zeroed rx_context. */
void rx_context_close(rx_context *context);
