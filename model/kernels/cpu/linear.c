/* A linear layer's three products. */
#include "model/kernels/cpu/gemm.h"

enum {
    TOKENS = 256, /* rows of x packed at once for a weight gradient */
    COLUMNS = 384,
};

/* Panels for `rows` by `cols` values, with their columns' scales and sums. */
static size_t panels_size(size_t rows, size_t cols, rx_arithmetic arithmetic)
{
    return (rx_ceil_div(rows, rx_values_in_word(arithmetic)) + 2) * rx_round_up(cols, LANES);
}

size_t KERNEL(packed_size)(const rx_packed *p)
{
    return rx_max(panels_size(p->w.rows, p->w.cols, p->arithmetic),
                  panels_size(p->w.cols, p->w.rows, p->arithmetic));
}

static rx_panels forward_panels(const rx_packed *p)
{
    return (rx_panels){p->forward, p->w.cols, p->w.rows, p->arithmetic};
}

static rx_panels backward_panels(const rx_packed *p)
{
    return (rx_panels){p->backward, p->w.rows, p->w.cols, p->arithmetic};
}

void KERNEL(pack_forward)(rx_packed *p)
{
    KERNEL(pack_rows)(forward_panels(p), p->w);
}

void KERNEL(pack_backward)(const rx_packed *p)
{
    KERNEL(pack_columns)(backward_panels(p), p->w);
}

rx_product KERNEL(forward_product)(rx_mat y, rx_mat x, const rx_packed *p)
{
    rx_product product = product_of(y, x, forward_panels(p));
    product.bias = p->b.cols ? p->b.data : NULL;
    return product;
}

rx_product KERNEL(backward_product)(rx_mat dx, rx_mat dy, const rx_packed *p)
{
    assert(dy.cols == p->w.rows);
    return product_of(dx, dy, backward_panels(p));
}

void KERNEL(project_part)(rx_mat y, rx_mat x, const rx_packed *p, size_t first)
{
    rx_product product = KERNEL(forward_product)(y, x, p);
    product.b_first = first;
    if (first) product.bias = NULL;
    KERNEL(multiply)(&product);
}

void KERNEL(project)(rx_mat y, rx_mat x, const rx_packed *p)
{
    assert(x.cols == p->w.cols);
    KERNEL(project_part)(y, x, p, 0);
}

void KERNEL(project_back)(rx_mat dx, rx_mat dy, const rx_packed *p)
{
    rx_product product = KERNEL(backward_product)(dx, dy, p);
    KERNEL(multiply)(&product);
}

size_t KERNEL(outer_scratch)(size_t inputs)
{
    return (TOKENS + 1) * rx_round_up(rx_min(inputs, COLUMNS), LANES);
}

/* dw += dy^T x, with dy read down its columns where it lies. */
static void outer_block(rx_mat dw, rx_mat dy, rx_mat x, float *scratch)
{
    rx_panels panels = {scratch, x.rows, x.cols, RX_FLOATS};
    KERNEL(pack_columns)(panels, x);
    rx_product product = product_of(dw, (rx_mat){dy.data, dy.cols, dy.rows, 1}, panels);
    product.a_step = dy.stride;
    product.write = RX_ADD;
    KERNEL(multiply)(&product);
}

void KERNEL(add_outer)(rx_mat dw, rx_mat db, rx_mat dy, rx_mat x, float *scratch)
{
    assert(dw.rows == dy.cols && dw.cols == x.cols && dy.rows == x.rows);
    size_t height = rx_ceil_div(x.rows, rx_max(1, rx_ceil_div(x.rows, TOKENS)));
    size_t width = rx_round_up(rx_ceil_div(x.cols, rx_ceil_div(x.cols, COLUMNS)), LANES);
    for (size_t top = 0; top < x.rows; top += height) {
        size_t rows = rx_min(height, x.rows - top);
        for (size_t i = top; db.cols && i < top + rows; i++)
            axpy(db.data, rx_row(dy, i), 1, db.cols, true);
        for (size_t left = 0; left < x.cols; left += width) {
            size_t cols = rx_min(width, x.cols - left);
            outer_block(rx_cols(dw, left, cols), rx_rows(dy, top, rows),
                        rx_cols(rx_rows(x, top, rows), left, cols), scratch);
        }
    }
}

/* Both operands are packed as columns, x's after dy's. */
size_t KERNEL(operands_size)(const rx_packed *p, size_t rows)
{
    return panels_size(rows, p->w.rows, p->arithmetic) +
           panels_size(rows, p->w.cols, p->arithmetic);
}

static rx_panels panels_of_x(const rx_operands *o)
{
    const rx_packed *p = o->layer;
    return (rx_panels){o->packed + panels_size(o->rows, p->w.rows, p->arithmetic), o->rows,
                       p->w.cols, p->arithmetic};
}

static rx_panels panels_of_dy(const rx_operands *o)
{
    return (rx_panels){o->packed, o->rows, o->layer->w.rows, o->layer->arithmetic};
}

void KERNEL(pack_operands)(const rx_operands *o, rx_mat db, rx_mat dy, rx_mat x)
{
    for (size_t i = 0; db.cols && i < dy.rows; i++) axpy(db.data, rx_row(dy, i), 1, db.cols, true);
    KERNEL(pack_columns)(panels_of_dy(o), dy);
    KERNEL(pack_columns)(panels_of_x(o), x);
}

/* A panel of dy, read down its columns, is the left operand for as many rows of dw. Those rows stay
 * in the cache while all the operands pass. */
void KERNEL(multiply_operands)(rx_mat dw, const rx_operands *all, size_t count, size_t part,
                               size_t parts, rx_write write)
{
    size_t panels = panel_count(panels_of_dy(all));
    for (size_t p = cut(panels, parts, part); p < cut(panels, parts, part + 1); p++)
        for (const rx_operands *o = all; o < all + count; o++) {
            rx_panel panel = panel_of(panels_of_dy(o), p);
            size_t rows = rx_min(panel.wide * LANES, dw.rows - panel.column);
            rx_product product =
                product_of(rx_rows(dw, panel.column, rows),
                           (rx_mat){(float *)panel.words, rows, o->rows, 1}, panels_of_x(o));
            product.a_step = panel.wide * LANES;
            product.a_scales = column_scales(panels_of_dy(o)) + panel.column;
            product.write = o == all ? write : RX_ADD;
            KERNEL(multiply)(&product);
        }
}
