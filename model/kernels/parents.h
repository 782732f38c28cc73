/* model/kernels/parents.h: what every back end's routing does for one parent capsule.
 *
 * With a 1 appended to each child u, and b_j to W_j, a vote is W_j u. So a parent's input is W_j
 * times a weighted sum of children, and a logit is u . pull_j, where pull_j sums W_j^T v_j over
 * the iterations so far. Sums and pulls have d + 1 values. */
#pragma once

#include "model/kernels/kernels.h"

#include <math.h>

#define RX_TINY 1e-12F

/* squash(x) = gain * x, from the square of x's length; the slope is twice gain's derivative. These
 * serve floats and vectors, each with its own square root. */
#define RX_GAIN(root, square) (root((square) + RX_TINY) / (0.5F + (square)))
#define RX_SLOPE(gain, square) ((gain) * (1 / ((square) + RX_TINY) - 2 / (0.5F + (square))))
#define RX_LENGTH(root, gain, square) root((gain) * (gain) * (square) + RX_TINY)

/* W_j and b_j, or their gradients. */
typedef struct {
    float *w, *b;
} rx_transform;

RX_SHARED rx_transform rx_transform_of(rx_mat w, rx_mat b, size_t j)
{
    rx_transform t = {rx_row(w, j), rx_row(b, j)};
    return t;
}

/* y[d] = (W_j b_j) x[d + 1] */
RX_SHARED void rx_transform_apply(float *y, rx_transform t, const float *x, const size_t d)
{
    for (size_t e = 0; e < d; e++) {
        y[e] = t.b[e] * x[d];
        for (size_t f = 0; f < d; f++) y[e] += t.w[e * d + f] * x[f];
    }
}

/* x[d + 1] += (W_j b_j)^T y[d] */
RX_SHARED void rx_transform_back(float *__restrict x, rx_transform t, const float *y,
                                 const size_t d)
{
    for (size_t e = 0; e < d; e++) {
        for (size_t f = 0; f < d; f++) x[f] += t.w[e * d + f] * y[e];
        x[d] += t.b[e] * y[e];
    }
}

/* (dw db) += y[d] x[d + 1]^T */
RX_SHARED void rx_transform_learn(float *__restrict dw, float *__restrict db, const float *y,
                                  const float *x, const size_t d)
{
    for (size_t e = 0; e < d; e++) {
        for (size_t f = 0; f < d; f++) dw[e * d + f] += y[e] * x[f];
        db[e] += y[e] * x[d];
    }
}

typedef struct {
    float input[RX_LARGEST_CAPSULE], v[RX_LARGEST_CAPSULE], square, gain, length;
} rx_parent;

RX_SHARED void rx_parent_make(rx_parent *p, rx_transform t, const float *sum, const size_t d)
{
    rx_transform_apply(p->input, t, sum, d);
    p->square = 0;
    for (size_t e = 0; e < d; e++) p->square += p->input[e] * p->input[e];
    p->gain = RX_GAIN(sqrtf, p->square);
    p->length = RX_LENGTH(sqrtf, p->gain, p->square);
    for (size_t e = 0; e < d; e++) p->v[e] = p->gain * p->input[e];
}

/* Adds one iteration's share to the pull. */
RX_SHARED void rx_parent_pull(float *pull, rx_transform t, const float *sum, const size_t d)
{
    rx_parent p;
    rx_parent_make(&p, t, sum, d);
    rx_transform_back(pull, t, p.v, d);
}

/* Writes dsum and adds to `slopes`: from *dlength in the last iteration, and from dpull in the
 * others, where dlength is NULL. */
RX_SHARED void rx_parent_back(float *dsum, rx_transform slopes, rx_transform t, const float *sum,
                              const float *dlength, const float *dpull, const size_t d)
{
    rx_parent p;
    float dv[RX_LARGEST_CAPSULE], along = 0;
    rx_parent_make(&p, t, sum, d);
    if (dlength) {
        for (size_t e = 0; e < d; e++) dv[e] = *dlength / p.length * p.v[e];
    } else {
        rx_transform_apply(dv, t, dpull, d);
        rx_transform_learn(slopes.w, slopes.b, p.v, dpull, d);
    }
    for (size_t e = 0; e < d; e++) along += dv[e] * p.input[e];
    float bend = along * RX_SLOPE(p.gain, p.square);
    for (size_t e = 0; e < d; e++) dv[e] = p.gain * dv[e] + bend * p.input[e];
    rx_transform_learn(slopes.w, slopes.b, dv, sum, d);
    for (size_t e = 0; e <= d; e++) dsum[e] = 0;
    rx_transform_back(dsum, t, dv, d);
}
