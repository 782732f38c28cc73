#include "trainer/step/optimiser.h"

#include "base/system.h"

#include <math.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_optimiser_options
const rx_option rx_optimiser_option_table[] = {RX_OPTIMISER_OPTIONS(RX_OPTION_ROW){0}};

/* Adds the parts of a dense tensor that lie in this rank's slices. */
static rx_status add_segments(rx_optimiser *o, const rx_param *t, rx_error *err)
{
    rx_partition p = o->shard->dense;
    size_t begin = (size_t)(t->view->data - o->params->all.data);
    size_t end = begin + t->view->rows * t->view->cols;
    for (size_t b = begin / (p.slice * p.ranks); rx_bucket_start(p, b) < end; b++) {
        size_t slice = rx_bucket_start(p, b) + p.place * p.slice;
        size_t first = rx_max(begin, slice), last = rx_min(end, slice + p.slice);
        if (first >= last) continue;
        rx_segment s = {first, b * p.slice + first - slice, last - first, t->rate, t->decays};
        RX_TRY(RX_PUSH(o->segments, err, s));
    }
    return RX_OK;
}

rx_status rx_optimiser_init(rx_optimiser *o, const rx_params *params, const rx_shard *shard,
                            const rx_optimiser_options *options, size_t threads, rx_error *err)
{
    const rx_kernels *k = params->k;
    size_t owned = rx_shard_room(shard->dense) + rx_shard_room(shard->table);
    size_t moment = options->optimiser == RX_ADAM ? owned : 0, blocks = owned / RX_NORM_BLOCK + 2;
    *o = (rx_optimiser){params,
                        shard,
                        *options,
                        rx_kernel_threads(k, threads),
                        .moments = rx_mat_of(k->memory.alloc(RX_MOMENTS * moment * sizeof(float)),
                                             RX_MOMENTS, moment),
                        .sums = rx_mat_of(k->memory.alloc(blocks * sizeof(float)), 1, blocks),
                        .host_sums = calloc(blocks, sizeof(float))};
    if (!o->moments.data || !o->sums.data || !o->host_sums)
        return RX_KERNELS_NO_MEMORY(k, err, "the optimiser");
    k->zero(o->moments);
    for (const rx_param *t = params->tensors.at; t < params->tensors.at + params->tensors.count;
         t++)
        if (t->learning == RX_SPARSE)
            o->table = (rx_segment){.rate = t->rate, .decays = t->decays};
        else if (t->learning != RX_FROZEN)
            RX_TRY(add_segments(o, t, err));
    return RX_RESERVE(o->rows, rx_partition_buckets(shard->table), err);
}

static rx_mat row_gradient(const rx_shard *shard)
{
    return shard->table.count ? rx_sparse_values(shard->rows) : (rx_mat){0};
}

/* A thread's stretch of `count` things, which starts at a multiple of `unit`. Returns its length.
 */
static size_t stretch(size_t *first, const rx_optimiser *o, size_t thread, size_t count,
                      size_t unit)
{
    size_t each = rx_round_up(rx_ceil_div(count, o->threads), unit);
    *first = rx_min(count, thread * each);
    return rx_min(each, count - *first);
}

static size_t blocks_of(rx_mat m)
{
    return rx_ceil_div(m.rows * m.cols, RX_NORM_BLOCK);
}

static void sum_squares(void *optimiser, size_t thread)
{
    const rx_optimiser *o = optimiser;
    const rx_kernels *k = o->params->k;
    const rx_mat parts[] = {o->shard->gradient, row_gradient(o->shard)};
    uint64_t entered = k->enter();
    for (size_t i = 0, block = 0; i < RX_COUNT(parts); block += blocks_of(parts[i++])) {
        size_t first,
            count = stretch(&first, o, thread, parts[i].rows * parts[i].cols, RX_NORM_BLOCK);
        if (count)
            k->sum_squares(o->sums.data + block + first / RX_NORM_BLOCK, parts[i].data + first,
                           count);
    }
    k->leave(entered);
}

double rx_optimiser_squares(rx_optimiser *o)
{
    rx_on_threads(o->threads, sum_squares, o);
    size_t blocks = blocks_of(o->shard->gradient) + blocks_of(row_gradient(o->shard));
    o->params->k->download(o->host_sums, o->sums.data, blocks * sizeof(float));
    double sum = 0;
    for (size_t i = 0; i < blocks; i++) sum += o->host_sums[i];
    return sum;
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

typedef struct {
    const rx_optimiser *o;
    rx_update rule; /* for a tensor that decays, at the plain rate */
} task;

/* Updates a view of the weights, whose moments start at `owned` and have no gaps between rows. */
static void update(const task *t, const rx_segment *s, rx_mat w, size_t owned, rx_mat g,
                   const int32_t *ids)
{
    rx_update u = t->rule;
    u.rate *= s->rate;
    u.decay *= s->decays ? s->rate : 0;
    rx_mat first = w, second = w;
    if (u.adam) {
        first = rx_mat_of(rx_row(t->o->moments, 0) + owned, w.rows, w.cols);
        second = rx_mat_of(rx_row(t->o->moments, 1) + owned, w.rows, w.cols);
    }
    t->o->params->k->update(w, first, second, g, ids, &u);
}

static void update_dense(const task *t, size_t thread)
{
    const rx_optimiser *o = t->o;
    size_t begin, count = stretch(&begin, o, thread, o->shard->gradient.cols, RX_NORM_BLOCK);
    for (const rx_segment *s = o->segments.at; s < o->segments.at + o->segments.count; s++) {
        size_t first = rx_max(begin, s->owned), last = rx_min(begin + count, s->owned + s->count);
        if (first >= last) continue;
        update(t, s, rx_cols(o->params->all, s->weight + first - s->owned, last - first), first,
               rx_cols(o->shard->gradient, first, last - first), NULL);
    }
}

static void update_rows(const task *t, size_t thread)
{
    const rx_optimiser *o = t->o;
    const rx_shard *shard = o->shard;
    size_t first, count = stretch(&first, o, thread, row_gradient(shard).rows, 1);
    if (!count) return;
    size_t ranks = shard->table.ranks, place = shard->table.place;
    int32_t *ids = o->rows.at + first;
    for (size_t i = 0; i < count; i++) ids[i] = shard->rows->ids.at[first + i] / (int32_t)ranks;
    rx_mat all = shard->table_weights;
    rx_mat owned = {rx_row(all, place), rx_ceil_div(all.rows - place, ranks), all.cols,
                    ranks * all.stride};
    update(t, &o->table, owned, rx_shard_room(shard->dense),
           rx_rows(row_gradient(shard), first, count),
           o->params->k->stage(ids, count * sizeof *ids));
}

static void apply(void *context, size_t thread)
{
    const task *t = context;
    const rx_kernels *k = t->o->params->k;
    uint64_t entered = k->enter();
    update_dense(t, thread);
    update_rows(t, thread);
    k->leave(entered);
}

void rx_optimiser_apply(rx_optimiser *o, double norm, double rate, uint64_t step)
{
    const double beta1 = 0.9, beta2 = 0.999, clip = o->options.clip;
    bool adam = o->options.optimiser == RX_ADAM;
    rx_update rule = {.adam = adam,
                      .scale = clip > 0 && norm > clip ? (float)(clip / norm) : 1,
                      .rate = (float)(adam ? rate / (1 - power(beta1, step)) : rate),
                      .beta1 = (float)beta1,
                      .beta2 = (float)beta2,
                      .epsilon = 1e-8F,
                      .root_correction = (float)(1 / sqrt(1 - power(beta2, step))),
                      .decay = (float)(rate * o->options.weight_decay),
                      .change_only = o->shard->dense.ranks > 1};
    rx_on_threads(o->threads, apply, &(task){o, rule});
}

/* A last bucket is moved whole, and so may reach past its part's end. */
size_t rx_optimiser_moment_room(const rx_optimiser *o)
{
    rx_partition dense = o->shard->dense, table = o->shard->table;
    if (o->options.optimiser != RX_ADAM) return 0;
    return rx_max(rx_shard_room(dense) * dense.ranks,
                  dense.count + rx_shard_room(table) * table.ranks);
}

void rx_optimiser_collect(const rx_optimiser *o, rx_reducer *reducer,
                          float *const moments[RX_MOMENTS])
{
    rx_partition dense = o->shard->dense;
    for (size_t i = 0; o->moments.cols && i < RX_MOMENTS; i++) {
        const float *mine = rx_row(o->moments, i);
        rx_reducer_collect(reducer, moments[i], mine, dense);
        rx_reducer_collect(reducer, moments[i] ? moments[i] + dense.count : NULL,
                           mine + rx_shard_room(dense), o->shard->table);
    }
}

void rx_optimiser_scatter(rx_optimiser *o, rx_reducer *reducer, float *const moments[RX_MOMENTS])
{
    rx_partition dense = o->shard->dense;
    for (size_t i = 0; o->moments.cols && i < RX_MOMENTS; i++) {
        float *mine = rx_row(o->moments, i);
        rx_reducer_scatter(reducer, mine, moments[i], dense);
        rx_reducer_scatter(reducer, mine + rx_shard_room(dense),
                           moments[i] ? moments[i] + dense.count : NULL, o->shard->table);
    }
}

void rx_optimiser_free(rx_optimiser *o)
{
    if (!o->params) return;
    o->params->k->memory.release(o->moments.data);
    o->params->k->memory.release(o->sums.data);
    free(o->host_sums);
    free(o->segments.at);
    free(o->rows.at);
}
