/* shards/text/tokenizer/tables.h: what a tokenizer is made of.
 *
 * The stored form is a header and then these arrays as they lie in memory, so that opening a model
 * builds nothing. The numbers of the enums here are stored too. */
#pragma once

#include "shards/text/tokenizer.h"
#include "shards/text/tokenizer/normalizer.h"
#include "shards/text/tokenizer/trie.h"

enum { RX_MOST_PIECE_IDS = 1 << 24 };

typedef enum { RX_WORDPIECE, RX_BYTE_BPE, RX_UNIGRAM, RX_PIECE_MODELS } rx_piece_model;

typedef struct {
    uint32_t model; /* rx_piece_model */
    uint32_t count; /* of ids */
    int32_t first, last, unknown;
    uint32_t continuation;      /* WordPiece: the node that "##" leads to; 0 for no such prefix */
    uint32_t most_characters;   /* WordPiece: a longer word is unknown */
    uint32_t space_after_added; /* whether the text after an added token starts a new word */
} rx_piece_settings;

/* Two pieces that BPE joins into `id`. The lowest rank goes first. */
typedef struct {
    int32_t right, id;
    uint32_t rank;
} rx_merge;

/* A string that is one piece wherever it stands. */
typedef struct {
    int32_t id;
    uint8_t whole_word;              /* only where no letter or digit touches it */
    uint8_t strip_left, strip_right; /* it takes in the white space on that side */
    uint8_t padding;
} rx_added_token;

typedef struct {
    rx_piece_settings settings;
    rx_normalizer normalizer;
    rx_trie pieces;       /* WordPiece and Unigram: all but the special ones */
    const double *scores; /* Unigram: each id's log probability */

    const int32_t *byte_ids;      /* BPE: each byte's piece, or RX_NO_PIECE */
    const uint32_t *merge_starts; /* BPE: count + 1; where each left piece's merges begin */
    const rx_merge *merges;       /* by left piece, then by right */
    size_t n_merges;

    /* Indices in `added`, for the tokens that are looked for before and after normalising. */
    rx_trie added_raw, added_normalized;
    const rx_added_token *added;
    size_t n_added;
} rx_piece_tables;

struct rx_tokenizer {
    rx_piece_tables tables; /* views of `bytes` */
    size_t size;
    _Alignas(8) uint8_t bytes[];
};

/* Copies the tables into a tokenizer, and checks them as rx_tokenizer_parse does. */
rx_status rx_tokenizer_pack(rx_tokenizer **out, const rx_piece_tables *tables, const char *name,
                            rx_error *err);
