#include "model/runtime/parameters.h"

#include "base/array.h"
#include "base/random.h"
#include "base/system.h"

#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

enum { LINE = 16 }; /* floats */

void rx_params_add(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                   rx_axis axis, const char *name, const char *part)
{
    *view = rx_mat_of(NULL, rows, rows ? cols : 0);
    if (!view->cols) return;
    assert(p->n_tensors < RX_MOST_PARAMS);
    rx_param *t = &p->tensors[p->n_tensors++];
    *t = (rx_param){.view = view, .initial = initial, .axis = axis};
    snprintf(t->name, sizeof t->name, "%s.%s", name, part);
}

static size_t size_of(const rx_param *t)
{
    return t->view->rows * t->view->cols;
}

size_t rx_params_count(const rx_params *p)
{
    size_t count = 0;
    for (size_t i = 0; i < p->n_tensors; i++) count += size_of(&p->tensors[i]);
    return count;
}

static size_t copy_size(const rx_kernels *k, const rx_packed *packed)
{
    return rx_round_up(k->packed_size(packed->w.rows, packed->w.cols), LINE);
}

rx_status rx_params_allocate(rx_params *p, const rx_kernels *k, bool training, rx_error *err)
{
    size_t floats = 0, copies = 0;
    for (size_t i = 0; i < p->n_tensors; i++) floats += rx_round_up(size_of(&p->tensors[i]), LINE);
    for (size_t i = 0; i < p->n_packed; i++) copies += copy_size(k, p->packed[i]);
    p->all = rx_mat_of(k->memory.alloc(floats * sizeof(float)), 1, floats);
    p->copies = k->memory.alloc((training ? 2 : 1) * copies * sizeof(float));
    RX_TRY(k->sync(err));
    if (!p->all.data || !p->copies)
        return RX_FAIL(err, RX_ENOMEM, "out of memory for a model of %zu weights", floats);

    for (size_t i = 0, at = 0; i < p->n_tensors; i++) {
        size_t size = size_of(&p->tensors[i]), padded = rx_round_up(size, LINE);
        p->tensors[i].view->data = p->all.data + at;
        k->zero(rx_cols(p->all, at + size, padded - size));
        at += padded;
    }
    for (size_t i = 0, at = 0; i < p->n_packed; i++) {
        p->packed[i]->forward = p->copies + at;
        p->packed[i]->backward = training ? p->copies + copies + at : NULL;
        at += copy_size(k, p->packed[i]);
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
    for (int i = 0; i < 4; i++) values[i] = scale * sum[i];
}

void rx_params_initialise(rx_params *p, const rx_kernels *k, uint64_t seed)
{
    float values[4096];
    for (const rx_param *t = p->tensors; t < p->tensors + p->n_tensors; t++) {
        uint64_t key = rx_random(seed, RX_RANDOM_WEIGHTS, XXH3_64bits(t->name, strlen(t->name)));
        for (size_t first = 0; first < size_of(t); first += RX_COUNT(values)) {
            size_t count = rx_min(RX_COUNT(values), size_of(t) - first);
            for (size_t i = 0; i < count; i += 4)
                draw(values + i, t->initial, key, (first + i) / 4);
            k->upload(t->view->data + first, values, count * sizeof(float));
        }
    }
}

typedef struct {
    rx_params *params;
    const rx_kernels *k;
    atomic_size_t next;
} packing;

static void pack_some(void *context, size_t thread)
{
    (void)thread;
    packing *work = context;
    uint64_t entered = work->k->enter();
    for (size_t i; (i = work->next++) < work->params->n_packed;) {
        rx_packed *packed = work->params->packed[i];
        work->k->pack_forward(packed);
        if (packed->backward) work->k->pack_backward(packed);
    }
    work->k->leave(entered);
}

void rx_params_pack(rx_params *p, const rx_kernels *k, size_t threads)
{
    rx_on_threads(rx_kernel_threads(k, threads), pack_some, &(packing){p, k, 0});
}

void rx_params_free(rx_params *p, const rx_kernels *k)
{
    k->memory.release(p->all.data);
    k->memory.release(p->copies);
}
