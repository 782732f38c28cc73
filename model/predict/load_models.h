/* model/predict/load_models.h: load the models that a user names by path. */
#pragma once

#include "model/predict/ensemble.h"

/* Starts zeroed. */
typedef RX_ARRAY(rx_model *) rx_model_list;

/* Adds a model file, a run's model, or all members of an ensemble's run. */
rx_status rx_model_list_add(rx_model_list *members, const char *path, const rx_kernels *kernels,
                            rx_error *err);

/* Loads the tagger at `path` into `members` and `taggers`, which the caller frees, also after a
 * failure, and has the ensemble borrow it. */
rx_status rx_load_taggers(rx_ensemble *ensemble, rx_ensemble *taggers, rx_model_list *members,
                          const char *path, const rx_kernels *kernels, rx_error *err);

void rx_model_list_free(rx_model_list *members);
