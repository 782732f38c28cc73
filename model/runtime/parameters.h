/* model/runtime/parameters.h: a network's weights, as named views of one block.
 *
 * Layers declare their tensors first; rx_params_allocate then points every declared view into the
 * block. All before the word table is the dense part, and all after it is frozen. */
#pragma once

#include "model/kernels/kernels.h"

typedef struct {
    enum { RX_ZERO, RX_UNIFORM, RX_NORMAL } shape;
    float scale; /* the bound, or the deviation */
} rx_initial;

/* What a tensor's rows or columns stand for, which matters when a model moves to other data. */
typedef enum { RX_FIXED, RX_ROW_A_STRING, RX_ROW_A_CLASS, RX_COLUMN_A_CLASS } rx_axis;

typedef struct {
    char name[48];
    rx_mat *view;
    rx_initial initial;
    rx_axis axis;
} rx_param;

enum { RX_MOST_PARAMS = 128 };

typedef struct {
    rx_param tensors[RX_MOST_PARAMS];
    rx_packed *packed[RX_MOST_PARAMS];
    size_t n_tensors, n_packed;
    rx_mat all; /* one row; tensors start on cache lines, with zeros between */
    float *copies;
} rx_params;

/* An empty tensor gets a view with no columns, and is not listed. */
void rx_params_add(rx_params *p, rx_mat *view, size_t rows, size_t cols, rx_initial initial,
                   rx_axis axis, const char *name, const char *part);

/* The number of weights declared. */
size_t rx_params_count(const rx_params *p);

/* The tensors are left unset. `training` also makes room for what backward passes need. */
rx_status rx_params_allocate(rx_params *p, const rx_kernels *k, bool training, rx_error *err);

/* Gives each tensor initial values that depend on the seed and its name alone. */
void rx_params_initialise(rx_params *p, const rx_kernels *k, uint64_t seed);

/* Brings the packed copies up to date. */
void rx_params_pack(rx_params *p, const rx_kernels *k, size_t threads);

void rx_params_free(rx_params *p, const rx_kernels *k);
