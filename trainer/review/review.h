/* trainer/review/review.h: list examples in the order in which they deserve a person's time.
 *
 * Both rankings use the margin between two of the model's scores. A given label is the more suspect
 * the further it lies below the best other label. An example is the more worth labelling the closer
 * its two best labels are. The rows are sorted on disk. Use a review from one thread. */
#pragma once

#include "model/predict/stream.h"

typedef enum { RX_WRONG_LABELS, RX_NEXT_TO_LABEL } rx_review_kind;

typedef struct rx_review rx_review;

/* *out is NULL on failure. */
rx_status rx_review_create(rx_review **out, rx_review_kind kind, bool as_csv, rx_error *err);

/* Says which ensemble answers the batches that follow. It is borrowed. */
rx_status rx_review_begin(void *review, const rx_ensemble *ensemble, rx_error *err);

/* A sink's `take`, for a stream `with_words`. Sentences that had no answer are left out. */
rx_status rx_review_take(void *review, const rx_batch *batch, rx_error *err);

/* How many examples it has taken. */
size_t rx_review_count(const rx_review *review);

/* Names the first sentence that had no answer, and why. */
const rx_error *rx_review_first_rejected(const rx_review *review);

/* Writes the first `top` of them, or all if that is 0. Errors in writing stay on the stream. */
rx_status rx_review_write(FILE *out, rx_review *review, size_t top, rx_error *err);

/* Accepts NULL. */
void rx_review_destroy(rx_review *review);
