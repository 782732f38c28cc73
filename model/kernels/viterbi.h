/* model/kernels/viterbi.h: the best path through a sentence's tags, for every back end.
 *
 * `scores` starts as the emissions, and into[j,i] is the score of the move from tag i to tag j. */
#pragma once

#include "model/kernels/bilou.h"
#include "model/kernels/view.h"

#include <math.h>

RX_SHARED float rx_viterbi_move(rx_mat transitions, size_t from, size_t to)
{
    return rx_bilou_allows(from, to) ? rx_row(transitions, from)[to] : -INFINITY;
}

/* The tag that best goes before another, given the paths so far and the moves into the other. */
RX_SHARED size_t rx_best_before(const float *scores, const float *into, size_t tags, float *most)
{
    size_t best = 0;
    *most = -INFINITY;
    for (size_t i = 0; i < tags; i++)
        if (scores[i] + into[i] > *most) *most = scores[i] + into[best = i];
    return best;
}

/* Makes scores[t,j] that of the best path from token `first` that ends there. */
RX_SHARED void rx_viterbi_extend(rx_mat scores, rx_mat into, size_t first, size_t t, size_t j)
{
    float most = *rx_row(into, j);
    if (t > first) rx_best_before(rx_row(scores, t - 1), rx_row(into, j), into.cols, &most);
    rx_row(scores, t)[j] += most;
}

RX_SHARED void rx_viterbi_trace(rx_mat path, rx_mat scores, rx_mat into, size_t first, size_t end)
{
    float most;
    for (size_t t = end, tag = 0; t-- > first;) {
        tag = rx_best_before(rx_row(scores, t), rx_row(into, tag), into.cols, &most);
        *rx_row(path, t) = (float)tag;
    }
}
