/* shards/context.h: contextual vectors, one for each token of each sentence of an input file.
 *
 * The file is safetensors, and is mapped, so only the rows in use are in memory:
 *
 *     vectors   F16, BF16 or F32 [tokens, size]   all sentences' rows, end to end
 *     offsets   I64 [sentences + 1]               sentence i has rows offsets[i] to offsets[i + 1]
 * - 1 sums      I64 [sentences], optional         the sum of the UTF-8 bytes of its tokens, as a
 * check
 *
 * Any number of threads may use an open one. */
#pragma once

#include "base/file.h"
#include "shards/sentence.h"

enum { RX_MOST_CONTEXT_SIZE = 8192 };

typedef struct {
    rx_path name;
    rx_bytes file;
    size_t sentences, tokens, size;
    const char *vectors, *offsets, *sums;
    int type;
} rx_context;

/* Close it after a failure too. */
rx_status rx_context_open(rx_context *context, const char *path, rx_error *err);

/* Gives a good sentence the rows for its number, in the guarded arena, or says why they do not fit.
 */
const char *rx_context_attach(const rx_context *context, rx_sentence *sentence, rx_arena *arena);

/* Accepts a zeroed rx_context. */
void rx_context_close(rx_context *context);
