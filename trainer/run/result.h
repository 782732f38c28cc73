/* trainer/run/result.h: what result.json says about a trained model. */
#pragma once

#include "trainer/run/run.h"

/* All but the scores. The caller owns it. */
json_object *rx_result_create(const rx_run *run, const rx_position *at, const rx_model *model,
                              const rx_group *group);

/* Collective. Adds the models' scores as "dev" and "test" to the first rank's `result`, with null
 * for a split that DATA lacks. */
rx_status rx_score_splits(json_object *result, const rx_run *run, rx_model *const *models,
                          size_t n_models, rx_group *group, rx_error *err);

/* Not collective. Adds the F1 of trainer/eval/baseline.h on test, or else on dev. */
rx_status rx_result_add_baseline(json_object *result, const rx_run *run, const rx_model *model,
                                 rx_error *err);
