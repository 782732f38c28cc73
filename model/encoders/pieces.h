/* model/encoders/pieces.h: a microbatch's texts as a transformer's input.
 *
 * Words are cut into pieces, and a word's state is that of its first. Where the encoder is told of
 * the pair, its head stands between two @ and its tail between two #, with their types inside if
 * the model has typed marks: `@ * person * Ada @` and `# ^ place ^ Bonn #` (Zhou and Chen 2022).
 *
 * A text that is longer than the encoder can read becomes windows that overlap by a quarter. Each
 * wanted piece is taken from the window in which it is the most central, and a pair that fits gets
 * a window of its own around it. */
#pragma once

#include "model/network.h"

/* A word has no capital, or starts with its only one, or has only capitals, or is mixed. */
enum { RX_LOWER, RX_CAPITALISED, RX_UPPER, RX_MIXED_CASE, RX_SHAPES };

/* Rows of pieces, window by window. The arrays are on the host. */
typedef struct {
    rx_sequences windows;
    int32_t *places; /* in the window */
    uint32_t *seeds; /* of dropout */
} rx_piece_rows;

typedef struct {
    rx_piece_rows all;
    int32_t *ids, *shapes; /* of all; the latter is that of a piece's word */
    /* The pieces whose states the head reads: each word's first, or the two opening marks. */
    rx_piece_rows wanted;
    int32_t *rows; /* by wanted piece: its row among all */
} rx_pieces;

rx_pieces rx_pieces_of(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch);

/* Whether the tail's opening mark comes before the head's. */
bool rx_tail_opens_first(const rx_model *model, const rx_example *example);
