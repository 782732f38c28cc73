/* shards/store/folds.h: cut DATA's training set into folds, for cross-validation.
 *
 * Folds follow the rules by which import holds out dev (shards/store/grouping.h), and depend only
 * on DATA and their number. Memory is a few dozen bytes for each training sentence. */
#pragma once

#include "shards/store/grouping.h"

enum { RX_MOST_FOLDS = RX_MOST_PARTS };

typedef struct rx_folds rx_folds;

/* Borrows DATA. Fails if it has too few independent examples. *out is NULL on failure. */
rx_status rx_folds_create(rx_folds **out, const rx_dataset *data, size_t count, rx_error *err);

/* The examples whose sentence is in another fold too, so that its model must leave them out. */
uint64_t rx_folds_shared(const rx_folds *folds);

typedef enum {
    RX_FOLD_TRAINED,  /* the other folds, less any sentence that this one has */
    RX_FOLD_HELD_OUT, /* the fold itself */
} rx_fold_side;

/* A dataset like DATA, whose train is one side of a fold, counted from 0. It borrows `folds`, and
 * is closed like any other. *out is NULL on failure. */
rx_status rx_folds_open(rx_dataset **out, const rx_folds *folds, size_t fold, rx_fold_side side,
                        rx_error *err);

/* Accepts NULL. */
void rx_folds_destroy(rx_folds *folds);
