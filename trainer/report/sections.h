/* trainer/report/sections.h: the parts of a report. Each adds its keys to a run's JSON object. */
#pragma once

#include "trainer/report/nest.h"
#include "trainer/report/predictions.h"

/* One (question, relation) in the ranking by score. */
typedef struct {
    uint32_t question : 31, hit : 1;
} rx_ranked;

/* Starts zeroed; the owner frees `at`. It ends at the last hit. */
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

/* For taggers, in place of all those: `confusions`, `robustness` and `errors`. It makes the eval
 * set's questions, given its data and split, and the predictions's answers. DATA must be read by
 * sentence. */
rx_status rx_report_spans(json_object *run, rx_eval_set *eval_set, rx_predictions *predictions,
                          rx_error *err);

/* Microbatches of the above. */
enum { RX_MOST_ERRORS = 10 };
void rx_add_bins(json_object *robustness, const rx_predictions *predictions, rx_trait trait);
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
