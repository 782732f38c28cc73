/* model/predict/load_models.h: load the models that a user names by path. */
#pragma once

#include "model/model.h"

/* Starts zeroed. */
typedef RX_ARRAY(rx_model *) rx_model_list;

/* Adds a model file, a run's model, or all members of an ensemble's run. */
rx_status rx_model_list_add(rx_model_list *members, const char *path, const rx_kernels *kernels,
                            rx_error *err);

void rx_model_list_free(rx_model_list *members);
