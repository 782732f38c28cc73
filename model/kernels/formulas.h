/* model/kernels/formulas.h: the elementwise mathematics of every back end.
 *
 * The including file first names its rx_real: a float on a GPU, a vector of them on a CPU. */
#pragma once

#include "base/shared.h"
#include "model/kernels/kernels.h"

#include <math.h>

typedef struct {
    rx_real in, forget, fresh, out;
} rx_gates;

/* An LSTM's next cell, from the activations. Its state is then `out` times the cell's tanh. */
RX_SHARED rx_real rx_cell(rx_gates g, rx_real before)
{
    return g.in * g.fresh + g.forget * before;
}

/* The gradient of the gates' inputs, given the cell's tanh and the cell before. *dcell comes with
 * the next token's share of this cell's gradient, and leaves with this one's of the cell before. */
RX_SHARED rx_gates rx_cell_back(rx_real *dcell, rx_gates g, rx_real squashed, rx_real before,
                                rx_real dstate)
{
    rx_real dc = *dcell + dstate * g.out * (1 - squashed * squashed);
    rx_gates d = {dc * g.fresh * g.in * (1 - g.in), dc * before * g.forget * (1 - g.forget),
                  dc * g.in * (1 - g.fresh * g.fresh), dstate * squashed * g.out * (1 - g.out)};
    *dcell = dc * g.forget;
    return d;
}

/* The normal distribution's mass beyond |x|, to 1e-7 (Abramowitz and Stegun, 26.2.17), from
 * t = 1 / (1 + RX_TAIL_FACTOR |x|) and its density at x. GELU is x times the mass below x. */
#define RX_TAIL_FACTOR 0.2316419F
#define RX_NORMAL_PEAK 0.39894228F

RX_SHARED rx_real rx_normal_tail(rx_real t, rx_real density)
{
    rx_real sum = (t * 1.330274429F - 1.821255978F) * t + 1.781477937F;
    return ((sum * t - 0.356563782F) * t + 0.319381530F) * t * density;
}

/* One class's part of the margin loss. *length becomes its gradient times `scale`. */
RX_SHARED float rx_margin(float *length, bool present, float scale)
{
    float gap = *length - (present ? 0.9F : 0.1F), weight = present ? 1 : 0.5F;
    if (present ? gap > 0 : gap < 0) gap = 0;
    *length = 2 * scale * weight * gap;
    return weight * gap * gap;
}

/* What the optimisers add to a weight. Their callers are compiled without contraction. */
RX_SHARED float rx_sgd_change(float gradient, const rx_update *u)
{
    return -u->rate * u->scale * gradient;
}

RX_SHARED float rx_adam_change(float *first, float *second, float gradient, const rx_update *u)
{
    float g = u->scale * gradient;
    *first = u->beta1 * *first + (1 - u->beta1) * g;
    *second = u->beta2 * *second + (1 - u->beta2) * g * g;
    return -(u->rate * *first / (sqrtf(*second) * u->root_correction + u->epsilon));
}
