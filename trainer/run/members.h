/* trainer/run/members.h: train several models side by side, and combine them: one for each seed, or
 * one for each fold of a cross-validation.
 *
 * The ranks form one group for each member, or as many groups as there are ranks, which then take
 * the members in turns. A member is an ordinary run in FOLDER/seed-N or FOLDER/fold-N. */
#pragma once

#include "trainer/run/train.h"

enum { RX_MOST_MEMBERS = 256 };

typedef struct {
    size_t at[RX_MOST_MEMBERS], count; /* distinct */
} rx_seeds;

/* Reads a list such as 1-5 or 1,4,7-9. */
rx_status rx_seeds_parse(rx_seeds *seeds, const char *text, rx_error *err);

/* As rx_train: for each of the recipe's folds if it has any, and otherwise for each seed in place
 * of the run's own. One member's failure lets the other groups finish theirs. */
rx_status rx_train_members(json_object **result, const rx_run *run, const rx_seeds *seeds,
                           rx_group *world, rx_error *err);
