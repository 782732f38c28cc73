/* shards/text/tokenizer/source.h: a tokenizer as its files describe it, before it is compiled. */
#pragma once

#include "shards/io/json_value.h"
#include "shards/text/tokenizer/tables.h"

typedef struct {
    rx_word left, right;
} rx_source_merge;

typedef struct {
    rx_word text; /* with its id */
    bool special, normalized, whole_word, strip_left, strip_right;
} rx_source_token;

typedef struct {
    rx_piece_model model;
    rx_normalizer normalizer;
    bool space_after_added;
    /* The special pieces, by name. One that is "none" is looked for under its usual names. */
    rx_word first, last, unknown;
    rx_word continuation;     /* WordPiece */
    uint32_t most_characters; /* WordPiece */

    size_t n_pieces, n_merges, n_added;
    rx_word *pieces;         /* with their ids, which are below RX_MOST_PIECE_IDS */
    double *scores;          /* Unigram: one for each piece */
    rx_source_merge *merges; /* BPE: by rank */
    rx_source_token *added;
} rx_tokenizer_source;

/* The functions below take from an arena, which must be guarded. Their messages name no file. */

/* Reads tokenizer.json. `config` is tokenizer_config.json, or NULL. */
rx_status rx_source_from_json(rx_tokenizer_source *out, const rx_value *json,
                              const rx_value *config, rx_arena *arena, rx_error *err);

/* Parts of that, which older folders hold in files of their own. */
rx_status rx_source_vocabulary(rx_tokenizer_source *source, const rx_value *ids, rx_arena *arena,
                               rx_error *err);
rx_status rx_source_merge_line(rx_source_merge *out, rx_word line, rx_error *err);
rx_status rx_source_added_token(rx_source_token *out, const rx_value *token, const rx_value *id,
                                rx_error *err);

/* Appends BERT's steps. `settings` is a BertNormalizer, which `config` overrules; either may be
 * NULL. */
rx_status rx_source_bert_steps(rx_tokenizer_source *source, const rx_value *settings,
                               const rx_value *config, rx_error *err);

rx_status rx_tokenizer_compile(rx_piece_tables *out, const rx_tokenizer_source *source,
                               rx_arena *arena, rx_error *err);
