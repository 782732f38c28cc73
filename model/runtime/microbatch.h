/* model/runtime/microbatch.h: the examples of one pass, as the arrays of ids that networks read.
 *
 * Arrays are on the host, in the pass's arena. Those of a feature that the model lacks are unset.
 * Index 0 of a pair of arrays is for the head, and 1 for the tail. */
#pragma once

#include "model/runtime/pass.h"
#include "model/vocabulary.h"

enum { RX_MOST_OFFSET = 100 };

typedef struct {
    const rx_sentence *sentence;
    size_t pair;
    /* In training: the key of its random numbers, and the classes to learn. */
    uint64_t key;
    const uint32_t *targets;
    size_t n_targets;
    /* In training: how many more sentences of its bag follow `sentence` in memory. */
    size_t others;
    const rx_pair *partner; /* a second pair of the sentence, or NULL */
    /* In training: the key of the encoder's random numbers, the same for examples that share a
     * pass. */
    uint64_t text_key;
} rx_example;

typedef struct {
    /* Each sentence of a bag counts as an example here. `bags` has the examples that were given,
     * as runs of these; it is empty if none had others. */
    size_t count;
    const rx_example *examples;
    rx_sequences bags;
    rx_sequences tokens, singles; /* for each example, its tokens; and one row */
    int32_t *sentence_of, *last;  /* by token its example; by example its last token */
    int32_t *offsets[2], *hops[2], *types[2], *pages[2];
    float *on_path, *inside[2]; /* the latter is 1 / length within the entity */

    /* The words. Where examples share a sentence it is here once, and `source` has each token's
     * row among these; otherwise `source` is NULL and texts is the same as tokens. */
    rx_sequences texts;
    int32_t *text_of;           /* by example */
    const rx_example **of_text; /* by text: its first example */
    int32_t *source, *words, *pos, *ner;
    rx_mat context; /* staged; no columns without contextual vectors */

    rx_sequences paths;
    int32_t *path_words, *path_last;
} rx_microbatch;

/* The row for token t in a table of the distances to a span, with RX_MOST_OFFSET inside it. */
int32_t rx_offset_row(rx_span span, int32_t t);

/* The annotation that the model needs and this example lacks, or NULL. */
const char *rx_example_lacks(const rx_example *example, const rx_model_options *options,
                             const rx_vocabulary *vocabulary);

/* The message for that, given the annotation and what lacks it. */
#define RX_LACKS_FORMAT "the model was trained with %s, which %s lacks; 'relix annotate' adds them"

#define RX_CONTEXT_FORMAT \
    "the model reads contextual vectors of size %zu, and %s has %zu for each token"

/* Whether the network sees the pair the other way round, to have it in text order. */
bool rx_example_swapped(const rx_example *example, const rx_vocabulary *vocabulary);

/* The pair's head (role 0) or tail (role 1), as the network sees it. */
const rx_mention *rx_example_mention(const rx_example *example, const rx_vocabulary *vocabulary,
                                     int role);

/* The network's output for a class of the pair as it was given. */
size_t rx_example_output(const rx_example *example, const rx_vocabulary *vocabulary, size_t class);

/* The examples lack nothing. With `share`, neighbours with one sentence share its words. */
void rx_microbatch_build(rx_microbatch *microbatch, rx_pass *pass, const rx_example *examples,
                         size_t count, const rx_model_options *options, const rx_id_cache *book,
                         bool share);
