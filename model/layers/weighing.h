/* model/layers/weighing.h: attention that scales rows instead of pooling them (Zhang et al. 2018).
 *
 * x is h with each row weighted by a softmax of h . r, which has a mean of 1 in each run of rows.
 */
#pragma once

#include "model/layers/linear.h"

typedef struct {
    rx_mat h, x; /* outside training they may be the same */
    rx_ragged runs;
    rx_mat weights; /* set by the forward pass */
} rx_weighing;

void rx_weighing_forward(rx_pass *pass, rx_weighing *w, rx_mat r);

/* Turns the gradient of x, which is in its place, into that of h. */
void rx_weighing_backward(rx_pass *pass, const rx_weighing *w, rx_mat r);
