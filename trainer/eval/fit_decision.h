/* trainer/eval/fit_decision.h: fit a model's decision rule (model/decision.h) to its raw scores on
 * dev.
 *
 * The calibration maximises the likelihood of the gold, as in Platt's and in temperature scaling.
 * The threshold is then the one, in steps of 0.001, that gives the best F1. */
#pragma once

#include "base/array.h"
#include "model/decision.h"

/* A row of `classes` for each pair or bag. The owner frees the arrays. */
typedef struct {
    size_t classes;
    bool has_negative;   /* the first class is the negative one */
    bool always_asserts; /* as in rx_ensemble_always_asserts */
    RX_ARRAY(float) scores;
    RX_ARRAY(bool) gold;
    uint64_t facts; /* all gold relations, also those that no row holds */
} rx_dev_scores;

/* Completes a plain rule whose `several` and `normalised` are set. It overwrites dev's scores. */
rx_status rx_decision_fit(rx_decision *decision, rx_dev_scores *dev, rx_error *err);
