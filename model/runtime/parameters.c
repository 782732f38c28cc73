#include "model/runtime/parameters.h"

#include "base/array.h"
#include "base/random.h"
#include "base/system.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    LINE = 16, /* floats */
    LARGE =
        48 /* on both sides: a smaller matrix gains less from narrow products than rounding costs */
};

void rx_params_add(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                   rx_axis axis, const char *name, const char *part)
{
    *view = rx_mat_of(NULL, rows, rows ? cols : 0);
    if (!view->cols) return;
    rx_error ignored;
    rx_param t = {rx_arena_printf(&p->names, "%s.%s", name, part),
                  view,
                  initial,
                  axis,
                  p->frozen ? RX_FROZEN : RX_BY_THREAD,
                  .decays = rows > 1,
                  p->rate};
    if (!t.name || RX_PUSH(p->tensors, &ignored, t) != RX_OK) p->out_of_memory = true;
}

static void set_learning(rx_params *p, const rx_mat *view, rx_learning learning)
{
    for (size_t i = p->tensors.count; i-- > 0 && !p->frozen;)
        if (p->tensors.at[i].view == view) {
            p->tensors.at[i].learning = learning;
            return;
        }
}

void rx_params_add_sparse(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                          rx_axis axis, const char *name)
{
    rx_params_add(p, view, rows, cols, initial, axis, name, "weight");
    set_learning(p, view, RX_SPARSE);
}

void rx_params_add_layer(rx_params *p, rx_packed *layer)
{
    rx_error ignored;
    if (!layer->w.cols) return;
    if (RX_PUSH(p->layers, &ignored, layer) != RX_OK) p->out_of_memory = true;
    layer->frozen = p->frozen;
    if (rx_min(layer->w.rows, layer->w.cols) < LARGE) return;
    layer->arithmetic = p->k->arithmetic;
    if (rx_values_in_word(layer->arithmetic) == 4 &&
        (layer->sensitive || layer->w.cols > RX_MOST_INT8_INPUTS))
        layer->arithmetic = layer->arithmetic == RX_INT8_VNNI ? RX_INT16_VNNI : RX_INT16_PLAIN;
    layer->deferred = p->k->pack_operands && !p->frozen;
    set_learning(p, &layer->w, RX_DEFERRED); /* on every back end, so that ranks share one layout */
}

const rx_param *rx_params_find(const rx_params *p, const char *name)
{
    for (size_t i = 0; i < p->tensors.count; i++)
        if (strcmp(p->tensors.at[i].name, name) == 0) return &p->tensors.at[i];
    return NULL;
}

static size_t size_of(const rx_param *t)
{
    return t->view->rows * t->view->cols;
}

size_t rx_params_count(const rx_params *p)
{
    size_t count = 0;
    for (size_t i = 0; i < p->tensors.count; i++) count += size_of(&p->tensors.at[i]);
    return count;
}

static size_t copy_size(const rx_kernels *k, const rx_packed *layer)
{
    return rx_round_up(k->packed_size(layer), LINE);
}

rx_status rx_params_allocate(rx_params *p, bool training, rx_error *err)
{
    const rx_kernels *k = p->k;
    if (p->out_of_memory) return RX_NO_MEMORY(err, "the list of tensors");
    assert(!training || rx_values_in_word(k->arithmetic) < 4); /* int8 has no backward products */
    size_t floats = 0, copies = 0;
    for (size_t i = 0; i < p->tensors.count; i++)
        floats += rx_round_up(size_of(&p->tensors.at[i]), LINE);
    for (size_t i = 0; i < p->layers.count; i++)
        copies += (training && !p->layers.at[i]->frozen ? 2 : 1) * copy_size(k, p->layers.at[i]);
    p->all = rx_mat_of(k->memory.alloc(floats * sizeof(float)), 1, floats);
    p->copies = k->memory.alloc(copies * sizeof(float));
    RX_TRY(k->sync(err));
    if (!p->all.data || !p->copies)
        return RX_FAIL(err, RX_ENOMEM, "out of memory for a model of %zu weights", floats);

    for (size_t kind = 0, at = 0; kind < RX_COUNT(p->end); p->end[kind++] = at)
        for (size_t i = 0; i < p->tensors.count; i++) {
            const rx_param *t = &p->tensors.at[i];
            if (t->learning != kind) continue;
            size_t size = size_of(t), padded = rx_round_up(size, LINE);
            t->view->data = p->all.data + at;
            k->zero(rx_cols(p->all, at + size, padded - size));
            at += padded;
        }
    if (!k->pack_operands) p->end[RX_BY_THREAD] = p->end[RX_DEFERRED]; /* nothing is deferred */
    for (size_t i = 0, at = 0; i < p->layers.count; i++) {
        rx_packed *layer = p->layers.at[i];
        layer->forward = p->copies + at;
        at += copy_size(k, layer);
        if (!training || layer->frozen) continue;
        layer->backward = p->copies + at;
        at += copy_size(k, layer);
    }
    return RX_OK;
}

/* Values 4 * group onwards. A normal value is a sum of twelve uniform ones, which unlike a formula
 * with logarithms comes out the same under every maths library. */
static void draw(float *values, rx_initial initial, uint64_t key, uint64_t group)
{
    int terms = initial.shape == RX_NORMAL ? 12 : initial.shape == RX_UNIFORM;
    float sum[4] = {0}, scale = initial.shape == RX_UNIFORM ? 2 * initial.scale : initial.scale;
    for (int term = 0; term < terms; term++) {
        philox4x32_ctr_t bits = rx_random_bits(key, group, (uint64_t)term);
        for (int i = 0; i < 4; i++) sum[i] += rx_random_unit(bits.v[i]) - 0.5F;
    }
    for (int i = 0; i < 4; i++) values[i] = terms ? scale * sum[i] : scale;
}

void rx_params_initialise(rx_params *p, uint64_t seed)
{
    float values[4096];
    for (const rx_param *t = p->tensors.at; t < p->tensors.at + p->tensors.count; t++) {
        if (t->initial.shape == RX_PRETRAINED) continue;
        uint64_t key = rx_random(seed, RX_RANDOM_WEIGHTS, XXH3_64bits(t->name, strlen(t->name)));
        for (size_t first = 0; first < size_of(t); first += RX_COUNT(values)) {
            size_t count = rx_min(RX_COUNT(values), size_of(t) - first);
            for (size_t i = 0; i < count; i += 4)
                draw(values + i, t->initial, key, (first + i) / 4);
            p->k->upload(t->view->data + first, values, count * sizeof(float));
        }
    }
}

typedef struct {
    rx_params *params;
    bool all;
    atomic_size_t next;
} packing;

static void pack_some(void *context, size_t thread)
{
    (void)thread;
    packing *work = context;
    const rx_kernels *k = work->params->k;
    uint64_t entered = k->enter();
    for (size_t i; (i = work->next++) < work->params->layers.count;) {
        rx_packed *layer = work->params->layers.at[i];
        if (work->all || !layer->frozen) k->pack_forward(layer);
        if (layer->backward) k->pack_backward(layer);
    }
    k->leave(entered);
}

void rx_params_pack(rx_params *p, bool all, size_t threads)
{
    rx_on_threads(rx_kernel_threads(p->k, threads), pack_some, &(packing){p, all, 0});
}

void rx_params_free(rx_params *p)
{
    if (!p->k) return;
    p->k->memory.release(p->all.data);
    p->k->memory.release(p->copies);
    free(p->tensors.at);
    free(p->layers.at);
    rx_arena_free(&p->names);
}
