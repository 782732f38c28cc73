/* shards/text/tokenizer.h: cut words into the pieces that a pretrained encoder knows.
 *
 * WordPiece, byte-level BPE and Unigram, with the ids that Hugging Face's `tokenizers` gives
 * (docs/tokenizers.md). A tokenizer is read-only once made, so any number of threads may use it. */
#pragma once

#include "base/file.h"
#include "base/table.h"

typedef struct rx_tokenizer rx_tokenizer;

/* A word's bytes past this many are ignored, which bounds the time that it takes. */
enum { RX_MOST_WORD_BYTES = 1024 };

typedef struct {
    int32_t first, last; /* what an input starts and ends with, such as [CLS] and [SEP] */
    int32_t unknown;
    size_t count; /* every id is below it */
} rx_special_pieces;

/* Reads an encoder's folder: tokenizer.json, or else vocab.txt, or else vocab.json and merges.txt.
 * A damaged or unsupported one is RX_EINPUT. */
rx_status rx_tokenizer_read(rx_tokenizer **out, const char *folder, rx_error *err);

/* The tokenizer in the versioned form that a model file stores. Lives as long as the tokenizer. */
rx_bytes rx_tokenizer_bytes(const rx_tokenizer *tokenizer);

/* Copies and checks such bytes, which need not be trusted or aligned. `name` is for messages. */
rx_status rx_tokenizer_parse(rx_tokenizer **out, rx_bytes bytes, const char *name, rx_error *err);

/* Writes the first pieces of one word, and returns their number: from 1 to `room`, which must not
 * be 0. A word of which nothing is left is the unknown piece. Text that spells a special piece,
 * such as [SEP], is cut like any other.
 *
 * BPE and Unigram have different pieces for the start of a word and for what is attached to the
 * word before, as a comma is. `after_space` chooses the former; give true for a first word. */
size_t rx_tokenizer_cut(const rx_tokenizer *tokenizer, int32_t *ids, size_t room, rx_word word,
                        bool after_space);

rx_special_pieces rx_tokenizer_specials(const rx_tokenizer *tokenizer);

/* Accepts NULL. */
void rx_tokenizer_destroy(rx_tokenizer *tokenizer);
