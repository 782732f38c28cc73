#include "trainer/optimiser.h"

#include "model/network.h"

#include <math.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_optimiser_options
const rx_option rx_optimiser_option_table[] = {RX_OPTIMISER_OPTIONS(RX_OPTION_ROW){0}};

enum { CHUNK = 4 * RX_NORM_BLOCK, ROW_CHUNK = 64 }; /* one thread's turn */

rx_status rx_optimiser_init(rx_optimiser *o, rx_model *model, const rx_optimiser_options *options,
                            size_t threads, rx_error *err)
{
    const rx_kernels *k = model->k;
    size_t weights = model->params.all.cols, blocks = weights / RX_NORM_BLOCK + 2;
    size_t moments = options->optimiser == RX_ADAM ? 2 * weights : 0;
    *o = (rx_optimiser){.model = model,
                        .options = *options,
                        .threads = threads,
                        .state = rx_mat_of(k->memory.alloc(moments * sizeof(float)), 1, moments),
                        .sums = rx_mat_of(k->memory.alloc(blocks * sizeof(float)), 1, blocks),
                        .host_sums = calloc(blocks, sizeof(float))};
    if (!o->state.data || !o->sums.data || !o->host_sums) return RX_NO_MEMORY(err, "the optimiser");
    k->zero(o->state);
    return RX_OK;
}

static rx_mat dense_of(const rx_gradient *g)
{
    return rx_cols(g->dense, 0, g->dense.cols - RX_GRADIENT_SPARE);
}

double rx_optimiser_norm(rx_optimiser *o, const rx_gradient *g)
{
    const rx_kernels *k = o->model->k;
    const rx_mat parts[] = {dense_of(g), rx_sparse_values(g->words)};
    size_t first[3] = {0};
    for (size_t p = 0; p < 2; p++)
        first[p + 1] = first[p] + rx_ceil_div(parts[p].rows * parts[p].cols, RX_NORM_BLOCK);
#pragma omp parallel num_threads(o->threads)
    {
        uint64_t entered = k->enter();
        for (size_t p = 0; p < 2; p++) {
            size_t count = parts[p].rows * parts[p].cols;
#pragma omp for schedule(static) nowait
            for (size_t at = 0; at < count; at += CHUNK)
                k->sum_squares(o->sums.data + first[p] + at / RX_NORM_BLOCK, parts[p].data + at,
                               rx_min(CHUNK, count - at));
        }
        k->leave(entered);
    }
    k->download(o->host_sums, o->sums.data, first[2] * sizeof(float));
    double sum = 0;
    for (size_t i = 0; i < first[2]; i++) sum += o->host_sums[i];
    return sqrt(sum);
}

/* By multiplying, since pow may round differently from one maths library to the next. */
static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent; exponent /= 2) {
        if (exponent % 2) result *= base;
        base *= base;
    }
    return result;
}

static rx_update update_of(const rx_optimiser_options *options, double norm, double rate,
                           uint64_t step)
{
    const double beta1 = 0.9, beta2 = 0.999;
    bool adam = options->optimiser == RX_ADAM;
    return (rx_update){
        .adam = adam,
        .scale = options->clip > 0 && norm > options->clip ? (float)(options->clip / norm) : 1,
        .rate = (float)(adam ? rate / (1 - power(beta1, step)) : rate),
        .beta1 = (float)beta1,
        .beta2 = (float)beta2,
        .epsilon = 1e-8F,
        .root_correction = (float)(1 / sqrt(1 - power(beta2, step)))};
}

/* Updates a view of the weights, and the same views of the moments. */
static void update(const rx_optimiser *o, rx_mat w, rx_mat g, const int32_t *ids,
                   const rx_update *u)
{
    rx_mat all = o->model->params.all, first = w, second = w;
    if (u->adam) {
        first.data = o->state.data + (w.data - all.data);
        second.data = first.data + all.cols;
    }
    o->model->k->update(w, first, second, g, ids, u);
}

void rx_optimiser_apply(rx_optimiser *o, const rx_gradient *g, const int32_t *ids, double norm,
                        double rate, uint64_t step)
{
    rx_model *model = o->model;
    const rx_update u = update_of(&o->options, norm, rate, step);
    const rx_mat dense = dense_of(g), rows = rx_sparse_values(g->words);
#pragma omp parallel num_threads(o->threads)
    {
        uint64_t entered = model->k->enter();
#pragma omp for schedule(static) nowait
        for (size_t at = 0; at < dense.cols; at += CHUNK) {
            size_t count = rx_min(CHUNK, dense.cols - at);
            update(o, rx_cols(model->params.all, at, count), rx_cols(dense, at, count), NULL, &u);
        }
#pragma omp for schedule(dynamic) nowait
        for (size_t at = 0; at < rows.rows; at += ROW_CHUNK)
            update(o, model->words, rx_rows(rows, at, rx_min(ROW_CHUNK, rows.rows - at)), ids + at,
                   &u);
        model->k->leave(entered);
    }
    rx_model_refresh(model, o->threads);
}

void rx_optimiser_free(rx_optimiser *o)
{
    if (!o->model) return;
    o->model->k->memory.release(o->state.data);
    o->model->k->memory.release(o->sums.data);
    free(o->host_sums);
}
