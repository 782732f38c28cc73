/* tests/unit/sample_model.h: small models with random weights, and random sentences for them. */
#pragma once

#include "base/random.h"
#include "model/network.h"
#include "model/runtime/executor.h"

/* `flags` are model options as on the command line, over sizes that are small and odd. */
rx_model *sample_model(const char *flags, const rx_kernels *k, bool inverse);

enum { SAMPLE_MOST = 160, SAMPLE_WORDS = 12, SAMPLE_LABELS = 4, SAMPLE_CONTEXT = 7 };

typedef struct {
    rx_example examples[SAMPLE_MOST];
    uint32_t tokens[SAMPLE_MOST], targets[SAMPLE_MOST];
    bool same_text[SAMPLE_MOST];
    rx_work work;
    rx_arena arena; /* the caller frees it */
} sample_batch;

/* Sentences of 1 to `longest` tokens, whose trees may be forests, each with `pairs` examples. */
void sample_sentences(sample_batch *batch, uint64_t seed, size_t sentences, size_t longest,
                      size_t pairs);
