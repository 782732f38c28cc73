/* trainer/eval/evaluate.h: score a model, or an ensemble, on a split of DATA or on a user's file.
 *
 * Every call is collective: all ranks compute, and all get the same status. Only the first gets the
 * scores, which the caller owns; *scores is NULL on the others, and on failure. */
#pragma once

#include "comm/group.h"
#include "model/predict/stream.h"
#include "trainer/eval/matcher.h"

typedef struct {
    const rx_ensemble *ensemble;
    rx_level level;
    size_t threads;
    /* If not NULL, the first rank also shows it each batch, in order. */
    rx_status (*observe)(void *observer, const rx_batch *batch, rx_error *err);
    void *observer;
} rx_evaluation;

/* Rejected records, and sentences that the model cannot read, count as misses. It fails if the
 * model can read under half. */
rx_status rx_evaluate_split(json_object **scores, const rx_evaluation *how, const rx_dataset *data,
                            rx_split split, rx_group *group, rx_error *err);

/* The same for a user's file, of which at most 5% may be of no use. */
rx_status rx_evaluate_file(json_object **scores, const rx_evaluation *how, const char *path,
                           const rx_reader_options *reading, rx_group *group, rx_error *err);

/* Gives every rank's model the decision rule that suits its weights: the one that is best on dev,
 * whose scores there are *scores, or without a dev set the plain one. `several` is as in
 * rx_decision, and counts on the first rank. */
rx_status rx_fit_on_dev(json_object **scores, rx_model *model, bool several, size_t threads,
                        const rx_dataset *data, rx_group *group, rx_error *err);

/* Not collective. Whether some pair of train, or at bag level some bag, has several relations. */
rx_status rx_has_several_labels(bool *several, const rx_dataset *data, rx_level level,
                                rx_error *err);
