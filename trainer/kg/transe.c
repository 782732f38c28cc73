/* A step has two halves. First the threads take batches of the batch, and write each batch's
 * gradient to rows of its own. Then each thread sums, in order, those of the vectors that it owns,
 * and updates them. A batch's triples share their corrupted entities, which so stay in the cache.
 */
#include "trainer/kg/transe.h"

#include "base/random.h"
#include "base/system.h"
#include "model/runtime/parameters.h"
#include "model/runtime/pass.h"

#include <math.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_transe_options
const rx_option rx_transe_option_table[] = {RX_TRANSE_OPTIONS(RX_OPTION_ROW){0}};

enum { BATCH = 16, NOTES = 10 };

typedef struct training training;

typedef struct {
    training *training;
    size_t number;
    rx_pass pass;
    rx_status status;
    rx_error error;
} worker;

struct training {
    rx_graph *graph;
    const rx_transe_options *options;
    const rx_kernels *k;
    size_t threads, entities, batch_rows;
    worker *workers;
    rx_arena memory;
    rx_mat moments[2];
    uint32_t *order;

    /* The step in hand. Each batch has batch_rows of ids and gradients; an unused one has id -1. */
    const uint32_t *batch;
    size_t count, step;
    int32_t *ids;
    rx_mat gradients, losses;
    rx_update update;
};

/* A batch's rows are its relations, the entities that it keeps, those that it corrupts, and their
 * replacements. The query is head + relation, or tail - relation. */
static void differentiate_batch(const training *t, rx_pass *pass, size_t batch)
{
    const rx_kernels *k = t->k;
    size_t first = batch * BATCH, n = rx_min(BATCH, t->count - first), rows = 3 * n;
    rx_rng random = rx_rng_of(t->options->seed, RX_RANDOM_NEGATIVES, t->step << 20 | batch);
    bool heads = rx_rng_below(&random, 2);
    int32_t *ids = t->ids + batch * t->batch_rows;
    for (size_t i = 0; i < n; i++) {
        rx_triple fact = t->graph->facts.splits[RX_TRAIN].at[t->batch[first + i]];
        ids[i] = (int32_t)(t->entities + fact.relation);
        ids[n + i] = (int32_t)(heads ? fact.tail : fact.head);
        ids[2 * n + i] = (int32_t)(heads ? fact.head : fact.tail);
    }
    while (rows < 3 * n + t->options->negatives)
        ids[rows++] = (int32_t)rx_rng_below(&random, t->entities);
    for (size_t i = rows; i < t->batch_rows; i++) ids[i] = -1;

    rx_arena mark = pass->device;
    rx_mat x = rx_pass_matrix(pass, rows, t->options->size);
    rx_mat dx = rx_rows(t->gradients, batch * t->batch_rows, rows);
    rx_mat direction = {&(float){heads ? -1 : 1}, n, 1, 0};
    rx_embed(pass, x, t->graph->vectors, ids);
    k->scale_rows(rx_rows(x, n, n), rx_rows(x, 0, n), direction, 1, RX_ADD);
    k->rank_loss(rx_rows(t->losses, first, n), rx_rows(dx, n, rows - n), rx_rows(x, n, rows - n),
                 (float)t->options->margin);
    k->scale_rows(rx_rows(dx, 0, n), rx_rows(dx, n, n), direction, 1, RX_SET);
    rx_arena_rewind(&pass->device, &mark);
}

static rx_status differentiate(rx_pass *pass, void *context, rx_error *err)
{
    (void)err;
    const worker *w = context;
    const training *t = w->training;
    for (size_t batch = w->number; batch * BATCH < t->count; batch += t->threads)
        differentiate_batch(t, pass, batch);
    return RX_OK;
}

static rx_status update(rx_pass *pass, void *context, rx_error *err)
{
    const worker *w = context;
    const training *t = w->training;
    rx_sparse *sums = &pass->word_gradients;
    size_t rows = rx_ceil_div(t->count, BATCH) * t->batch_rows;
    int32_t *slots = RX_TAKE(&pass->host, int32_t, rows);
    rx_sparse_keep(sums, 0);
    for (size_t i = 0; i < rows; i++) {
        slots[i] = -1;
        if (t->ids[i] >= 0 && (size_t)t->ids[i] % t->threads == w->number)
            RX_TRY(rx_sparse_place(sums, &slots[i], &t->ids[i], 1, err));
    }
    t->k->zero(rx_sparse_values(sums));
    t->k->scatter_add(sums->room, rx_rows(t->gradients, 0, rows), slots);
    for (size_t i = 0; i < sums->ids.count; i++) {
        const int32_t *id = &sums->ids.at[i];
        t->k->update(t->graph->vectors, t->moments[0], t->moments[1], rx_rows(sums->room, i, 1), id,
                     &t->update);
        if ((size_t)*id < t->entities) t->k->unit_rows(t->graph->vectors, id, 1);
    }
    return RX_OK;
}

static rx_status on_all_threads(training *t, rx_status (*body)(rx_pass *, void *, rx_error *),
                                rx_error *err)
{
#pragma omp parallel for num_threads(t->threads) schedule(static, 1)
    for (size_t i = 0; i < t->threads; i++) {
        worker *w = &t->workers[i];
        w->status = rx_pass_run(&w->pass, body, w, &w->error);
    }
    for (const worker *w = t->workers; w < t->workers + t->threads; w++)
        if (w->status != RX_OK) {
            *err = w->error;
            return w->status;
        }
    return RX_OK;
}

static rx_mat zeros(training *t, size_t rows, size_t cols)
{
    rx_mat m = rx_mat_of(rx_arena_take(&t->memory, rows * cols, sizeof(float), 64), rows, cols);
    if (m.data) t->k->zero(m);
    return m;
}

static rx_status prepare(training *t, rx_error *err)
{
    const rx_transe_options *o = t->options;
    rx_mat *vectors = &t->graph->vectors;
    RX_TRY(rx_graph_allocate(t->graph, o->size, err));
    rx_param table = {"graph", vectors, .initial = {RX_UNIFORM, 1}};
    rx_params initial = {t->k, .tensors = {&table, 1, 1}};
    rx_params_initialise(&initial, o->seed);
    t->k->unit_rows(*vectors, NULL, vectors->rows);

    size_t facts = t->graph->facts.splits[RX_TRAIN].count, batch = rx_min(o->batch_size, facts);
    size_t rows = rx_ceil_div(batch, BATCH) * t->batch_rows;
    for (int i = 0; i < 2; i++) t->moments[i] = zeros(t, vectors->rows, o->size);
    t->gradients = zeros(t, rows, o->size);
    t->losses = zeros(t, batch, 1);
    t->ids = RX_TAKE(&t->memory, int32_t, rows);
    t->order = RX_TAKE(&t->memory, uint32_t, facts);
    if (!t->moments[0].data || !t->moments[1].data || !t->gradients.data || !t->losses.data ||
        !t->ids || !t->order)
        return RX_NO_MEMORY(err, "training the graph");
    for (size_t i = 0; i < t->threads; i++)
        RX_TRY(rx_sparse_init(&t->workers[i].pass.word_gradients, t->k, vectors->rows, o->size,
                              rows, err));
    return RX_OK;
}

static rx_update adam(double rate, size_t step)
{
    const float beta1 = 0.9F, beta2 = 0.999F;
    return (rx_update){true,  1,     (float)rate / (1 - powf(beta1, (float)step)), beta1,
                       beta2, 1e-8F, 1 / sqrtf(1 - powf(beta2, (float)step)),      .decay = 0};
}

static rx_status run_epoch(training *t, size_t epoch, rx_error *err)
{
    const rx_transe_options *o = t->options;
    size_t facts = t->graph->facts.splits[RX_TRAIN].count;
    double steps = (double)(o->epochs * rx_ceil_div(facts, o->batch_size)), loss = 0;
    rx_rng random = rx_rng_of(o->seed, RX_RANDOM_TRIPLES, epoch);
    rx_rng_permutation(&random, t->order, facts);
    for (size_t first = 0; first < facts; first += t->count) {
        t->batch = t->order + first;
        t->count = rx_min(o->batch_size, facts - first);
        double rate = o->learning_rate * (1 - (double)t->step / steps);
        t->update = adam(rate, ++t->step);
        RX_TRY(on_all_threads(t, differentiate, err));
        RX_TRY(on_all_threads(t, update, err));
        for (size_t i = 0; i < t->count; i++) loss += t->losses.data[i];
    }
    if (epoch * NOTES / o->epochs > (epoch - 1) * NOTES / o->epochs)
        rx_note("epoch %zu of %zu: loss %.4f", epoch, o->epochs,
                loss / (double)(facts * o->negatives));
    return RX_OK;
}

rx_status rx_transe_train(rx_graph *graph, const rx_transe_options *options,
                          const rx_kernels *kernels, size_t threads, rx_error *err)
{
    training t = {graph,
                  options,
                  kernels,
                  threads,
                  graph->facts.entities.words.count,
                  3 * (size_t)BATCH + options->negatives,
                  calloc(threads, sizeof(worker)),
                  .memory.source = &kernels->memory};
    if (!t.workers) return RX_NO_MEMORY(err, "training the graph");
    for (size_t i = 0; i < threads; i++) t.workers[i] = (worker){&t, i, .pass.k = kernels};
    rx_status s = prepare(&t, err);
    for (size_t epoch = 1; s == RX_OK && epoch <= options->epochs; epoch++)
        s = run_epoch(&t, epoch, err);
    for (size_t i = 0; i < threads; i++) rx_pass_free(&t.workers[i].pass);
    free(t.workers);
    rx_arena_free(&t.memory);
    return s;
}
