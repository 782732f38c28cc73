/* model/encoders/pretrained.h: a pretrained transformer's configuration, tokenizer and weights.
 *
 * They come from a Hugging Face folder when training starts, and from the model's own file ever
 * after. */
#pragma once

#include "base/options.h"
#include "base/safetensors.h"
#include "model/encoders/families.h"
#include "model/runtime/parameters.h"
#include "shards/text/tokenizer.h"

enum { RX_MOST_ENCODER_LAYERS = 64, RX_LONGEST_WINDOW = 512 };

#define RX_TRANSFORMER_CONFIG(X) \
    X(count, layers, "0", "0..64", "") \
    X(count, width, "0", "0..8192", "Of the states") \
    X(count, heads, "0", "0..256", "Of attention") \
    X(count, inner, "0", "0..32768", "Size of the feed-forward layer") \
    X(count, pieces, "0", "0..4000000", "Rows of the piece table") \
    X(count, piece_size, "0", "0..8192", \
      "Its columns; they are projected if that is not the width") \
    X(count, positions, "0", "0..1e9", "The longest input, in pieces") \
    X(real, epsilon, "1e-12", "0..1", "Of the layer norms") \
    X(real, dropout, "0", "0..0.99", "Of the embeddings and of each branch") \
    X(real, attention_dropout, "0", "0..0.99", "") \
    X(flag, modern, "false", "", \
      "ModernBERT's rotary positions, norm first, gates, and no biases") \
    X(count, global_every, "3", "1..64", "modern: the layers between attend only locally") \
    X(count, local_window, "128", "2..1e6", "modern: pieces that such a layer sees") \
    X(real, global_theta, "160000", "1..1e12", "modern: the base of the rotary angles") \
    X(real, local_theta, "10000", "1..1e12", "modern: the same in local layers")

typedef struct {
    RX_TRANSFORMER_CONFIG(RX_OPTION_FIELD)
} rx_transformer_config;

typedef struct {
    rx_transformer_config config;
    rx_tokenizer *tokenizer;
    /* From rx_pretrained_open, for rx_pretrained_load. */
    rx_path folder;
    const rx_family *family;
    size_t first_position; /* the row of the folder's table */
} rx_pretrained;

/* Each of these three starts from a zeroed `to`, which is to be freed after a failure too. */
rx_status rx_pretrained_open(rx_pretrained *to, const char *name_or_folder, rx_error *err);
rx_status rx_pretrained_copy(rx_pretrained *to, const rx_pretrained *from, rx_error *err);
rx_status rx_pretrained_restore(rx_pretrained *to, const rx_safetensors *model_file, rx_error *err);

/* The configuration alone. */
rx_status rx_pretrained_config(rx_transformer_config *config, const char *name_or_folder,
                               rx_error *err);

/* Fills the tensors that encoders/transformer.c has declared, from an opened folder. */
rx_status rx_pretrained_load(const rx_pretrained *pretrained, const rx_params *params,
                             rx_error *err);

/* Adds the configuration to a model file's metadata, and returns the tokenizer as a tensor. */
rx_tensor rx_pretrained_store(json_object *metadata, const rx_pretrained *pretrained);

void rx_pretrained_free(rx_pretrained *pretrained);
