/* model/layers/lstm.h: an LSTM layer of H units in each of D directions, over T tokens.
 *
 * The caller applies `input` to all tokens at once, forward and backward, because a first layer
 * does that through layers/input.h. */
#pragma once

#include "model/layers/linear.h"

typedef struct {
    rx_linear input;        /* [D*4H,I] */
    rx_linear recurrent[2]; /* [4H,H] */
    size_t directions;
} rx_lstm;

typedef struct {
    rx_mat gates; /* [T,D*4H] the input's projection; after the backward pass, its gradient */
    rx_recurrence way[2];
} rx_lstm_state;

void rx_lstm_declare(rx_lstm *l, rx_params *p, const char *name, size_t units, size_t inputs,
                     bool both_ways);

/* Writes h[T,D*H], which the backward pass does not need. */
rx_lstm_state rx_lstm_forward(rx_pass *pass, const rx_lstm *l, rx_mat h, rx_mat gates,
                              const rx_sequences *tokens);

/* Uses up dh. */
void rx_lstm_backward(rx_pass *pass, const rx_lstm *l, const rx_lstm_state *state, rx_mat dh);
