/* trainer/report/eval_set.h: one split of DATA, held in memory as the questions that a run answers.
 *
 * A question is an example at sentence level, and a bag at bag level. Rejected records ask
 * questions too, which have gold relations and nothing to read. */
#pragma once

#include "model/options.h"
#include "shards/store/dataset.h"

/* What may make a question hard. A bag has the mean of its sentences', rounded. */
typedef enum {
    RX_LENGTH,   /* tokens */
    RX_DISTANCE, /* tokens between the two entities */
    RX_ENTITIES, /* in the sentence: its mentions, and the other runs of one NER tag */
    RX_BETWEEN,  /* those of them that lie between the two */
    RX_BAG_SIZE,
    RX_TRAITS,
} rx_trait;

typedef struct {
    rx_word key; /* by which the scorer breaks ties */
    const rx_label *gold;
    uint32_t n_gold, examples; /* no gold label is the negative one */
    uint32_t traits[RX_TRAITS];
    uint64_t hash; /* of its tokens, spans and gold */
} rx_question;

typedef struct {
    const rx_frame *frame;
    uint32_t sentence, pair, tokens; /* its place in the frame, and in the sentence; its length */
    uint32_t question;
    uint64_t text; /* a hash of its sentence's tokens */
} rx_item;

typedef struct {
    const rx_dataset *data;
    rx_split split;
    rx_level level;
    RX_ARRAY(rx_item) items; /* the examples, in stored order */
    RX_ARRAY(rx_question) questions;
    /* The sum of the questions' hashes. Two imports of one test file agree on it, whatever their
     * training data, vectors and annotations. */
    uint64_t fingerprint;
    rx_table keys;
    rx_arena memory, scratch;
} rx_eval_set;

/* Borrows the data. Free it after a failure too. */
rx_status rx_eval_set_init(rx_eval_set *eval_set, const rx_dataset *data, rx_split split,
                           rx_level level, rx_error *err);

/* Unpacks an item's sentence into the arena, with the item as its only pair. */
rx_status rx_eval_set_read(const rx_eval_set *eval_set, rx_sentence *sentence, size_t item,
                           rx_arena *arena, rx_error *err);

uint64_t rx_hash_tokens(const rx_sentence *sentence);

bool rx_question_has(const rx_question *question, rx_label label);

void rx_eval_set_free(rx_eval_set *eval_set);
