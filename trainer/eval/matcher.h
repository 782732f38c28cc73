/* trainer/eval/matcher.h: hold an ensemble's scores against the gold labels. */
#pragma once

#include "model/predict/bags.h"
#include "trainer/eval/evaluate.h"
#include "trainer/metrics/scorer.h"

enum { RX_THRESHOLDS = 1000 };

typedef struct rx_matcher {
    const rx_ensemble *ensemble;
    rx_level level;
    const char *negative; /* the gold's own name for it, or NULL */
    rx_scorer *scorer;
    rx_bags bags;
    RX_ARRAY(bool) gold;      /* [bags,classes], or one row at sentence level */
    RX_ARRAY(rx_label) named; /* scratch */
    RX_ARRAY(float) means;
    uint64_t facts, answers[RX_THRESHOLDS], hits[RX_THRESHOLDS]; /* by the step below the score */
    struct rx_matcher *parts; /* with a graph: the pairs that it lacks, and those that it has */
} rx_matcher;

/* Free it after a failure too. */
rx_status rx_matcher_init(rx_matcher *t, const rx_ensemble *ensemble, rx_level level,
                          const char *negative, rx_error *err);

/* One example. With NULL scores it had no answer, and its gold is missed. */
rx_status rx_matcher_add(rx_matcher *t, const rx_sentence *sentence, size_t pair,
                         const float *scores, rx_error *err);

/* The same from the pair's labels alone, which is enough at sentence level without a graph. */
rx_status rx_matcher_add_pair(rx_matcher *t, const rx_pair *pair, const float *scores,
                              rx_error *err);

/* All pairs of a sentence that had no answer; `matcher` is a rx_matcher. */
rx_status rx_matcher_miss(void *matcher, const rx_sentence *sentence, rx_error *err);

rx_status rx_matcher_finish(rx_matcher *t, rx_verdict *verdict, rx_error *err);
void rx_matcher_free(rx_matcher *t);

/* Whether a gold label is negative. The gold's own name for that, if known, may not be the model's.
 */
bool rx_means_negative(const rx_ensemble *ensemble, const char *negative, rx_word name);
