/* model/runtime/parameters.h: a network's weights, as named views of one block.
 *
 * Layers declare their tensors first; rx_params_allocate then points every declared view into the
 * block. The block holds the tensors kind by kind, in the order of rx_learning, and within a kind
 * in the order of their declaration. */
#pragma once

#include "base/array.h"
#include "model/kernels/kernels.h"

typedef struct {
    enum { RX_CONSTANT, RX_UNIFORM, RX_NORMAL, RX_PRETRAINED } shape; /* the last is left unset */
    float scale; /* the value, the bound, or the deviation */
} rx_initial;

/* What a tensor's rows or columns stand for, which matters when a model moves to other data.
 * Each RX_COLUMN_ value follows its RX_ROW_ value. */
typedef enum {
    RX_FIXED,
    RX_ROW_A_STRING,
    RX_ROW_A_CLASS,
    RX_COLUMN_A_CLASS,
    RX_ROW_A_TYPE,
    RX_COLUMN_A_TYPE,
    RX_ROW_A_TAG, /* of kernels/bilou.h */
    RX_COLUMN_A_TAG,
    RX_TAG_BY_TAG,
} rx_axis;

/* How a tensor's gradient is kept. The first two kinds together are the dense part. */
typedef enum {
    RX_BY_THREAD, /* each thread has its own, and they are summed */
    RX_DEFERRED,  /* a large matrix: one for all threads; see runtime/executor.h */
    RX_SPARSE,    /* the table of words or word pieces: only the rows that were touched */
    RX_FROZEN,    /* there is none */
} rx_learning;

typedef struct {
    const char *name;
    rx_mat *view;
    rx_initial initial;
    rx_axis axis;
    rx_learning learning;
    bool decays; /* under --weight-decay: matrices do, and biases and norms do not */
    float rate;  /* a factor of the learning rate */
} rx_param;

/* Starts zeroed, apart from `k` and `rate`. */
typedef struct {
    const rx_kernels *k;
    /* These two apply to the tensors that are declared from now on. */
    bool frozen;
    float rate;

    RX_ARRAY(rx_param) tensors;
    RX_ARRAY(rx_packed *) layers;
    rx_arena names;
    bool out_of_memory; /* while declaring, which rx_params_allocate reports */

    rx_mat all;                /* one row; tensors start on cache lines, with zeros between */
    size_t end[RX_FROZEN + 1]; /* of each kind of tensor in `all` */
    float *copies;
} rx_params;

/* Declares the tensor "name.part". An empty one gets a view with no columns, and is not listed. */
void rx_params_add(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                   rx_axis axis, const char *name, const char *part);

/* The same for the model's one sparse table. */
void rx_params_add_sparse(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                          rx_axis axis, const char *name);

/* Keeps packed copies of a layer whose tensors have just been declared, and chooses its arithmetic.
 */
void rx_params_add_layer(rx_params *p, rx_packed *layer);

/* NULL if there is no tensor of that name. */
const rx_param *rx_params_find(const rx_params *p, const char *name);

/* The number of weights declared. */
size_t rx_params_count(const rx_params *p);

/* The tensors are left unset. `training` also makes room for what backward passes need. */
rx_status rx_params_allocate(rx_params *p, bool training, rx_error *err);

/* Gives each tensor initial values that depend on the seed and its name alone. */
void rx_params_initialise(rx_params *p, uint64_t seed);

/* Brings the packed copies up to date: all, or only those of the layers that are trained. */
void rx_params_pack(rx_params *p, bool all, size_t threads);

void rx_params_free(rx_params *p);
