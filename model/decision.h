/* model/decision.h: how a model's raw scores become the labels that it asserts.
 *
 * The rule is fitted on dev (trainer/eval/fit_decision.h) and stored in the model file. A raw score
 * is first calibrated, so that it is the chance of being right. The relations whose calibrated
 * scores are above the threshold are asserted: all of them, or only the highest. */
#pragma once

#include "base/json.h"

/* Maps log-odds x to slope * x + offset. */
typedef struct {
    float slope, offset;
} rx_calibration;

/* A threshold, and the precision that it gave on dev. */
typedef struct {
    float threshold, precision;
} rx_cut;

enum { RX_PRECISION_STEPS = 200 };

/* Plain data, which may be copied and broadcast. */
typedef struct {
    bool several; /* it learnt pairs with several relations, and may assert several */
    float threshold;
    /* The scores are one distribution, and stay one: `relation` applies to the logarithms of all,
     * with its offset for the relations alone. Otherwise each score is calibrated on its own. */
    bool normalised;
    rx_calibration relation, negative;
    size_t n_cuts;                       /* 0 if it was fitted on no dev set */
    rx_cut cuts[RX_PRECISION_STEPS + 2]; /* the thresholds rise, and so do the precisions */
} rx_decision;

/* The rule without a dev set: the scores as they are, cut at 0.5. */
rx_decision rx_decision_plain(bool several);

/* Calibrates one row of scores. With `has_negative` the first is the negative label's. `out` may
 * be `raw`. */
void rx_decision_calibrate(const rx_decision *decision, float *out, const float *raw,
                           size_t classes, bool has_negative);

/* What a calibration's slope multiplies: the score's logarithm, or else its log-odds. */
float rx_calibration_input(float score, bool normalised);

/* The lowest threshold that reached this precision on dev. Fails with what was reached. */
rx_status rx_decision_cut_for(float *threshold, const rx_decision *decision, double precision,
                              rx_error *err);

/* To and from a model file's metadata. A file of version 1 has only the threshold, and keeps its
 * scores; `several` says what to assume of it. */
void rx_decision_store(json_object *metadata, const rx_decision *decision);
rx_status rx_decision_restore(rx_decision *decision, json_object *metadata, bool several,
                              rx_error *err);
