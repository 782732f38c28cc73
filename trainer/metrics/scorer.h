/* trainer/metrics/scorer.h: the field's scores, from gold labels and any system's answers.
 *
 * Labels are compared by name. Use one scorer for one level, from one thread. */
#pragma once

#include "base/json.h"
#include "shards/corpus/sentence.h"

#include <stdio.h>

typedef struct rx_scorer rx_scorer;

/* `negative` is copied, and the relations without a direction are borrowed. Either may be NULL.
 * *out is NULL on failure. */
rx_status rx_scorer_create(rx_scorer **out, const char *negative, const rx_table *symmetric,
                           rx_error *err);

/* Sentence level: one example, and the labels asserted. No relation on either side means the
 * negative label, but a `guess` that is NULL means no answer. */
rx_status rx_scorer_add_example(rx_scorer *scorer, const rx_label *gold, size_t n_gold,
                                const rx_label *guess, size_t n_guess, rx_error *err);

/* Bag level: gold labels of the bag named `key` (rx_bag_key). Repeats count once. */
rx_status rx_scorer_add_facts(rx_scorer *scorer, rx_word key, const rx_label *gold, size_t n_gold,
                              rx_error *err);

/* Bag level: the bag's score for each of n labels, once for each bag. */
rx_status rx_scorer_add_bag(rx_scorer *scorer, rx_word key, const rx_label *labels,
                            const float *scores, size_t n, rx_error *err);

/* Bag level: labels that the system asserts for the bag. Repeats count once. */
rx_status rx_scorer_add_asserted(rx_scorer *scorer, rx_word key, const rx_label *labels, size_t n,
                                 rx_error *err);

/* The scores as JSON, which the caller owns. */
rx_status rx_scorer_sentence_scores(rx_scorer *scorer, json_object **out, rx_error *err);
rx_status rx_scorer_bag_scores(rx_scorer *scorer, json_object **out, rx_error *err);

/* Accepts NULL. */
void rx_scorer_destroy(rx_scorer *scorer);

/* The figure that chooses between models: micro F1, or average precision for bags; 0 if null. */
double rx_scores_headline(json_object *scores);

bool rx_scores_entities_given(json_object *scores);

/* Whether sentence-level scores come from answers that were all negative. */
bool rx_scores_all_negative(json_object *scores);

/* Scores and their parts as tables for people, with a warning if all answers were negative. */
void rx_scores_print(FILE *out, json_object *scores);
