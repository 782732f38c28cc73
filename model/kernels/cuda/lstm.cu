/* An LSTM's cell, forward and backward, for the kernels of recurrence.cuh and stepwise.cuh. */
#include "model/kernels/cuda/stepwise.cuh"

namespace rx
{

RX_DEVICE static rx_gates load_gates(const float *row, size_t unit, size_t units)
{
    return {row[unit], row[units + unit], row[2 * units + unit], row[3 * units + unit]};
}

RX_DEVICE static void store_gates(float *row, size_t unit, size_t units, rx_gates g)
{
    row[unit] = g.in;
    row[units + unit] = g.forget;
    row[2 * units + unit] = g.fresh;
    row[3 * units + unit] = g.out;
}

struct Forward {
    static constexpr bool BACK = false;
    static constexpr unsigned OUTPUTS = 4;

    rx_recurrence r;
    rx_mat h, bias;

    struct Inputs {
        rx_gates input, bias;
        float before;
    };

    __host__ __device__ rx_mat vectors() const
    {
        return h;
    }

    RX_DEVICE float *cell_at(const Token &t, size_t row) const
    {
        return rx_row(r.cells, r.previous.cols ? row : t.sequence) + t.unit;
    }

    RX_DEVICE Inputs load(const Token &t) const
    {
        return {load_gates(rx_row(r.gates, t.row), t.unit, h.cols),
                bias.cols ? load_gates(bias.data, t.unit, h.cols) : rx_gates{},
                t.first ? 0 : *cell_at(t, t.row - t.direction)};
    }

    RX_DEVICE void finish(const Token &t, const Inputs &x, const float *product) const
    {
        rx_gates g = {logistic(x.input.in + x.bias.in + product[0]),
                      logistic(x.input.forget + x.bias.forget + product[1]),
                      tangent(x.input.fresh + x.bias.fresh + product[2]),
                      logistic(x.input.out + x.bias.out + product[3])};
        float cell = *cell_at(t, t.row) = rx_cell(g, x.before);
        float state = rx_row(h, t.row)[t.unit] = g.out * tangent(cell);
        if (!r.previous.cols) return;
        store_gates(rx_row(r.gates, t.row), t.unit, h.cols, g);
        if (t.first) rx_row(r.previous, t.row)[t.unit] = 0;
        if (!t.last) rx_row(r.previous, t.row + t.direction)[t.unit] = state;
    }
};

/* A token leaves in its cell's place its share of the gradient of the cell before. */
struct Backward {
    static constexpr bool BACK = true;
    static constexpr unsigned OUTPUTS = 1;

    rx_recurrence r;
    rx_mat dh, unused_bias;

    struct Inputs {
        rx_gates gates;
        float cell, before, dcell, dstate;
    };

    __host__ __device__ rx_mat vectors() const
    {
        return r.gates;
    }

    RX_DEVICE Inputs load(const Token &t) const
    {
        return {load_gates(rx_row(r.gates, t.row), t.unit, dh.cols), rx_row(r.cells, t.row)[t.unit],
                t.first ? 0 : rx_row(r.cells, t.row - t.direction)[t.unit],
                t.last ? 0 : rx_row(r.cells, t.row + t.direction)[t.unit],
                rx_row(dh, t.row)[t.unit]};
    }

    RX_DEVICE void finish(const Token &t, Inputs x, const float *product) const
    {
        store_gates(
            rx_row(r.gates, t.row), t.unit, dh.cols,
            rx_cell_back(&x.dcell, x.gates, tangent(x.cell), x.before, x.dstate + *product));
        rx_row(r.cells, t.row)[t.unit] = x.dcell;
    }
};

/* Forward, a unit's four gates are neighbouring rows. Backward, the weights are transposed. */
template <class Real> void pack_recurrent(const rx_packed *p, bool back)
{
    const rx_mat w = p->w;
    const size_t rows = back ? w.cols : w.rows, cols = back ? w.rows : w.cols;
    const size_t depth = rx_ceil_div(cols, SIDE);
    Real *to = (Real *)(back ? p->backward : p->forward);
    each(rx_ceil_div(rows, SIDE) * depth, TILE, [=] __device__(size_t tile, size_t at) {
        Place place = Tile<Real>::place_of((unsigned)at);
        size_t i = tile / depth * SIDE + place.row, j = tile % depth * SIDE + place.col;
        float value = 0;
        if (i < rows && j < cols)
            value = back ? rx_row(w, j)[i] : rx_row(w, i % 4 * w.cols + i / 4)[j];
        to[tile * TILE + at] = Real(value);
    });
}

/* Runs either pass. `x` has the states, or their gradient. */
template <class Real, class Cell>
static void recur(rx_mat x, const rx_recurrence *ways, const rx_packed *layers, size_t directions)
{
    const size_t units = layers->w.cols;
    Cell cells[2] = {};
    for (size_t d = 0; d < directions; d++)
        cells[d] = {ways[d], rx_cols(x, d * units, units), layers[d].b};
    if (is_resident(layers, sizeof(Real)))
        recur_resident<Real>(cells, layers, directions);
    else
        recur_stepwise<Real>(cells, layers, directions);
}

template <class Real> void fill_lstm(rx_kernels *k)
{
    k->lstm = recur<Real, Forward>;
    k->lstm_back = recur<Real, Backward>;
}

template void pack_recurrent<float>(const rx_packed *, bool);
template void pack_recurrent<bf16>(const rx_packed *, bool);
template void fill_lstm<float>(rx_kernels *);
template void fill_lstm<bf16>(rx_kernels *);

} // namespace rx
