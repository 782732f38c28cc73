/* model/predict/decide.h: the one rule by which raw scores become an answer.
 *
 * The scores are calibrated (model/decision.h) and averaged over the ensemble's members. The
 * relations above the threshold are asserted: all of them, or only the highest if the model learnt
 * one label for each pair. Two cases differ, unless the user has set the threshold. A model without
 * a negative label always asserts its highest relation. And members that assert one label for a
 * sentence vote, with ties going to the higher mean score. */
#pragma once

#include "model/predict/ensemble.h"

/* The answer for one pair or one bag. */
typedef struct {
    float *scores; /* by class */
    /* The highest class asserted. If none is, the negative class, or RX_NO_ID without one. */
    uint32_t best;
    float score; /* of `best` */
} rx_answer;

/* An answer that rx_decide can fill any number of times. Its `scores` are NULL if memory ran out.
 */
rx_answer rx_answer_for(const rx_ensemble *ensemble, rx_arena *arena);

/* `raw` is a pair's row of a batch's scores or, at bag level, what rx_bags_scores gives. */
void rx_decide(rx_answer *answer, const rx_ensemble *ensemble, const float *raw, rx_level level);

/* Whether the answer asserts this class. The negative class is never asserted. */
bool rx_asserts(const rx_ensemble *ensemble, const rx_answer *answer, size_t class);

/* The label of `best`. */
rx_label rx_answer_label(const rx_ensemble *ensemble, const rx_answer *answer);
