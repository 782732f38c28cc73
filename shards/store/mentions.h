/* shards/store/mentions.h: what the mentions of train are like, for models that find entities.
 *
 * Import takes these notes as it writes train. A version 1 manifest lacks them, so they are taken
 * when its DATA is opened. */
#pragma once

#include "shards/store/dataset.h"

/* Takes in the token spans of one training sentence's mentions. */
void rx_note_mention_spans(rx_dataset_info *info, const rx_span *spans, size_t count);

/* Fills info->types from the types that were seen, in any order. */
rx_status rx_list_types(rx_dataset_info *info, const rx_table *seen, rx_error *err);

/* Does both by reading all of train. */
rx_status rx_dataset_scan_mentions(rx_dataset *data, rx_error *err);
