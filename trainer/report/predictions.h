/* trainer/report/predictions.h: a run's answers to an eval set, marked against the gold. */
#pragma once

#include "model/predict/decide.h"
#include "trainer/report/eval_set.h"

/* Relations that are true, that are asserted, and that are both. */
typedef struct {
    uint32_t gold, predicted, correct;
} rx_outcome;

typedef struct {
    rx_answer answer; /* its scores are NULL if the model had nothing that it could read */
    rx_outcome outcome;
} rx_marked;

/* The caller sets the first three, and leaves the rest zero. */
typedef struct {
    const rx_eval_set *eval_set;
    const rx_ensemble *ensemble;
    size_t threads;

    float *raw;       /* [items,width]; negative for an item that the model could not read */
    rx_marked *marks; /* by question */
    rx_arena memory;
} rx_predictions;

/* `runs` has each member's folder. A member predicts only if its folder has not kept its scores. */
rx_status rx_predictions_fill(rx_predictions *predictions, const rx_path *runs, rx_error *err);

/* An item's row of raw scores, or NULL if the model could not read it. */
const float *rx_predictions_raw(const rx_predictions *predictions, size_t item);

void rx_predictions_free(rx_predictions *predictions);
