/* trainer/eval/answer_key.h: gold labels held in memory, to be found by the ids that predictions
 * give.
 */
#pragma once

#include "shards/corpus/reader.h"
#include "shards/store/dataset.h"

typedef struct {
    rx_word id;
    rx_label *labels;
    uint32_t n_labels, bag;
    bool alone;    /* its sentence has no other pair */
    bool rejected; /* relix could not have answered it */
    bool answered; /* set by the caller; such an example is not found again */
} rx_gold;

/* Starts zeroed. */
typedef struct {
    RX_ARRAY(rx_gold) examples; /* in input order, but for DATA's rejected ones, which come last */
    rx_table labels, bags;
    bool from_data;
    const char *negative; /* if it is from DATA, and that has one */

    rx_table names; /* ids, and ids with spans */
    RX_ARRAY(struct rx_gold_chain) chains;
    RX_ARRAY(struct rx_gold_link) links;
    rx_arena memory, scratch;
} rx_answer_key;

/* Reads a labelled file in any format, a list of labels, or that split of a DATA folder. */
rx_status rx_answer_key_read(rx_answer_key *key, const char *path, rx_split split,
                             rx_reader_options options, rx_error *err);

/* The first example not yet answered that has this id and, unless `spans` is NULL, this head and
 * tail in either unit. *out is NULL if there is none. */
rx_status rx_answer_key_find(rx_gold **out, rx_answer_key *key, rx_word id, const rx_span spans[2],
                             rx_error *err);

void rx_answer_key_free(rx_answer_key *key);
