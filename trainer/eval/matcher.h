/* trainer/eval/matcher.h: hold a stream's batches against their gold, and count.
 *
 * It scores exactly what model/predict/decide.h asserts: for each pair, for each bag, or, where the
 * ensemble finds the mentions, for each sentence. Use it from one thread. */
#pragma once

#include "model/predict/batch.h"
#include "model/predict/decide.h"
#include "trainer/eval/fit_decision.h"
#include "trainer/metrics/facts.h"

typedef struct rx_matcher rx_matcher;

/* Borrows the ensemble and `data`, which holds the gold; NULL for a file. If `dev` is not NULL, it
 * is filled with the scores that are matched. *out is NULL on failure. */
rx_status rx_matcher_create(rx_matcher **out, const rx_ensemble *ensemble, rx_level level,
                            const rx_dataset *data, rx_dev_scores *dev, rx_error *err);

/* Where the mentions are found, has the matcher show each sentence as it is matched. */
typedef rx_status rx_match_observer(void *context, const rx_sentence *gold,
                                    const rx_sentence *found, const rx_matched *, rx_error *);
void rx_matcher_observe(rx_matcher *matcher, rx_match_observer *observe, void *context);

/* From now on the batches are another ensemble's, as when folds are pooled. No bag may have
 * sentences in both. */
rx_status rx_matcher_switch(rx_matcher *matcher, const rx_ensemble *ensemble, rx_error *err);

/* A sink's `take`. A sentence that had no answer misses its gold. */
rx_status rx_matcher_take(void *matcher, const rx_batch *batch, rx_error *err);

/* A visitor for rx_dataset_rejected. */
rx_status rx_matcher_miss(void *matcher, const rx_sentence *sentence, rx_error *err);

/* Adds the rejected records of a split of its DATA, and finishes. */
rx_status rx_matcher_finish_split(rx_matcher *matcher, json_object **out, rx_split split,
                                  rx_error *err);

/* The scores of trainer/metrics/, which the caller owns. *out is NULL on failure. */
rx_status rx_matcher_finish(rx_matcher *matcher, json_object **out, rx_error *err);

/* Accepts NULL. */
void rx_matcher_destroy(rx_matcher *matcher);
