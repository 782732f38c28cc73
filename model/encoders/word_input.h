/* model/encoders/word_input.h: what the LSTM and the CNN read of each word.
 *
 * That is its embedding, and then as the encoder chooses: its POS and NER tags or its distances to
 * the pair's entities; its spelling; and DATA's contextual vector. */
#pragma once

#include "model/layers/input.h"
#include "model/layers/lstm.h"
#include "model/layers/weighing.h"
#include "model/network.h"

enum { RX_READS_TAGS = 1, RX_READS_POSITIONS = 2, RX_READS_SPELLING = 4, RX_DROPS_INPUT = 8 };

typedef struct {
    unsigned reads;
    rx_mat tables[2]; /* of the two tags, or the two distances */
    rx_mat slots, a;  /* in place of the distances, for two pairs: each entity's table in turn */
    rx_mat bytes;
    rx_lstm speller;
    size_t width;
} rx_word_input;

typedef struct rx_word_input_state rx_word_input_state;

/* Also declares model->words. */
void rx_word_input_declare(rx_word_input *input, rx_model *model, unsigned reads);

/* Returns the projection of each word of microbatch->texts by the encoder's first layer. */
rx_mat rx_word_input_forward(rx_word_input_state **saved, const rx_model *model, rx_pass *pass,
                             const rx_microbatch *microbatch, const rx_word_input *input,
                             const rx_linear *first);
void rx_word_input_backward(rx_word_input_state *saved, rx_pass *pass, const rx_word_input *input,
                            const rx_linear *first, rx_mat dy);
