/* trainer/report/predictions.h: a run's answers to an eval set, marked against the gold. */
#pragma once

#include "model/predict/bags.h"
#include "trainer/report/eval_set.h"

/* Relations that are true, that are given, and that are both. */
typedef struct {
    uint32_t gold, predicted, correct;
} rx_outcome;

typedef struct {
    const float *scores; /* NULL if the question had nothing to read */
    uint32_t best;       /* the ensemble's class */
    rx_outcome outcome;
} rx_answer;

/* The caller sets the first three, and leaves the rest zero. */
typedef struct {
    const rx_eval_set *eval_set;
    const rx_ensemble *ensemble;
    size_t threads;

    float *scores;      /* [items,width] */
    rx_answer *answers; /* by question */
    rx_bags bags;
} rx_predictions;

/* `runs` has each member's folder. A member predicts only if its folder has not kept its scores. */
rx_status rx_predictions_fill(rx_predictions *predictions, const rx_path *runs, rx_error *err);

/* Whether a class counts as given, as in the run's scores: the best one if an example has at most
 * one gold relation, else each that is above the threshold. The negative class never does. */
bool rx_predictions_gives(const rx_predictions *predictions, size_t question, size_t class);

/* Runs one member over some items, or over the first scores.rows if `items` is NULL. The other
 * arguments are those of rx_executor_score. */
rx_status rx_predictions_predict(const rx_predictions *predictions, rx_mat scores,
                                 float *const *attention, size_t member, const uint32_t *items,
                                 rx_error *err);

void rx_predictions_free(rx_predictions *predictions);
