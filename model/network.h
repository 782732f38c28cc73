/* model/network.h: a model is an encoder and its heads.
 *
 * The encoder turns a microbatch's texts into one state for each word. A mention head finds
 * entities in those states, and a pair head scores the relations of two of them. A model has either
 * kind of head, or both, and then their losses add.
 *
 * A new encoder or head is one file that defines its struct, and one row in architectures.c. Each
 * keeps its layers in a struct of its own, which starts zeroed. Whatever a forward pass saves for
 * the backward pass lies in the pass's arenas. */
#pragma once

#include "model/encoders/pretrained.h"
#include "model/model.h"
#include "model/runtime/microbatch.h"
#include "model/runtime/parameters.h"

/* The heads may overwrite `words`; the encoder's backward pass does not read it. */
typedef struct {
    rx_mat words; /* [rows of microbatch->texts, model->state_size] */
    void *saved;
} rx_states;

typedef struct {
    size_t size;
    const char *options; /* the keys that it reads, with a space after each */
    const char *refuses; /* likewise: heads' options that it cannot serve; may be NULL */
    /* Declares its weights and model->words, and sets model->state_size. */
    void (*declare)(rx_model *model);
    rx_states (*forward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch);
    void (*backward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     void *saved, rx_mat dstates);
} rx_encoder;

typedef struct {
    rx_mat scores;    /* [S,classes] logits, or for the margin loss the scores themselves */
    rx_mat attention; /* [T,1] by token of each example, or no columns */
    void *saved;
} rx_output;

typedef struct {
    rx_span tokens;
    uint32_t type; /* in the vocabulary's types */
    float score;
} rx_found_mention;

/* For qsort: by the first token, and then the last. */
int rx_found_by_place(const void *a, const void *b);

/* Replaces a sentence's pairs: each mention in turn is the head, with each other as the tail. There
 * are none past RX_MOST_MENTIONS. The arena must have an escape. */
void rx_pair_in_both_orders(rx_sentence *sentence, rx_arena *arena);

/* What a model found in one sentence. */
typedef struct {
    size_t count;
    rx_found_mention *mentions; /* by place */
    /* With a pair head, a row of classes for each pair of rx_pair_in_both_orders. Otherwise NULL.
     */
    float *scores;
} rx_found;

typedef struct {
    size_t size;
    const char *options;
    bool tells_pair;  /* the encoder is to be told where the pair stands, if it has a way */
    bool reads_marks; /* it takes no word states, but [2S] those of each pair's opening marks */
    void (*trim)(rx_model_options *options); /* zeroes sizes that it would not use; may be NULL */
    void (*declare)(rx_model *model);

    /* A pair head has these two. In the second, output.scores holds their gradient, and that of the
     * states is added to dstates. */
    rx_output (*forward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states);
    void (*backward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates);

    /* A mention head has these two, and leaves the states as they are. The first returns a column
     * of losses times `scale`, and adds their gradient to dstates. The second fills found[texts].
     */
    rx_mat (*learn)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                    rx_mat states, rx_mat dstates, float scale);
    void (*find)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_mat states, rx_found *found);
} rx_head;

extern const rx_encoder rx_stacked_lstm, rx_position_lstm, rx_spelling_lstm, rx_cnn, rx_transformer;
extern const rx_head rx_enriched, rx_capsule, rx_pcnn, rx_markers, rx_pairs, rx_crf, rx_spans;

typedef struct {
    const rx_encoder *encoder;
    const rx_head *mention_head, *pair_head; /* either may be NULL */
} rx_network;

/* The parts that the options name. */
rx_network rx_network_of(const rx_model_options *options);

/* Fails if their heads cannot run on their encoder. */
rx_status rx_model_options_check(const rx_model_options *options, rx_error *err);

typedef enum { RX_SOFTMAX_LOSS, RX_MARGIN_LOSS, RX_SIGMOID_LOSS } rx_loss;

struct rx_model {
    rx_model_options options;
    rx_network network;
    const rx_kernels *k;
    rx_vocabulary vocabulary;
    rx_pretrained pretrained; /* zeroed unless the encoder is one */
    rx_params params;
    void *encoder_layers, *mention_layers, *pair_layers;
    rx_arena memory; /* of those, and of the options' text */
    rx_decision decision;
    uint64_t revision; /* counts changes to the weights */

    /* Set by the encoder's and the heads' `declare`. */
    rx_mat words; /* the sparse table, of words or word pieces */
    rx_mat pages; /* frozen entity vectors */
    rx_mat wide;  /* see layers/wide.h; it has no columns in a model without that part */
    size_t state_size;
    size_t microbatch_tokens;
    rx_loss loss;       /* of the pair head; all but softmax score each class on its own */
    bool attends_bags;  /* it weighs all of a bag's sentences, instead of taking the best */
    bool has_attention; /* its output weighs the tokens */
    bool shares_texts;  /* one encoder pass serves all the pairs of a sentence */
};

/* Takes a copy of the options, with their text. */
rx_status rx_model_set_options(rx_model *model, const rx_model_options *options, rx_error *err);

/* With options, vocabulary, kernels and any pretrained encoder's configuration set, declares all
 * weights. Allocating them comes next. */
rx_status rx_model_declare(rx_model *model, rx_error *err);

/* Gives `model` the weights that `from` has too, matching classes and types by their names. */
rx_status rx_model_inherit(const rx_model *model, const rx_model *from, rx_error *err);

/* Scores the microbatch's pairs, from 0 to 1. */
rx_output rx_network_score(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch);

/* Fills found[examples], where each example is a sentence, in the pass's arena. */
void rx_network_find(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_found *found);

/* Returns `scale` times the sum of the losses, and accumulates its gradient in the pass. */
float rx_network_learn(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                       float scale);
