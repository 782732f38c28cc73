/* shards/text/tokenizer/models.h: the three ways of cutting normalised text into pieces. */
#pragma once

#include "shards/text/tokenizer/tables.h"

/* Pieces past `room` are dropped. */
typedef struct {
    int32_t *ids;
    size_t count, room;
} rx_piece_list;

static inline void rx_put_piece(rx_piece_list *out, int32_t id)
{
    if (out->count < out->room) out->ids[out->count++] = id;
}

/* Each takes at most RX_MOST_NORMALIZED_BYTES, in which a word starts after a space. */
void rx_cut_wordpiece(const rx_piece_tables *tables, rx_piece_list *out, rx_text text);
void rx_cut_bpe(const rx_piece_tables *tables, rx_piece_list *out, rx_text text);
void rx_cut_unigram(const rx_piece_tables *tables, rx_piece_list *out, rx_text text);
