/* trainer/run/train.h: train one model in a RUN folder: start, resume, or find it finished. */
#pragma once

#include "trainer/run/run.h"

extern const rx_option rx_run_option_table[];

/* Collective, with the same status on all ranks: RX_STOPPED after a signal or at --max-time. On
 * success the first rank owns *result, which is what result.json holds; elsewhere it is NULL. */
rx_status rx_train(json_object **result, const rx_run *run, rx_group *group, rx_error *err);
