/* model/kernels/view.h: borrowed views of a back end's memory. They pass by value. */
#pragma once

#include "base/shared.h"

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

/* Row-major; stride counts floats. Only kernels dereference `data`. */
typedef struct {
    float *data;
    size_t rows, cols, stride;
} rx_mat;

RX_SHARED rx_mat rx_mat_of(float *data, size_t rows, size_t cols)
{
    return (rx_mat){data, rows, cols, cols};
}

RX_SHARED float *rx_row(rx_mat m, size_t i)
{
    assert(i < m.rows);
    return m.data + i * m.stride;
}

RX_SHARED rx_mat rx_rows(rx_mat m, size_t first, size_t count)
{
    assert(first + count <= m.rows);
    return (rx_mat){m.data + first * m.stride, count, m.cols, m.stride};
}

RX_SHARED rx_mat rx_cols(rx_mat m, size_t first, size_t count)
{
    assert(first + count <= m.cols);
    return (rx_mat){m.data + first, m.rows, count, m.stride};
}

/* Sequences laid end to end in a matrix's rows, with no padding. None is empty. */
typedef struct {
    size_t count, rows;
    const int32_t *start;   /* sequence i is rows start[i] to start[i + 1] - 1 */
    const int32_t *longest; /* the sequences, longest first */
} rx_ragged;
