/* model/runtime/executor.h: run a model over many examples, on several threads, in bounded memory.
 *
 * Examples are sorted by length and cut into microbatches, and each is fetched only by the thread
 * that computes it. Use an executor from one thread at a time; several executors may share a model.
 */
#pragma once

#include "model/network.h"

typedef struct {
    size_t count;
    const uint32_t *tokens; /* by example */
    const bool *same_text;  /* whether each has the sentence of the one before; may be NULL */
    /* Fills in an example, on any thread. Its sentence is set already if it is known to be that of
     * the example before. What it takes from the arena lasts as long as it is needed. */
    rx_status (*fetch)(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err);
    void *context;
    /* If not NULL, called after each microbatch, by the thread that computed it. */
    void (*tick)(void);
} rx_work;

/* For balancing work: an example that shares the encoder's pass costs about an eighth. */
static inline uint32_t rx_example_cost(uint32_t tokens, bool shared)
{
    return shared ? tokens / 8 + 1 : tokens;
}

typedef struct rx_executor rx_executor;

/* Borrows the model. `data` is where the sentences will come from, or NULL. `cache_bytes` bounds
 * the first-layer projections that all threads keep. *out is NULL on failure. */
rx_status rx_executor_create(rx_executor **out, const rx_model *model, const rx_dataset_info *data,
                             size_t threads, size_t cache_bytes, rx_error *err);

/* Writes scores[count,classes] on the host and, unless `attention` is NULL, each example's weights
 * to attention[i], summing to 1.
 * On a CPU an example's results depend on nothing but it and the kernels. */
rx_status rx_executor_score(rx_executor *executor, rx_mat scores, float *const *attention,
                            const rx_work *work, rx_error *err);

/* For a model that finds mentions: each example is a sentence, and gets found[i], whose arrays last
 * until the executor's next call. */
rx_status rx_executor_find(rx_executor *executor, rx_found *found, const rx_work *work,
                           rx_error *err);

/* Borrowed from the executor until its next gradient; the caller may change it. */
typedef struct {
    rx_mat dense;     /* one row laid out like the weights */
    rx_sparse *words; /* the rows of the word table that were touched */
    float loss;
} rx_gradient;

/* The gradient of `scale` times the sum of the examples' losses, with dropout. One thread count
 * always gives the same bits.
 *
 * On a CPU the threads share one gradient of the large matrices. A backward pass only packs the two
 * operands of such a layer's product. Afterwards all threads multiply them out together, layer by
 * layer from the last to the first, each into rows of its own. A batch whose operands would take
 * too much memory goes through several such rounds. */
rx_status rx_executor_differentiate(rx_executor *executor, rx_gradient *gradient,
                                    const rx_work *work, float scale, rx_error *err);

/* Has rx_executor_differentiate say, on the calling thread, that its gradient's dense values from
 * `first` on are final. The other threads work on meanwhile. The word rows and the loss are final
 * by the first call. The calls depend on the model alone: one with the end of the dense part, one
 * for each deferred layer, and one with 0. After a failure none is made. */
void rx_executor_on_final(rx_executor *executor, void (*final)(void *context, size_t first),
                          void *context);

/* The seconds that the first thread has spent fetching examples since the last call. */
double rx_executor_reading(rx_executor *executor);

/* Accepts NULL. */
void rx_executor_destroy(rx_executor *executor);
