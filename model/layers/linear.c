#include "model/layers/linear.h"

#include <math.h>

static rx_initial within_root(float top, size_t fan)
{
    return (rx_initial){RX_UNIFORM, sqrtf(top / (float)rx_max(fan, 1))};
}

void rx_linear_declare(rx_linear *l, rx_params *p, const char *name, size_t outputs, size_t inputs,
                       bool bias, size_t fan)
{
    rx_params_add(p, &l->w, outputs, inputs, within_root(1, fan), RX_FIXED, name, "weight");
    rx_params_add(p, &l->b, bias && inputs, outputs, within_root(1, fan), RX_FIXED, name, "bias");
    if (l->w.cols) p->packed[p->n_packed++] = l;
}

void rx_classifier_declare(rx_linear *l, rx_params *p, size_t classes, size_t inputs)
{
    rx_params_add(p, &l->w, classes, inputs, within_root(6, classes + inputs), RX_ROW_A_CLASS,
                  "output", "weight");
    rx_params_add(p, &l->b, 1, classes, within_root(1, inputs), RX_COLUMN_A_CLASS, "output",
                  "bias");
    p->packed[p->n_packed++] = l;
}

rx_mat rx_linear_forward(rx_pass *pass, const rx_linear *l, rx_mat x)
{
    rx_mat y = rx_pass_matrix(pass, x.rows, l->w.rows);
    pass->k->project(y, x, l);
    return y;
}

static rx_mat held_copy(rx_pass *pass, rx_mat m)
{
    rx_mat copy = m;
    pass->held.memory.source = &pass->k->memory;
    copy.data = rx_arena_take(&pass->held.memory, m.rows * m.stride, sizeof(float), 64);
    rx_pass_require(pass, copy.data ? RX_OK : RX_ENOMEM);
    pass->k->copy(copy, m, RX_SET);
    return copy;
}

void rx_linear_learn(rx_pass *pass, const rx_linear *l, rx_mat dy, rx_mat x)
{
    if (l == pass->held.layer) {
        rx_error ignored;
        rx_operands kept = {held_copy(pass, dy), held_copy(pass, x)};
        rx_pass_require(pass, RX_PUSH(pass->held.products, &ignored, kept));
        return;
    }
    rx_arena mark = pass->device;
    pass->k->add_outer(rx_pass_gradient(pass, l->w), rx_pass_gradient(pass, l->b), dy, x,
                       rx_pass_floats(pass, pass->k->outer_scratch(x.cols)));
    rx_arena_rewind(&pass->device, &mark);
}

rx_status rx_linear_catch_up(rx_pass *pass, void *unused, rx_error *err)
{
    (void)unused, (void)err;
    const rx_linear *l = pass->held.layer;
    pass->held.layer = NULL;
    for (size_t i = 0; i < pass->held.products.count; i++)
        rx_linear_learn(pass, l, pass->held.products.at[i].dy, pass->held.products.at[i].x);
    return RX_OK;
}

void rx_linear_backward(rx_pass *pass, const rx_linear *l, rx_mat dx, rx_mat dy, rx_mat x)
{
    rx_linear_learn(pass, l, dy, x);
    pass->k->project_back(dx, dy, l);
}
