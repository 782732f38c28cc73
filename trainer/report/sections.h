/* trainer/report/sections.h: the parts of a report. Each adds its keys to a run's JSON object. */
#pragma once

#include "trainer/report/nest.h"
#include "trainer/report/predictions.h"

/* One (question, relation) in the ranking by score. */
typedef struct {
    uint32_t question : 31, hit : 1;
    float score;
} rx_ranked;

/* Starts zeroed; the owner frees `at`. */
typedef RX_ARRAY(rx_ranked) rx_ranking;

/* `curve`, `average_precision` and `precision_by_relation`, from the scorer's own ranking. */
rx_status rx_report_ranking(json_object *run, rx_ranking *ranking,
                            const rx_predictions *predictions, rx_error *err);

/* `confusions`, and `robustness`: micro F1 by each trait. */
rx_status rx_report_breakdowns(json_object *run, const rx_predictions *predictions, rx_error *err);

/* `errors`: the most confident of each kind, with their sentences. */
rx_status rx_report_errors(json_object *run, const rx_predictions *predictions, rx_error *err);

/* `attention`: the first member's weights on a few sentences, which the data alone decides. */
rx_status rx_report_attention(json_object *run, const rx_predictions *predictions, rx_error *err);

/* Where the mentions are found, in place of all those: `confusions`, `robustness`, `errors` and,
 * unless the model is a tagger, `curve`. It makes the eval set's questions, given its data and
 * split, and their marks. */
rx_status rx_report_found(json_object *run, rx_eval_set *eval_set, rx_predictions *predictions,
                          rx_ranking *ranking, rx_error *err);

/* Replaces a result's `dev` and `test` with the scores of this ensemble. */
rx_status rx_report_rescore(json_object *result, const rx_ensemble *ensemble,
                            const rx_dataset *data, size_t threads, rx_error *err);

/* Parts of the above. */
enum { RX_MOST_ERRORS = 10 };
void rx_add_bins(json_object *robustness, const rx_predictions *predictions, rx_trait trait);
/* A point at each hit or, where there are many, at evenly spaced ones. */
void rx_add_curve(json_object *curve, const rx_ranking *ranking, size_t facts);
void rx_count_confusion(json_object *confusions, const char *gold, const char *given);
void rx_add_span(json_object *object, const char *key, rx_span span);
void rx_add_label(json_object *list, rx_label label);
void rx_add_sentence(json_object *row, const rx_sentence *sentence, bool as_text);

enum { RX_RESAMPLES = 1000 };

/* The headline score (micro F1, or average precision for bags), and the same on each resample. */
typedef struct {
    double score, resampled[RX_RESAMPLES];
} rx_bootstrap;

/* Draws questions with replacement. Eval sets with one fingerprint get the same draws, whatever
 * their order and the threads, so the results of two runs are paired. */
rx_status rx_bootstrap_run(rx_bootstrap *out, const rx_predictions *predictions,
                           const rx_ranking *ranking, rx_error *err);

/* Sets `score`, and its 95% percentile interval from `low` to `high`. With a baseline, they are
 * those of the difference from it, and `p` is two-sided. */
void rx_bootstrap_describe(json_object *object, const rx_bootstrap *run,
                           const rx_bootstrap *baseline);
