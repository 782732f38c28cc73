/* model/layers/bag_attention.h: selective attention over a bag's sentences (Lin et al. 2016).
 *
 * A classifier is linear, so weighing its outputs is the same as weighing its inputs. A softmax
 * fixes its rows only up to a common shift, so the query is the gold row less the mean row. That
 * lets model/predict/bags.c do the same from the sentences' probabilities. */
#pragma once

#include "model/runtime/pass.h"

typedef struct {
    const rx_sequences *bags; /* as runs of sentences */
    rx_mat logits;            /* [sentences,classes]; the backward pass leaves their gradient */
    rx_mat queries, weights;  /* set by the forward pass */
} rx_bag_attention;

/* targets[bags,classes] is on the host, with one 1 in each row. Returns the bags' logits. */
rx_mat rx_bag_attention_forward(rx_pass *pass, rx_bag_attention *a, rx_mat targets);
void rx_bag_attention_backward(rx_pass *pass, const rx_bag_attention *a, rx_mat dy);
