/* trainer/eval/baseline.h: score the rule "the commonest label for these two entity types".
 *
 * A model that does no better has learnt nothing from the sentences. Without types, the rule is
 * the commonest label of all. */
#pragma once

#include "model/options.h"
#include "shards/store/dataset.h"

/* Learns the rule from train, and gives its F1 on the split. */
rx_status rx_baseline_f1(double *f1, const rx_dataset *data, rx_split split, rx_level level,
                         rx_error *err);
