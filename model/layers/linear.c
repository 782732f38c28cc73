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
    rx_params_add_layer(p, l);
}

void rx_output_layer_declare(rx_linear *l, rx_params *p, const char *name, size_t outputs,
                             size_t inputs, rx_axis rows, rx_initial weights, rx_initial bias)
{
    rx_params_add(p, &l->w, outputs, inputs, weights, rows, name, "weight");
    rx_params_add(p, &l->b, 1, outputs, bias, rows + 1, name, "bias");
    l->sensitive = true;
    rx_params_add_layer(p, l);
}

void rx_classifier_declare(rx_linear *l, rx_params *p, size_t classes, size_t inputs)
{
    rx_output_layer_declare(l, p, "output", classes, inputs, RX_ROW_A_CLASS,
                            within_root(6, classes + inputs), within_root(1, inputs));
}

rx_mat rx_linear_forward(rx_pass *pass, const rx_linear *l, rx_mat x)
{
    rx_mat y = rx_pass_matrix(pass, x.rows, l->w.rows);
    pass->k->project(y, x, l);
    return y;
}

static void defer(rx_pass *pass, const rx_linear *l, rx_mat dy, rx_mat x)
{
    rx_error ignored;
    rx_deferred *d = &pass->deferred;
    size_t floats = pass->k->operands_size(l, x.rows);
    d->memory.source = &pass->k->memory;
    d->floats += floats;
    rx_operands operands = {l, x.rows, rx_arena_take(&d->memory, floats, sizeof(float), 64)};
    rx_pass_require(pass, operands.packed ? RX_PUSH(d->products, &ignored, operands) : RX_ENOMEM);
    pass->k->pack_operands(&operands, rx_pass_gradient(pass, l->b), dy, x);
}

void rx_linear_learn(rx_pass *pass, const rx_linear *l, rx_mat dy, rx_mat x)
{
    if (!x.rows) return;
    if (l->deferred) {
        defer(pass, l, dy, x);
        return;
    }
    rx_arena mark = pass->device;
    pass->k->add_outer(rx_pass_gradient(pass, l->w), rx_pass_gradient(pass, l->b), dy, x,
                       rx_pass_floats(pass, pass->k->outer_scratch(x.cols)));
    rx_arena_rewind(&pass->device, &mark);
}

void rx_linear_backward(rx_pass *pass, const rx_linear *l, rx_mat dx, rx_mat dy, rx_mat x)
{
    rx_linear_learn(pass, l, dy, x);
    pass->k->project_back(dx, dy, l);
}
