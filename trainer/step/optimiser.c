#include "trainer/step/optimiser.h"

#include "base/system.h"
#include "model/network.h"

#include <math.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_optimiser_options
const rx_option rx_optimiser_option_table[] = {RX_OPTIMISER_OPTIONS(RX_OPTION_ROW){0}};

rx_status rx_optimiser_init(rx_optimiser *o, rx_model *model, const rx_optimiser_options *options,
                            size_t threads, rx_error *err)
{
    const rx_kernels *k = model->k;
    size_t weights = model->params.all.cols, blocks = weights / RX_NORM_BLOCK + 2;
    size_t moments = options->optimiser == RX_ADAM ? 2 * weights : 0;
    *o = (rx_optimiser){.model = model,
                        .options = *options,
                        .threads = rx_kernel_threads(k, threads),
                        .state = rx_mat_of(k->memory.alloc(moments * sizeof(float)), 1, moments),
                        .sums = rx_mat_of(k->memory.alloc(blocks * sizeof(float)), 1, blocks),
                        .host_sums = calloc(blocks, sizeof(float))};
    if (!o->state.data || !o->sums.data || !o->host_sums)
        return RX_KERNELS_NO_MEMORY(k, err, "the optimiser");
    k->zero(o->state);
    return RX_OK;
}

typedef struct {
    const rx_optimiser *o;
    rx_mat dense, rows; /* the gradient */
    const int32_t *ids;
    rx_update update;
} task;

static task task_of(const rx_optimiser *o, const rx_gradient *g)
{
    return (task){o, rx_cols(g->dense, 0, g->dense.cols - RX_GRADIENT_SPARE),
                  .rows = rx_sparse_values(g->words)};
}

/* A thread's stretch of `count` things, which starts at a multiple of `unit`. Returns its length.
 */
static size_t stretch(size_t *first, const task *t, size_t thread, size_t count, size_t unit)
{
    size_t each = rx_round_up(rx_ceil_div(count, t->o->threads), unit);
    *first = rx_min(count, thread * each);
    return rx_min(each, count - *first);
}

static size_t blocks_of(rx_mat m)
{
    return rx_ceil_div(m.rows * m.cols, RX_NORM_BLOCK);
}

static void sum_squares(void *context, size_t thread)
{
    const task *t = context;
    const rx_kernels *k = t->o->model->k;
    uint64_t entered = k->enter();
    for (int words = 0; words < 2; words++) {
        rx_mat part = words ? t->rows : t->dense;
        size_t first, count = stretch(&first, t, thread, part.rows * part.cols, RX_NORM_BLOCK);
        k->sum_squares(t->o->sums.data + (words ? blocks_of(t->dense) : 0) + first / RX_NORM_BLOCK,
                       part.data + first, count);
    }
    k->leave(entered);
}

double rx_optimiser_norm(rx_optimiser *o, const rx_gradient *g)
{
    task t = task_of(o, g);
    rx_on_threads(o->threads, sum_squares, &t);
    size_t blocks = blocks_of(t.dense) + blocks_of(t.rows);
    o->model->k->download(o->host_sums, o->sums.data, blocks * sizeof(float));
    double sum = 0;
    for (size_t i = 0; i < blocks; i++) sum += o->host_sums[i];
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

static void apply(void *context, size_t thread)
{
    const task *t = context;
    const rx_model *model = t->o->model;
    uint64_t entered = model->k->enter();
    size_t first, count = stretch(&first, t, thread, t->dense.cols, RX_NORM_BLOCK);
    update(t->o, rx_cols(model->params.all, first, count), rx_cols(t->dense, first, count), NULL,
           &t->update);
    count = stretch(&first, t, thread, t->rows.rows, 1);
    update(t->o, model->words, rx_rows(t->rows, first, count), t->ids + first, &t->update);
    model->k->leave(entered);
}

void rx_optimiser_apply(rx_optimiser *o, const rx_gradient *g, const int32_t *ids, double norm,
                        double rate, uint64_t step)
{
    task t = task_of(o, g);
    t.ids = ids;
    t.update = update_of(&o->options, norm, rate, step);
    rx_on_threads(o->threads, apply, &t);
    rx_model_refresh_trained(o->model, o->threads);
}

void rx_optimiser_free(rx_optimiser *o)
{
    if (!o->model) return;
    o->model->k->memory.release(o->state.data);
    o->model->k->memory.release(o->sums.data);
    free(o->host_sums);
}
