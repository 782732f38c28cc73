/* trainer/review/rows.h: write one example of a review, as JSON or as CSV that import reads again.
 */
#pragma once

#include "shards/corpus/sentence.h"

#include <stdio.h>

typedef struct {
    const rx_sentence *sentence; /* with its words */
    const rx_pair *pair;
    const rx_label *given; /* none if it is unlabelled */
    size_t n_given;
    rx_label suggested;
    bool suggests_nothing; /* that is the negative label, which has no direction */
    float score;
} rx_review_row;

void rx_review_header(FILE *out);

/* CSV has one row for each given label. The arena must be guarded. Errors in writing stay on the
 * stream. */
void rx_review_row_write(FILE *out, const rx_review_row *row, bool as_csv, rx_arena *arena);
