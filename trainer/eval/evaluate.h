/* trainer/eval/evaluate.h: score a model, or an ensemble, on a split of DATA or on a user's file.
 */
#pragma once

#include "comm/group.h"
#include "model/model.h"
#include "shards/corpus/reader.h"

typedef struct {
    rx_model *const *models; /* several vote as an ensemble */
    size_t n_models;
    rx_level level;
    size_t threads;
    FILE *scores; /* if not NULL, the first rank writes a split's scores there, in stored order */
} rx_evaluation;

typedef struct {
    json_object *scores; /* the caller's */
    float threshold;     /* the one that gives `relations` its best F1 on these examples */
} rx_verdict;

/* Collective: all ranks compute, and all get the same status. Only the first gets the verdict.
 * For a tagger, or a model that has one, DATA must be read by sentence. */
rx_status rx_evaluate_split(rx_verdict *verdict, const rx_evaluation *how, const rx_dataset *data,
                            rx_split split, rx_group *group, rx_error *err);

/* The same for a user's file. Records that cannot be used count as misses. */
rx_status rx_evaluate_file(rx_verdict *verdict, const rx_evaluation *how, const char *path,
                           const rx_reader_options *reading, rx_group *group, rx_error *err);
