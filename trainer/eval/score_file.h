/* trainer/eval/score_file.h: score any system's predictions against gold labels, with no model at
 * hand. */
#pragma once

#include "shards/corpus/reader.h"
#include "shards/store/dataset.h"

#define RX_SCORE_FILE_OPTIONS(X) \
    X(choice, level, "sentence", "sentence|bag", "Score single examples, or rank entity pairs") \
    X(choice, split, "test", "train|dev|test", "The part to score, if GOLD is a DATA folder") \
    X(text, negative, "", "LABEL", "The label for no relation, if its name is not a usual one") \
    X(list, symmetric, "", "LABEL", "Relations that have no direction") \
    X(flag, all_positive, "false", "", "No label is negative, whatever its name")

typedef struct {
    RX_SCORE_FILE_OPTIONS(RX_OPTION_FIELD)
    rx_reader_options reader; /* for the gold file */
} rx_score_file_options;

extern const rx_option rx_score_file_option_table[];

/* The scores of trainer/metrics/scorer.h, with `missing` (gold without a prediction) and
 * `unmatched` (predictions without gold), which are also noted. The caller owns *out, NULL on
 * failure. */
rx_status rx_score_file(json_object **out, const char *gold, const char *predictions,
                        const rx_score_file_options *options, rx_error *err);
