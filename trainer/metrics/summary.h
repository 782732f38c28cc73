/* trainer/metrics/summary.h: what the results of several seeds come to, for programs and for
 * people. */
#pragma once

#include "base/json.h"

#include <stdio.h>

/* From an array of at least one run's result: `members`, which shares that array; `median`, the
 * member with the median dev score, the lower of two; and the `mean` and sample `deviation` of each
 * dev and test score. The caller owns the object. */
json_object *rx_summarise_members(json_object *members);

/* Prints a run's scores, or the table of an ensemble's. */
void rx_result_print(FILE *out, json_object *result);
