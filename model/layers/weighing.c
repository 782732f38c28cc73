#include "model/layers/weighing.h"

static rx_mat repeated(rx_mat row)
{
    row.stride = 0;
    return row;
}

void rx_weighing_forward(rx_pass *pass, rx_weighing *w, rx_mat r)
{
    w->weights = rx_pass_matrix(pass, w->h.rows, 1);
    pass->k->row_dot(w->weights, w->h, repeated(r), 1, RX_SET);
    pass->k->softmax(w->weights, w->runs, true);
    pass->k->scale_rows(w->x, w->h, w->weights, 1, RX_SET);
}

void rx_weighing_backward(rx_pass *pass, const rx_weighing *w, rx_mat r)
{
    const rx_kernels *k = pass->k;
    rx_mat dscores = rx_pass_matrix(pass, w->h.rows, 1);
    k->row_dot(dscores, w->x, w->h, 1, RX_SET);
    k->softmax_back(dscores, w->weights, w->runs, true);
    k->scale_rows(w->x, w->x, w->weights, 1, RX_SET);
    k->scale_rows(w->x, repeated(r), dscores, 1, RX_ADD);
    rx_linear_learn(pass, &(rx_linear){.w = r}, dscores, w->h);
}
