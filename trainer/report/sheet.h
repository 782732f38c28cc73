/* trainer/report/sheet.h: a run's answers to an exam, marked against the gold. */
#pragma once

#include "model/bags.h"
#include "trainer/report/exam.h"

/* Relations that are true, that are given, and that are both. */
typedef struct {
    uint32_t gold, predicted, correct;
} rx_outcome;

typedef struct {
    const float *marks; /* NULL if the question had nothing to read */
    uint32_t best;      /* the panel's class */
    rx_outcome outcome;
} rx_answer;

/* The caller sets the first three, and leaves the rest zero. */
typedef struct {
    const rx_exam *exam;
    const rx_panel *panel;
    size_t threads;

    float *marks;       /* [items,width] */
    rx_answer *answers; /* by question */
    rx_bags bags;
} rx_sheet;

/* `runs` has each member's folder. A member predicts only if its folder has not kept its scores. */
rx_status rx_sheet_fill(rx_sheet *sheet, const rx_path *runs, rx_error *err);

/* Whether a class counts as given, as in the run's scores: the best one if an example has at most
 * one gold relation, else each that is above the threshold. The negative class never does. */
bool rx_sheet_gives(const rx_sheet *sheet, size_t question, size_t class);

/* Runs one member over some items, or over the first scores.rows if `items` is NULL. The other
 * arguments are those of rx_engine_score. */
rx_status rx_sheet_predict(const rx_sheet *sheet, rx_mat scores, float *const *attention,
                           size_t member, const uint32_t *items, rx_error *err);

void rx_sheet_free(rx_sheet *sheet);
