/* shards/store/codec.h: a sentence to and from its two messages, Sentence and Origin. */
#pragma once

#include "shards/store/shard.h"

typedef enum { RX_WORDS, RX_TAGS, RX_LABELS, RX_TABLES } rx_table_kind;

/* What the codes in a shard stand for. */
typedef struct {
    RX_ARRAY(rx_word) by_code[RX_TABLES];
} rx_codebook;

typedef struct {
    rx_bytes sentence, origin; /* origin.data is NULL where it was not read */
} rx_packed_sentence;

/* The id of each token, tag and label is its code. */
rx_status rx_sentence_pack(rx_packed_sentence *out, const rx_sentence *sentence, rx_arena *arena,
                           rx_error *err);

/* Checks all that shards/corpus/sentence.h promises. `shard` is for messages. */
rx_status rx_sentence_unpack(rx_sentence *out, rx_packed_sentence packed, const rx_codebook *codes,
                             const rx_shard *shard, rx_arena *arena, rx_error *err);
