#include "model/layers/bag_attention.h"

rx_mat rx_bag_attention_forward(rx_pass *pass, rx_bag_attention *a, rx_mat targets)
{
    rx_ragged bags = a->bags->host;
    size_t classes = a->logits.cols;
    float *queries = RX_TAKE(&pass->host, float, bags.rows *classes), *query = queries;
    for (size_t b = 0; b < bags.count; b++)
        for (int32_t i = bags.start[b]; i < bags.start[b + 1]; i++)
            for (size_t c = 0; c < classes; c++)
                *query++ = rx_row(targets, b)[c] - 1 / (float)classes;
    a->queries = rx_pass_values(pass, queries, bags.rows, classes);
    a->weights = rx_pass_matrix(pass, bags.rows, 1);
    rx_mat y = rx_pass_matrix(pass, bags.count, classes);
    pass->k->row_dot(a->weights, a->logits, a->queries, 1, RX_SET);
    pass->k->softmax(a->weights, a->bags->staged, false);
    pass->k->pool(y, a->logits, a->weights, a->bags->staged);
    return y;
}

void rx_bag_attention_backward(rx_pass *pass, const rx_bag_attention *a, rx_mat dy)
{
    rx_mat dscores = rx_pass_matrix(pass, a->logits.rows, 1);
    pass->k->pool_back_weights(dscores, dy, a->logits, a->bags->staged);
    pass->k->softmax_back(dscores, a->weights, a->bags->staged, false);
    pass->k->scale_rows(a->logits, a->queries, dscores, 1, RX_SET);
    pass->k->pool_back(a->logits, dy, a->weights, a->bags->staged);
}
