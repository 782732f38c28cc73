/* trainer/eval/answer_key.h: gold labels held in memory, to be found by the ids that predictions
 * give.
 */
#pragma once

#include "shards/corpus/reader.h"
#include "shards/store/dataset.h"

typedef struct {
    const rx_label *labels;
    uint32_t n_labels, bag, record;
    /* Set by the caller: 1 once it has an answer as it stands, and 2 once it has a turned one. */
    uint8_t answered;
} rx_gold;

typedef struct {
    rx_sentence outline; /* its id is its number if it had none */
    uint32_t next;       /* the next record with that id, or RX_NO_ID */
    uint32_t last;       /* in the first with that id: the last with it */
} rx_gold_record;

/* Starts zeroed. */
typedef struct {
    RX_ARRAY(rx_gold) examples; /* in input order, but for DATA's rejected ones, which come last */
    RX_ARRAY(rx_gold_record) records; /* likewise */
    rx_table labels, bags, symmetric;
    bool from_data;
    const char *negative; /* if it is from DATA, and that has one */
    rx_error
        unlabelled; /* about the first record without relations, which only a tagger can meet */

    rx_table ids;
    RX_ARRAY(uint32_t) first_records; /* by id */
    rx_table names;                   /* ids, and ids with spans */
    RX_ARRAY(struct rx_gold_chain) chains;
    RX_ARRAY(struct rx_gold_link) links;
    rx_arena memory, scratch;
} rx_answer_key;

/* Reads a labelled file in any format, a list of labels, or that split of a DATA folder. */
rx_status rx_answer_key_read(rx_answer_key *key, const char *path, rx_split split,
                             rx_reader_options options, rx_error *err);

/* The first example that has this id and, unless `spans` is NULL, this head and tail in either
 * unit. Those with a bit of `passed` in `answered` are passed over for good. *out is NULL if there
 * is none. */
rx_status rx_answer_key_find(rx_gold **out, rx_answer_key *key, rx_word id, const rx_span spans[2],
                             unsigned passed, rx_error *err);

/* The first record with this id, or RX_NO_ID. */
uint32_t rx_answer_key_record(const rx_answer_key *key, rx_word id);

void rx_answer_key_free(rx_answer_key *key);
