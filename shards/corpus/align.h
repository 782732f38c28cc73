/* shards/corpus/align.h: find a raw record's mentions in its sentence. */
#pragma once

#include "shards/corpus/raw_record.h"

/* Sets the sentence's tokens and mentions, or rejects the raw record. A mention that cannot be
 * found is dropped, and its relations are set aside, if the record is of use without them. */
void rx_align(rx_sentence *sentence, rx_raw_record *raw);

/* Gives the sentence the raw record's mentions, without their spans. */
void rx_copy_mentions(rx_sentence *sentence, const rx_raw_record *raw);

/* Gives the mention a fault unless its span lies within `size` units, and says whether it does. */
bool rx_check_span(rx_raw_mention *mention, size_t size, const char *units, rx_arena *arena);
