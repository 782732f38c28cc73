/* trainer/eval/held_out.h: answer all of train, each fold by the model that did not learn from it.
 *
 * Both calls are collective, and all ranks get the same status. */
#pragma once

#include "shards/store/folds.h"
#include "trainer/eval/distributed_predict.h"

typedef struct {
    const rx_folds *folds;
    rx_model *const *models; /* by fold */
    size_t count;
    rx_stream_options options;
} rx_held_out;

/* Before each fold's batches, `begin` gives the first rank's sink the ensemble that answers them,
 * which lasts until the next such call has returned. The last call gives NULL. */
rx_status rx_predict_held_out(const rx_held_out *how, rx_sink *sink,
                              rx_status (*begin)(void *context, const rx_ensemble *, rx_error *),
                              rx_group *group, rx_error *err);

/* The scores of all those answers together, for the first rank, which owns them. Train's rejected
 * records count as misses. */
rx_status rx_evaluate_held_out(json_object **scores, const rx_held_out *how, const rx_dataset *data,
                               rx_group *group, rx_error *err);
