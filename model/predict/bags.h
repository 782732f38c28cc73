/* model/predict/bags.h: collect the scores of examples into bags, in whatever order they come.
 *
 * Each member's score for a bag is its highest for any of the bag's sentences. A member that
 * attends to bags weighs them instead, for each class in turn, so their scores are all kept. */
#pragma once

#include "model/predict/ensemble.h"

/* Starts zeroed but for the ensemble. Bags are numbered in the order first seen. */
typedef struct {
    const rx_ensemble *ensemble;
    rx_table keys;
    RX_ARRAY(float) scores;
    RX_ARRAY(const struct rx_bag_sentence *) latest; /* by bag, if a member attends */
    RX_ARRAY(float) sums;
    rx_arena scratch, sentences;
} rx_bags;

/* Gives the number of the pair's bag. `scores` are raw; with NULL the bag is noted, and gains no
 * score. */
rx_status rx_bags_add(rx_bags *bags, size_t *bag, const rx_sentence *sentence, size_t pair,
                      const float *scores, rx_error *err);

/* The same given the bag's key (rx_bag_key). */
rx_status rx_bags_add_keyed(rx_bags *bags, size_t *bag, rx_word key, const float *scores,
                            rx_error *err);

static inline size_t rx_bags_count(const rx_bags *bags)
{
    return bags->keys.words.count;
}

/* For rx_decide; negative if the bag has no scored sentence. Call it once, when the bag is whole.
 */
const float *rx_bags_scores(rx_bags *bags, size_t bag);

/* Leaves it empty, and ready for more. */
void rx_bags_free(rx_bags *bags);
