/* model/network.h: what an architecture provides, and the inside of a model.
 *
 * A new architecture is one file that defines an rx_architecture, one row in model.c, and its name
 * in options.h. */
#pragma once

#include "model/model.h"
#include "model/runtime/microbatch.h"
#include "model/runtime/parameters.h"

typedef struct {
    rx_mat scores;    /* [S,classes] logits, or with `margin` the scores themselves */
    rx_mat attention; /* [T,1], or no columns */
    void *state;      /* for the backward pass, in the pass's arena */
} rx_output;

typedef struct {
    size_t size; /* of the struct that holds its layers, which starts zeroed */
    /* Zeroes the sizes of the features that it would not use. */
    void (*trim)(rx_model_options *options);
    /* Declares every weight but the word table, model->words, which has word_size columns. */
    void (*declare)(rx_model *model);
    rx_output (*forward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch);
    /* output.scores now holds their gradient. */
    void (*backward)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output);
    /* A network that tags tokens has no scores, and gives the tags in place of attention weights.
     * This writes each sentence's loss, times `scale`, and prepares the backward pass. */
    void (*tag_loss)(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat losses, float scale);
} rx_architecture;

extern const rx_architecture rx_enriched, rx_capsule, rx_pcnn, rx_tagger;

/* For `trim` in an architecture that reads no tags, trees or types. */
static inline void rx_options_without_annotations(rx_model_options *o)
{
    o->pos_size = o->ner_size = o->hops_size = o->path_size = o->type_size = o->wikipedia_size = 0;
}

struct rx_model {
    rx_model_options options;
    const rx_architecture *architecture;
    const rx_kernels *k;
    rx_vocabulary vocabulary;
    rx_params params;
    rx_mat words, pages; /* the latter are frozen, and follow the words */
    void *layers;
    rx_decision decision;
    const struct rx_assigner *assigner; /* borrowed, or NULL; see couples.h */
    const struct rx_ensemble *taggers;  /* borrowed, or NULL: they find the mentions for it */
    uint64_t revision;                  /* counts changes to the weights */

    /* Set by `declare`. */
    bool margin;        /* it scores each class on its own, and learns by the margin loss */
    bool attends_bags;  /* it weighs all of a bag's sentences, instead of taking the best */
    bool has_attention; /* its output weighs the tokens */
    bool shares_texts;  /* outside training, its encoder reads microbatch->texts */
};

/* With options, vocabulary and kernels set, declares all weights. Allocating them comes next. */
rx_status rx_model_declare(rx_model *model, rx_error *err);
