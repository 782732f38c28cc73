/* trainer/tally.h: hold a panel's marks against the gold labels. */
#pragma once

#include "model/bags.h"
#include "trainer/evaluate.h"
#include "trainer/scorer.h"

enum { RX_THRESHOLDS = 1000 };

typedef struct rx_tally {
    const rx_panel *panel;
    rx_level level;
    const char *negative; /* the gold's own name for it, or NULL */
    rx_scorer *scorer;
    rx_bags bags;
    RX_ARRAY(bool) gold;      /* [bags,classes], or one row at sentence level */
    RX_ARRAY(rx_label) named; /* scratch */
    RX_ARRAY(float) means;
    uint64_t facts, answers[RX_THRESHOLDS], hits[RX_THRESHOLDS]; /* by the step below the score */
    struct rx_tally *parts; /* with a graph: the pairs that it lacks, and those that it has */
} rx_tally;

/* Free it after a failure too. */
rx_status rx_tally_init(rx_tally *t, const rx_panel *panel, rx_level level, const char *negative,
                        rx_error *err);

/* One example. With NULL marks it had no answer, and its gold is missed. */
rx_status rx_tally_add(rx_tally *t, const rx_sentence *sentence, size_t pair, const float *marks,
                       rx_error *err);

/* The same from the pair's labels alone, which is enough at sentence level without a graph. */
rx_status rx_tally_add_pair(rx_tally *t, const rx_pair *pair, const float *marks, rx_error *err);

/* All pairs of a sentence that had no answer; `tally` is a rx_tally. */
rx_status rx_tally_miss(void *tally, const rx_sentence *sentence, rx_error *err);

rx_status rx_tally_finish(rx_tally *t, rx_verdict *verdict, rx_error *err);
void rx_tally_free(rx_tally *t);

/* Whether a gold label is negative. The gold's own name for that, if known, may not be the model's.
 */
bool rx_means_negative(const rx_panel *panel, const char *negative, rx_word name);
