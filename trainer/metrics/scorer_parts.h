/* trainer/metrics/scorer_parts.h: the state behind trainer/metrics/scorer.h, which has a file for
 * each level. */
#pragma once

#include "shards/store/directed_label.h"
#include "trainer/metrics/scorer.h"

typedef struct {
    uint64_t gold, predicted, correct;
} rx_counts;

typedef struct {
    float score;
    uint32_t bag, label; /* the label is as rx_directed gives it */
} rx_claim;

struct rx_scorer {
    rx_table labels; /* the negative one, if any, has id 0 */
    bool has_negative;
    const rx_table *symmetric;

    RX_ARRAY(rx_counts) label_counts; /* by label */
    uint64_t examples, exact, unanswered;

    rx_table keys, facts, asserted; /* a fact is the bytes of a bag's id and a label */
    RX_ARRAY(rx_claim) claims;
    uint64_t bags;
};

/* The label's id, or RX_NO_ID for the negative one. */
rx_status rx_scorer_label(rx_scorer *scorer, uint32_t *id, rx_word name, rx_error *err);

bool rx_scorer_is_negative(const rx_scorer *scorer, rx_word name);
bool rx_scorer_is_symmetric(const rx_scorer *scorer, rx_word name);

/* The label as rx_directed gives it, or RX_NO_ID for the negative one. */
rx_status rx_scorer_directed(rx_scorer *scorer, uint32_t *directed, rx_label label, rx_error *err);

/* Counts one relation that is gold, asserted or both. */
rx_status rx_scorer_count(rx_scorer *scorer, rx_word name, bool gold, bool asserted, rx_error *err);

/* Adds `entities_given`, the micro and macro averages of the counts, and `by_relation`. */
rx_status rx_scorer_describe(const rx_scorer *scorer, json_object *scores, rx_error *err);

/* The ids of a table's strings in the order of their bytes; NULL if memory ran out. */
uint32_t *rx_ids_by_name(const rx_table *table);
