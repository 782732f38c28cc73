/* model/members.h: load the models that a user names by path. */
#pragma once

#include "model/model.h"

/* Starts zeroed. */
typedef RX_ARRAY(rx_model *) rx_members;

/* Adds a model file, a run's model, or all members of an ensemble's run. */
rx_status rx_members_add(rx_members *members, const char *path, const rx_kernels *kernels,
                         rx_error *err);

void rx_members_free(rx_members *members);
