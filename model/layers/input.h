/* model/layers/input.h: embeddings side by side, dropped, and projected by a linear layer.
 *
 * Outside training, on a CPU, each table row's share of the projection is a constant. It is
 * computed once for a pass, and kept for later ones if the row is frequent. A token's projection is
 * a sum of such shares, which is the same whether or not they were there already. */
#pragma once

#include "model/layers/linear.h"

enum { RX_MOST_TABLES = RX_MOST_WAYS };

typedef struct {
    rx_mat tables[RX_MOST_TABLES];      /* the word table first; others may have no columns */
    const int32_t *ids[RX_MOST_TABLES]; /* on the host, one for each row */
    rx_mat extra; /* more columns after the tables', which differ from row to row; or none */
    const rx_sequences *rows;
    uint32_t number; /* which of the network's inputs this is; also its dropout site */
    bool drop;
    rx_mat x; /* set by the forward pass, for the backward one */
} rx_embedding;

rx_mat rx_embedding_forward(rx_pass *pass, rx_embedding *input, const rx_linear *l);

/* Returns the gradient of `extra`. */
rx_mat rx_embedding_backward(rx_pass *pass, const rx_embedding *input, const rx_linear *l,
                             rx_mat dy);
