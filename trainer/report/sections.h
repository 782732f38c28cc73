/* trainer/report/sections.h: the parts of a report. Each adds its keys to a run's JSON object. */
#pragma once

#include "trainer/report/nest.h"
#include "trainer/report/sheet.h"

/* One (question, relation) in the ranking by score. */
typedef struct {
    uint32_t question : 31, hit : 1;
} rx_ranked;

/* Starts zeroed; the owner frees `at`. It ends at the last hit. */
typedef RX_ARRAY(rx_ranked) rx_ranking;

/* `curve`, `average_precision` and `precision_by_relation`, from the scorer's own ranking. */
rx_status rx_report_ranking(json_object *run, rx_ranking *ranking, const rx_sheet *sheet,
                            rx_error *err);

/* `confusions`, and `robustness`: micro F1 by each trait. */
rx_status rx_report_breakdowns(json_object *run, const rx_sheet *sheet, rx_error *err);

/* `errors`: the most confident of each kind, with their sentences. */
rx_status rx_report_errors(json_object *run, const rx_sheet *sheet, rx_error *err);

/* `attention`: the first member's weights on a few sentences, which the data alone decides. */
rx_status rx_report_attention(json_object *run, const rx_sheet *sheet, rx_error *err);

enum { RX_RESAMPLES = 1000 };

/* The headline score (micro F1, or average precision for bags), and the same on each resample. */
typedef struct {
    double score, resampled[RX_RESAMPLES];
} rx_bootstrap;

/* Draws questions with replacement. Exams with one fingerprint get the same draws, whatever their
 * order and the threads, so the results of two runs are paired. */
rx_status rx_bootstrap_run(rx_bootstrap *out, const rx_sheet *sheet, const rx_ranking *ranking,
                           rx_error *err);

/* Sets `score`, and its 95% percentile interval from `low` to `high`. With a baseline, they are
 * those of the difference from it, and `p` is two-sided. */
void rx_bootstrap_describe(json_object *object, const rx_bootstrap *run,
                           const rx_bootstrap *baseline);
