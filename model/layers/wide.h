/* model/layers/wide.h: a logistic regression beside the network, for little data.
 *
 * It reads a pair's own words and those between and near them. From a few hundred examples it
 * learns more than a network without pretraining does. The logits of the two are mixed, and --wide
 * is its share.
 *
 * It is fitted once, before the first step, and the optimiser sees a frozen tensor. That is
 * because it needs plain gradient descent: Adam gives a word that was seen once as much weight as
 * one that was seen often. The fit uses the portable kernels, so every rank gets the same bits. */
#pragma once

#include "model/network.h"

/* Adds to the vocabulary the features of `from`, which may be NULL, and then those of train. */
rx_status rx_wide_collect(rx_model *model, const rx_dataset *data, const rx_model *from,
                          rx_error *err);

/* Declares model->wide, which is [features,classes]. */
void rx_wide_declare(rx_model *model);

/* Fits it to train, starting from the weights that it has. Does nothing to a model without it. */
rx_status rx_wide_fit(const rx_model *model, const rx_dataset *data, rx_error *err);

/* Mixes its logits into the network's logits[examples,classes]. */
void rx_wide_mix(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_mat logits);
