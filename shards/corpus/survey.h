/* shards/corpus/survey.h: find the habits of a file that no single record shows. */
#pragma once

#include "shards/corpus/layout.h"

/* Reads the first records, without consuming them, and completes a layout that has its format. If
 * gold is needed and no record has the parts for it, the input fails. */
void rx_survey(rx_layout *layout, rx_input *in, rx_arena *arena);

/* "TRUE" or "FALSE" for such a label in any case; else the label. */
rx_word rx_plain_truth(rx_word label);
