/* A linear layer's three products, by cuBLAS.
 *
 * Operands are first copied to the queue's own buffers, in the products' precision and with zeros
 * up to a round size. That is what bf16 needs anyway, and it gives cuBLAS aligned rows and the same
 * addresses at every step. */
#include "model/kernels/cuda/kernel.cuh"

namespace rx
{

/* to[height,width] = x, then a column of `next`, then zeros. */
template <class Real> static void pad(Real *to, size_t height, size_t width, rx_mat x, float next)
{
    each_quad(height, width, [=] __device__(size_t i, size_t j, size_t) {
        Quad values = {};
        if (i < x.rows && j < x.cols) values = load(rx_row(x, i) + j, x.cols - j);
        Four<Real> rounded;
        RX_FOUR (e) rounded.at[e] = Real(i < x.rows && j + e == x.cols ? next : values.at[e]);
        *(Four<Real> *)(to + i * width + j) = rounded;
    });
}

template <class Real> static const Real *operand(Scratch which, rx_mat x, size_t width, float next)
{
    Real *to = scratch_of<Real>(which, round_height(x.rows) * width);
    pad(to, round_height(x.rows), width, x, next);
    return to;
}

template <class Real>
static rx_mat multiply(const Real *a, bool transpose_a, const Real *b, bool transpose_b, size_t m,
                       size_t n, size_t k)
{
    rx_mat c = scratch_matrix(RESULT, m, n);
    queue_product(product_of(c.data, a, transpose_a, b, transpose_b, m, n, k));
    return c;
}

/* y = the corner of x that has its size, plus the bias if there is one. */
static void unpad(rx_mat y, rx_mat x, rx_mat bias)
{
    each_quad(y.rows, y.cols, [=] __device__(size_t i, size_t j, size_t n) {
        Quad values = load(rx_row(x, i) + j, 4);
        store(rx_row(y, i) + j, bias.cols ? plus(values, 1, load(bias.data + j, n)) : values, n);
    });
}

template <class Real> static size_t packed_size(const rx_packed *p)
{
    const size_t outputs = p->w.rows, inputs = p->w.cols;
    return round_width(outputs) * round_width(inputs) * sizeof(Real) / sizeof(float);
}

template <class Real> static void pack_forward(rx_packed *p)
{
    if (is_resident(p, sizeof(Real))) return pack_recurrent<Real>(p, false);
    pad((Real *)p->forward, round_width(p->w.rows), round_width(p->w.cols), p->w, 0);
}

/* cuBLAS reads the forward copy either way round. */
template <class Real> static void pack_backward(const rx_packed *p)
{
    if (is_resident(p, sizeof(Real))) pack_recurrent<Real>(p, true);
}

/* y = x w^T, or x w, plus the bias if there is one. */
template <class Real>
static void apply(rx_mat y, rx_mat x, const rx_packed *p, bool transposed, rx_mat bias)
{
    if (!x.rows) return;
    Visit visit;
    size_t inner = round_width(x.cols);
    const Real *left = operand<Real>(LEFT, x, inner, 0);
    unpad(y,
          multiply(left, false, (const Real *)p->forward, transposed, round_height(x.rows),
                   round_width(y.cols), inner),
          bias);
}

template <class Real> static void project(rx_mat y, rx_mat x, const rx_packed *p)
{
    apply<Real>(y, x, p, true, p->b);
}

template <class Real> static void project_back(rx_mat dx, rx_mat dy, const rx_packed *p)
{
    apply<Real>(dx, dy, p, false, {});
}

static size_t outer_scratch(size_t)
{
    return 0;
}

/* A column of ones after x makes the bias's gradient a part of the product. */
template <class Real> static void add_outer(rx_mat dw, rx_mat db, rx_mat dy, rx_mat x, float *)
{
    if (!x.rows) return;
    Visit visit;
    size_t outputs = round_width(dy.cols), inputs = round_width(x.cols + 1);
    const Real *left = operand<Real>(LEFT, dy, outputs, 0);
    const Real *right = operand<Real>(RIGHT, x, inputs, 1);
    rx_mat sums = multiply(left, true, right, false, outputs, inputs, round_height(x.rows));
    each_quad(dw.rows, dw.cols, [=] __device__(size_t o, size_t j, size_t n) {
        store(rx_row(dw, o) + j, load(rx_row(sums, o) + j, 4), n, RX_ADD);
        if (!j && db.cols) db.data[o] += rx_row(sums, o)[dw.cols];
    });
}

template <class Real> void fill_products(rx_kernels *k)
{
    k->packed_size = packed_size<Real>;
    k->pack_forward = pack_forward<Real>;
    k->pack_backward = pack_backward<Real>;
    k->project = project<Real>;
    k->project_back = project_back<Real>;
    k->outer_scratch = outer_scratch;
    k->add_outer = add_outer<Real>;
}

template void fill_products<float>(rx_kernels *);
template void fill_products<bf16>(rx_kernels *);

} // namespace rx
