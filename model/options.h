/* model/options.h: what a model is, and where it runs. */
#pragma once

#include "base/options.h"

typedef enum {
    RX_ENRICHED,
    RX_CAPSULE,
    RX_PCNN,
    RX_TAGGER,
    RX_MARKERS,
    RX_PAIRS,
    RX_JOINT
} rx_architecture_id;
typedef enum { RX_ADDITIVE, RX_DOT, RX_DOT_LITERAL } rx_attention_kind;
typedef enum { RX_SENTENCE_LEVEL, RX_BAG_LEVEL } rx_level;
typedef enum { RX_CPU, RX_CUDA, RX_CUDA_0 } rx_device_kind; /* cuda:N is RX_CUDA_0 + N */
typedef enum { RX_FP32, RX_BF16, RX_INT16, RX_INT8, RX_BEST_PRECISION } rx_precision;

/* These are stored in the model file. A file that lacks a key means its default, so defaults never
 * change; presets choose other values. A size of 0 leaves its feature out. Each encoder and
 * head lists the keys that it reads. */
#define RX_MODEL_OPTIONS(X) \
    X(choice, architecture, "enriched", "enriched|capsule|pcnn|tagger|markers|pairs|joint", \
      "The heads") \
    X(text, encoder, "", "NAME", "A pretrained encoder's name or folder; or lstm, or cnn") \
    X(count, freeze_layers, "0", "0..64", \
      "pretrained: keep the embeddings and so many layers fixed") \
    X(real, head_rate, "1", "0..1e6", "pretrained: the heads' factor of the learning rate") \
    X(flag, typed_marks, "false", "", "pretrained: put the entities' types inside their marks") \
    X(flag, word_shapes, "false", "", "pretrained: add an embedding of each word's letter case") \
    X(flag, bag_attention, "false", "", "Weigh a bag's sentences, instead of taking the best") \
    X(choice, level, "sentence", "sentence|bag", "Learn from single sentences or from bags") \
    X(count, word_size, "300", "1..4096", "Word embedding size, if DATA has no vectors") \
    X(count, position_size, "10", "0..1024", "Embedding size of the distance to an entity") \
    X(count, hidden, "200", "1..4096", "LSTM units, in each direction") \
    X(real, dropout, "0.5", "0..0.99", "Share of activations dropped in training") \
    X(real, word_dropout, "0.04", "0..0.99", "Share of words made unknown in training") \
    X(flag, mask, "false", "", "Replace entities by their role and type") \
    X(count, pos_size, "30", "0..1024", "enriched: POS tag embedding size") \
    X(count, ner_size, "30", "0..1024", "enriched: NER tag embedding size") \
    X(count, layers, "2", "1..8", "enriched: LSTM layers") \
    X(flag, bidirectional, "false", "", "enriched: run the LSTM both ways") \
    X(choice, attention, "additive", "additive|dot|dot-literal", \
      "enriched: how tokens are scored") \
    X(count, attention_size, "100", "1..4096", "enriched: attention layer size") \
    X(count, hops_size, "10", "0..1024", "enriched: tree distance embedding size") \
    X(count, path_size, "200", "0..4096", "enriched: units of the shortest path's LSTM") \
    X(count, type_size, "30", "0..1024", "enriched: entity type embedding size") \
    X(flag, entity_states, "false", "", \
      "enriched: show the classifier both entities and the path") \
    X(flag, between_states, "false", "", \
      "enriched: show the classifier the words between the entities") \
    X(real, wide, "0", "0..1", "enriched: share in the scores of a linear model of the words") \
    X(flag, word_attention, "true", "", "capsule: weigh the words by attention") \
    X(count, capsules, "32", "0..1024", "capsule: capsules for each token; 0 for a dense layer") \
    X(count, capsule_size, "8", "1..64", "capsule: values in a capsule") \
    X(count, iterations, "3", "1..16", "capsule: routing iterations") \
    X(flag, two_pairs, "false", "", "capsule: also learn from two pairs of a sentence at once") \
    X(count, filters, "230", "1..4096", "pcnn: convolution filters") \
    X(count, character_size, "25", "0..1024", "tagger: units of the LSTM over a word's bytes") \
    X(count, head_size, "256", "1..4096", "pairs, joint: size of the heads' hidden layers") \
    X(count, longest_span, "0", "0..256", \
      "joint: most words in a mention; 0 to take it from DATA") \
    X(flag, nested, "false", "", "joint: mentions may overlap; the default if they do in DATA") \
    X(flag, contextual, "true", "", "enriched, tagger: use DATA's contextual vectors") \
    X(flag, wikipedia, "true", "", "enriched: use DATA's Wikipedia entity vectors") \
    X(count, context_size, "0", "0..8192", "Size of the contextual vectors, taken from DATA") \
    X(count, wikipedia_size, "0", "0..16384", "Size of the entity vectors, taken from DATA")

typedef struct {
    RX_MODEL_OPTIONS(RX_OPTION_FIELD)
} rx_model_options;

extern const rx_option rx_model_option_table[];

/* What is known of a model before it exists. */
bool rx_model_options_use(const rx_model_options *options, const char *key);
bool rx_model_options_pretrained(const rx_model_options *options);
bool rx_model_options_find_mentions(const rx_model_options *options);
bool rx_model_options_share_texts(const rx_model_options *options); /* among a sentence's pairs */

/* These change the speed and the rounding, and are stored in no model. */
#define RX_PLACE_OPTIONS(X) \
    X(count, threads, "0", "0..4096", "Threads in each rank; 0 for its share of the cores") \
    X(choice, device, "cpu", "cpu|cuda|cuda:N", "Where to compute") \
    X(choice, precision, "auto", "fp32|bf16|int16|int8|auto", \
      "Of the matrix products; int8 only predicts, and auto is the fastest of 16 bits") \
    X(choice, kernels, "auto", "auto|avx512|avx2|portable", "CPU instruction set")

typedef struct {
    RX_PLACE_OPTIONS(RX_OPTION_FIELD)
    size_t neighbour; /* the rank's number on its host, which picks its GPU */
    bool recovers;    /* a GPU that ran out of memory may be used again, once a sync has said so */
} rx_place_options;

extern const rx_option rx_place_option_table[];

/* How many threads the options mean where so many cores are to be had. */
size_t rx_place_threads(const rx_place_options *place, size_t cores);

typedef struct rx_kernels rx_kernels;

/* The kernel table that the options ask for. Fails if this machine or build cannot run it. */
rx_status rx_kernels_choose(const rx_kernels **out, const rx_place_options *place, rx_error *err);

const char *rx_kernels_name(const rx_kernels *kernels);
const char *rx_kernels_precision(const rx_kernels *kernels);

/* The name of their GPU, or NULL. */
const char *rx_kernels_gpu(const rx_kernels *kernels);
