/* model/kernels/cuda/stepwise.cuh: a recurrent layer on any card, one time step after the other.
 *
 * Each step is one product by cuBLAS and one small kernel, both for all directions. Every step
 * multiplies a row for each sequence, running or not, so that batches of about one size share a
 * graph. The cells are those of recurrence.cuh. */
#pragma once

#include "model/kernels/cuda/recurrence.cuh"

namespace rx
{

/* Finishes one unit of one sequence at time t, and leaves its part of the next step's vector. */
template <class Real, class Cell> struct Step {
    Cell cells[2];
    rx_mat products; /* no columns at the first step; direction d's rows start at d * height */
    Real *vectors;   /* with rows as above, `width` apart */
    size_t height, width;
    int32_t t;

    RX_DEVICE void operator()(size_t row, size_t unit) const
    {
        const Cell cell = row < height ? cells[0] : cells[1];
        const size_t sequence = row < height ? row : row - height, units = cell.r.cells.cols;
        const Span span = span_of(cell.r, sequence);
        if (t >= span.length) return;
        const Token token = token_at(span, t, cell.r.reverse, unit, sequence);
        float product[Cell::OUTPUTS] = {};
        for (unsigned i = 0; products.cols && i < Cell::OUTPUTS; i++)
            product[i] = rx_row(products, row)[i * units + unit];
        cell.finish(token, cell.load(token), product);
        for (size_t j = unit; j < cell.vectors().cols; j += units)
            vectors[row * width + j] = Real(rx_row(cell.vectors(), token.row)[j]);
    }
};

/* The layers' weights are packed as a linear layer's. */
template <class Real, class Cell>
void recur_stepwise(const Cell (&cells)[2], const rx_packed *layers, size_t directions)
{
    Visit visit;
    const size_t units = layers->w.cols, height = round_height(cells->r.tokens.count);
    const size_t width = round_width(cells->vectors().cols), rows = directions * height;
    Real *vectors = scratch_of<Real>(LEFT, rows * width);
    each(rows, width, [=] __device__(size_t i, size_t j) { vectors[i * width + j] = Real(0.0F); });

    const Real *weights = (const Real *)layers->forward;
    const rx_mat products = scratch_matrix(RESULT, rows, round_width(Cell::OUTPUTS * units));
    Product product = product_of(products.data, vectors, false, weights, !Cell::BACK, height,
                                 products.cols, width);
    product.count = (long long)directions;
    product.b_stride = (const Real *)layers[directions - 1].forward - weights;

    const size_t steps = bucket(cells->r.longest);
    for (size_t i = 0; i < steps; i++) {
        if (i) queue_product(product);
        each(rows, units,
             Step<Real, Cell>{{cells[0], cells[1]},
                              i ? products : rx_mat{},
                              vectors,
                              height,
                              width,
                              (int32_t)(Cell::BACK ? steps - 1 - i : i)});
    }
}

} // namespace rx
