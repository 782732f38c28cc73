#include "model/layers/input.h"

static rx_mat from_projections(rx_pass *pass, const rx_input *input, const rx_linear *l)
{
    rx_error ignored;
    rx_sparse *kept = &pass->projections[input->number];
    size_t rows = input->rows->host.rows, ways = 0;
    if (!kept->k) {
        size_t all = 0;
        for (size_t t = 0; t < RX_MOST_TABLES; t++) all += input->tables[t].rows;
        rx_status s = rx_sparse_init(kept, pass->k, all, l->w.rows, &ignored);
        if (s != RX_OK) rx_sparse_free(kept);
        rx_pass_require(pass, s);
    }
    /* Frequent words are met early, so keeping the first rows is as good as any policy. */
    rx_sparse_keep(kept, pass->projection_bytes / (l->w.rows * sizeof(float)));

    int32_t *slots = RX_TAKE(&pass->host, int32_t, RX_MOST_TABLES * rows);
    for (size_t t = 0, first_id = 0, column = 0; t < RX_MOST_TABLES; t++) {
        rx_mat table = input->tables[t];
        if (!table.cols) continue;
        size_t before = kept->ids.count;
        int32_t *ids = RX_TAKE(&pass->host, int32_t, rows);
        for (size_t i = 0; i < rows; i++) ids[i] = (int32_t)first_id + input->ids[t][i];
        rx_pass_require(pass, rx_sparse_place(kept, slots + ways++ * rows, ids, rows, &ignored));

        rx_mat x = rx_pass_matrix(pass, kept->ids.count - before, table.cols);
        for (size_t i = 0; i < x.rows; i++) ids[i] = kept->ids.at[before + i] - (int32_t)first_id;
        rx_embed(pass, x, table, ids);
        pass->k->project_part(rx_rows(kept->room, before, x.rows), x, l, column);
        first_id += table.rows;
        column += table.cols;
    }
    rx_mat y = rx_pass_matrix(pass, rows, l->w.rows);
    pass->k->gather(y, kept->room, rx_pass_ids(pass, slots, ways * rows), ways, RX_SET);
    return y;
}

rx_mat rx_input_forward(rx_pass *pass, rx_input *input, const rx_linear *l)
{
    if (!pass->training) return from_projections(pass, input, l);
    input->x = rx_pass_matrix(pass, input->rows->host.rows, l->w.cols);
    for (size_t t = 0, column = 0; t < RX_MOST_TABLES; column += input->tables[t++].cols)
        rx_embed(pass, rx_cols(input->x, column, input->tables[t].cols), input->tables[t],
                 input->ids[t]);
    if (input->drop) rx_drop(pass, input->x, input->rows, input->number);
    return rx_linear_forward(pass, l, input->x);
}

void rx_input_backward(rx_pass *pass, const rx_input *input, const rx_linear *l, rx_mat dy)
{
    rx_mat dx = input->x;
    rx_linear_backward(pass, l, dx, dy, input->x);
    if (input->drop) rx_drop(pass, dx, input->rows, input->number);

    rx_error ignored;
    size_t column = input->tables[0].cols;
    rx_pass_require(pass,
                    rx_sparse_add(&pass->word_gradients, input->ids[0], rx_cols(dx, 0, column),
                                  &pass->host, &pass->device, &ignored));
    for (size_t t = 1; t < RX_MOST_TABLES; column += input->tables[t++].cols)
        rx_embed_back(pass, rx_cols(dx, column, input->tables[t].cols), input->tables[t],
                      input->ids[t]);
}
