/* trainer/step/sampler.h: which examples make up each step's batch.
 *
 * The batch is a function of DATA, the options, the seed and the step, so every rank derives the
 * same one without a message, and a run resumes with a seek. Memory holds one window of frames,
 * whatever the size of DATA. Use from one thread. */
#pragma once

#include "base/options.h"
#include "trainer/step/global_batch.h"

#define RX_SAMPLER_OPTIONS(X) \
    X(count, batch_size, "50", "1..1000000", "Sentences or bags in a step, over all ranks") \
    X(count, length_pool, "1", "1..10000", "Sort by length inside pools of this many batches") \
    X(real, keep_negatives, "1", "0..1", "Share of the negative examples, drawn anew each epoch")

typedef struct {
    RX_SAMPLER_OPTIONS(RX_OPTION_FIELD)
} rx_sampler_options;

extern const rx_option rx_sampler_option_table[];

/* What is shuffled. By sentence, a batch still counts examples, but a sentence's pairs follow one
 * another, so that one pass of the encoder serves them. */
typedef enum { RX_BY_EXAMPLE, RX_BY_BAG, RX_BY_SENTENCE } rx_sampling;

typedef struct rx_sampler rx_sampler;

/* Borrows data. Reads it once if negatives are sampled. *out is NULL on failure. */
rx_status rx_sampler_create(rx_sampler **out, const rx_dataset *data, rx_sampling sampling,
                            const rx_sampler_options *options, rx_error *err);

/* Of each epoch, whose last batch may be short. Both are at least 1. */
size_t rx_sampler_units(const rx_sampler *sampler);
size_t rx_sampler_steps(const rx_sampler *sampler);

/* The batch of a step, counted from 1 through all epochs. It lives until the next call. */
rx_status rx_sampler_batch(rx_sampler *sampler, rx_global_batch *batch, uint64_t seed,
                           uint64_t step, rx_error *err);

/* The same if the step's window is the one in memory, so that earlier batches of it live on. */
bool rx_sampler_peek(const rx_sampler *sampler, rx_global_batch *batch, uint64_t seed,
                     uint64_t step);

/* Accepts NULL. */
void rx_sampler_destroy(rx_sampler *sampler);
