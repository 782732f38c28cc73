/* shards/corpus/tags.h: mentions as a tag for each token, in the BIO, IOB1, BIOES or BILOU scheme.
 */
#pragma once

#include "shards/corpus/raw_record.h"

bool rx_is_tag(rx_word tag);

/* Lists the record's mentions from one tag for each of its tokens, or rejects it. */
void rx_read_tags(rx_raw_record *raw, const rx_word *tags);
