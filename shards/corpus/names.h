/* shards/corpus/names.h: find entities' names in a sentence.
 *
 * Spans here count bytes, and arenas are guarded (base/guard.h). */
#pragma once

#include "shards/corpus/raw_record.h"

#define RX_NAME_NOT_FOUND "an entity's name is not in the sentence"

/* The sentence as one string, whether the file gave text or tokens. */
typedef struct {
    rx_arena *arena;
    rx_word text;
    rx_span *tokens;
    size_t n_tokens;
    rx_word folded; /* the text without case; made when it is first needed */
} rx_passage;

/* The passage of these tokens, with spaces between them. */
rx_passage rx_passage_of_tokens(const rx_word *tokens, size_t n, rx_arena *arena);

rx_word rx_passage_folded(rx_passage *passage);

/* The first of these ordered spans that ends after the offset. */
uint32_t rx_span_after(const rx_span *spans, size_t n, size_t offset);

/* Where the name ends if it starts at this offset, or 0 if it does not. Case, white space and the
 * normal form may differ. */
size_t rx_name_at(rx_passage *passage, size_t offset, rx_word name);

/* Gives a span, or else a fault, to each mention that has neither. `spans` has one for each
 * mention, which ends at 0 until it is known. */
void rx_place_names(rx_span *spans, rx_passage *passage, rx_raw_record *raw);
