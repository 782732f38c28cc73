/* An LSTM layer's recurrence. Each time step is one product over the sequences still running,
 * read where they lie, and one pass over all four gates while they are in the cache. */
#include "model/kernels/cpu/gemm.h"

enum { GROUP = 120 }; /* sequences that advance together */

typedef struct {
    int32_t rows[GROUP], length[GROUP]; /* longest first */
    size_t first, count;
    int32_t direction;
} group;

static void start_group(group *g, const rx_recurrence *r, size_t first)
{
    g->first = first;
    g->count = rx_min(GROUP, r->tokens.count - first);
    g->direction = r->reverse ? -1 : 1;
    g->length[0] = 0;
    for (size_t i = 0; i < g->count; i++) {
        const int32_t *start = r->tokens.start + r->tokens.longest[first + i];
        g->length[i] = start[1] - start[0];
        g->rows[i] = r->reverse ? start[1] - 1 : start[0];
    }
}

/* `count` vectors of a token's state, from unit j on; the last may have only n floats. */
INLINE void states(float *h, float *next, const float *c, const float *output, size_t j, size_t n,
                   const int count)
{
    vec x[ABREAST];
    EACH (count) x[i] = load(c + j + (size_t)i * LANES, n);
    activate(x, count, ~0U);
    EACH (count) {
        size_t at = j + (size_t)i * LANES;
        x[i] *= load(output + at, n);
        store(h + at, x[i], n);
        if (next) store(next + at, x[i], n);
    }
}

/* Of the activations, the next pass needs the output gate, and a backward pass all four. */
INLINE void gate(float *c, float *gates, const float *before, size_t j, size_t n, size_t units,
                 const bool keep_all)
{
    enum { IN, FORGET, NEW, OUT };
    vec x[4];
    EACH (4) x[i] = load(gates + i * units + j, n);
    activate(x, 4, 1 << NEW);
    EACH (4)
        if (keep_all || i == OUT) store(gates + i * units + j, x[i], n);
    rx_gates g = {x[IN], x[FORGET], x[NEW], x[OUT]};
    store(c + j, rx_cell(g, before ? load(before + j, n) : (vec){0}), n);
}

/* One token. `before` is NULL for the first of a sequence. `next` gets a copy of h, if not NULL. */
INLINE void cell(float *h, float *next, float *c, float *gates, const float *before, size_t units,
                 const bool keep_all)
{
    const size_t whole = units - units % LANES, wide = (size_t)ABREAST * LANES;
    if (whole < units) gate(c, gates, before, whole, units - whole, units, keep_all);
    for (size_t j = 0; j < whole; j += LANES) gate(c, gates, before, j, LANES, units, keep_all);
    size_t j = 0;
    for (; j + wide <= units; j += wide) states(h, next, c, gates + 3 * units, j, LANES, ABREAST);
    for (; j < units; j += LANES) states(h, next, c, gates + 3 * units, j, units - j, 1);
}

/* Step t of the group's i-th sequence. */
static void advance(rx_mat h, const rx_recurrence *r, const group *g, size_t i, int32_t t)
{
    size_t row = (size_t)g->rows[i];
    if (!r->previous.cols) {
        float *c = rx_row(r->cells, g->first + i);
        cell(rx_row(h, row), NULL, c, rx_row(r->gates, row), t ? c : NULL, h.cols, false);
        return;
    }
    if (!t) KERNEL(zero)(rx_rows(r->previous, row, 1));
    cell(rx_row(h, row), t + 1 < g->length[i] ? rx_row(r->previous, row + g->direction) : NULL,
         rx_row(r->cells, row), rx_row(r->gates, row),
         t ? rx_row(r->cells, row - g->direction) : NULL, h.cols, true);
}

static void one_way(rx_mat h, const rx_recurrence *r, const rx_packed *recurrent)
{
    group g;
    for (size_t first = 0; first < r->tokens.count; first += GROUP) {
        start_group(&g, r, first);
        for (int32_t t = 0; t < g.length[0]; t++) {
            while (g.length[g.count - 1] <= t) g.count--;
            rx_product product =
                KERNEL(forward_product)(r->gates, rx_cols(h, 0, t ? h.cols : 0), recurrent);
            product.rows = g.rows;
            product.m = g.count;
            product.write = RX_ADD;
            product.a_shift = t ? -g.direction : 0;
            product.backwards = t % 2; /* start with the weights that were read last */
            KERNEL(multiply)(&product);
            for (size_t i = 0; i < g.count; i++) {
                advance(h, r, &g, i, t);
                g.rows[i] += g.direction;
            }
        }
    }
}

/* The next token's cell is at c + step. Leaves in c its share of the gradient of the cell before.
 */
INLINE void cell_back(float *gates, float *c, const float *dh, ptrdiff_t step, bool first,
                      bool last, size_t units)
{
    for (size_t j = 0; j < units; j += LANES) {
        size_t n = units - j;
        float *at = gates + j;
        rx_gates g = {load(at, n), load(at + units, n), load(at + 2 * units, n),
                      load(at + 3 * units, n)};
        vec dc = last ? (vec){0} : load(c + step + j, n);
        g = rx_cell_back(&dc, g, tangent(load(c + j, n)), first ? (vec){0} : load(c - step + j, n),
                         load(dh + j, n));
        store(at, g.in, n);
        store(at + units, g.forget, n);
        store(at + 2 * units, g.fresh, n);
        store(at + 3 * units, g.out, n);
        store(c + j, dc, n);
    }
}

static void one_way_back(rx_mat dh, const rx_recurrence *r, const rx_packed *recurrent)
{
    rx_product product = KERNEL(backward_product)(dh, r->gates, recurrent);
    group g;
    int32_t rows[GROUP];
    product.rows = rows;
    product.write = RX_ADD;
    product.c_shift = r->reverse ? 1 : -1;
    for (size_t first = 0; first < r->tokens.count; first += GROUP) {
        start_group(&g, r, first);
        product.m = 0;
        for (int32_t t = g.length[0] - 1; t >= 0; t--) {
            while (product.m < g.count && g.length[product.m] > t) product.m++;
            for (size_t i = 0; i < product.m; i++) {
                size_t row = (size_t)(rows[i] = g.rows[i] + t * g.direction);
                cell_back(rx_row(r->gates, row), rx_row(r->cells, row), rx_row(dh, row),
                          g.direction * (ptrdiff_t)r->cells.stride, t == 0, t + 1 == g.length[i],
                          dh.cols);
            }
            product.backwards = t % 2;
            if (t) KERNEL(multiply)(&product);
        }
    }
}

void KERNEL(lstm)(rx_mat h, const rx_recurrence *ways, const rx_packed *recurrent,
                  size_t directions)
{
    for (size_t d = 0, units = recurrent->w.cols; d < directions; d++)
        one_way(rx_cols(h, d * units, units), &ways[d], &recurrent[d]);
}

void KERNEL(lstm_back)(rx_mat dh, const rx_recurrence *ways, const rx_packed *recurrent,
                       size_t directions)
{
    for (size_t d = directions, units = recurrent->w.cols; d-- > 0;)
        one_way_back(rx_cols(dh, d * units, units), &ways[d], &recurrent[d]);
}
