/* model/model.h: a model's weights, vocabulary, labels and options, and the file that holds them.
 *
 * Any number of threads may compute with one model while none changes it. */
#pragma once

#include "base/file.h"
#include "model/decision.h"
#include "model/kernels/view.h"
#include "model/options.h"
#include "model/vocabulary.h"

typedef struct rx_model rx_model;

/* Leaves out the features whose annotation DATA lacks, with a note unless `quiet`, and takes
 * the word size from its vectors. */
void rx_model_options_fit(rx_model_options *options, const rx_dataset_info *data, bool quiet);

/* A model to train on `data`, with initial weights that depend on the seed alone. With `from`,
 * whose sizes the options must keep, it starts from that model's weights, and gains DATA's words
 * and tags and takes DATA's labels. *out is NULL on failure. */
rx_status rx_model_create(rx_model **out, const rx_model_options *options, const rx_dataset *data,
                          const rx_model *from, uint64_t seed, const rx_kernels *kernels,
                          rx_error *err);

/* Fails if DATA lacks the contextual vectors that the model reads. */
rx_status rx_model_check_data(const rx_model *model, const rx_dataset_info *data, rx_error *err);

/* Reads a model file, or its bytes, which it does not keep. *out is NULL on failure. */
rx_status rx_model_load(rx_model **out, const char *path, const rx_kernels *kernels, rx_error *err);
rx_status rx_model_parse(rx_model **out, rx_bytes bytes, const char *name,
                         const rx_kernels *kernels, rx_error *err);

/* Atomic. The same model always gives the same bytes. */
rx_status rx_model_save(const rx_model *model, const char *path, rx_error *err);

const rx_model_options *rx_model_settings(const rx_model *model);

/* All weights as one row, in the back end's memory. After writing to it, call rx_model_refresh. */
rx_mat rx_model_weights(const rx_model *model);
void rx_model_refresh(rx_model *model, size_t threads);
void rx_model_refresh_trained(rx_model *model, size_t threads); /* if no frozen one has changed */

/* A hash of the weights, for comparing replicas. */
uint64_t rx_model_hash(const rx_model *model);

/* What prediction and scoring need to know of a model, in place of its architecture. */
typedef struct {
    rx_level level;      /* that it learnt at */
    bool finds_mentions; /* it needs none given */
    bool scores_pairs;   /* it answers with relations; a tagger does not */
    bool exclusive;      /* a pair's scores sum to 1 */
    bool attends_bags;   /* it weighs all of a bag's sentences, instead of taking the best */
    bool has_attention;  /* it gives each token a weight */
    bool two_pairs;      /* it can score two pairs of a sentence at once */
    bool reads_types;    /* of the mentions */
    bool reads_names;    /* of the mentions, which DATA holds with a sentence's origin */
} rx_model_traits;

rx_model_traits rx_model_traits_of(const rx_model *model);
const rx_vocabulary *rx_model_vocabulary(const rx_model *model);

/* The rule by which it answers: rx_decision_plain until it is set. */
const rx_decision *rx_model_decision(const rx_model *model);
void rx_model_set_decision(rx_model *model, const rx_decision *decision);

/* Counts, labels and options, for people and programs. The caller owns the result. */
json_object *rx_model_describe(const rx_model *model);

/* Accepts NULL. */
void rx_model_destroy(rx_model *model);
