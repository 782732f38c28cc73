/* shards/vectors/word_vectors.h: stream a file of word vectors: GloVe, word2vec text or binary, or
 * fastText. */
#pragma once

#include "shards/io/input.h"

enum { RX_MOST_VECTOR_SIZE = 16384 };

typedef struct {
    size_t size;       /* of each vector */
    uint64_t declared; /* rows, if the file has a header */
    uint64_t rows;     /* read so far */
    uint64_t skipped;  /* among them, those whose word is empty or not UTF-8 */

    rx_input in;
    bool binary;
    size_t values, end; /* where the present row's numbers start and end, in the window */
    rx_word word;
    rx_arena memory;
} rx_vectors;

/* Close it also after a failure. */
rx_status rx_vectors_open(rx_vectors *vectors, const char *path, rx_error *err);
rx_status rx_vectors_open_memory(rx_vectors *vectors, rx_bytes bytes, const char *name,
                                 rx_error *err);

/* Moves to the next row and gives its word, composed, until the next call; "none" at the end. */
rx_status rx_vectors_next(rx_vectors *vectors, rx_word *word, rx_error *err);

/* The present row's `size` numbers. A row that is not wanted is never parsed. */
rx_status rx_vectors_values(rx_vectors *vectors, float *out, rx_error *err);

/* At the end: notes rows that were skipped, or that the header promised in vain. */
void rx_vectors_remark(const rx_vectors *vectors);

/* Accepts a zeroed rx_vectors. */
void rx_vectors_close(rx_vectors *vectors);
