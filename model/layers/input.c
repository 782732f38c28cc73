#include "model/layers/input.h"

#include <stdlib.h>

enum {
    FREQUENT = 4,     /* fresh memory costs about as much as projecting a row so many times */
    SPARE_ROWS = 2048 /* for those that one pass needs and does not keep */
};

static void prepare(rx_pass *pass, rx_projections *p, const rx_embedding *input, size_t width,
                    size_t most)
{
    if (p->seen) return;
    size_t all = input->tables[0].rows;
    for (size_t t = 1; t < RX_MOST_TABLES; t++) all += input->tables[t].rows;
    rx_error ignored;
    rx_sparse_free(&p->rows);
    rx_pass_require(pass, rx_sparse_init(&p->rows, pass->k, all, width,
                                         rx_min(all, most + SPARE_ROWS), &ignored));
    p->seen = calloc(all, 1);
    rx_pass_require(pass, p->seen ? RX_OK : RX_ENOMEM);
}

/* One of the tables: where its ids start among those of all, and its columns among the layer's. */
typedef struct {
    rx_mat table;
    size_t first_id, column;
    int32_t *ids;
} part;

/* Finds the slots of some ids of one table, projecting the rows that are missing. */
static void project(rx_pass *pass, rx_sparse *rows, int32_t *slots, const int32_t *ids,
                    size_t count, const part *from, const rx_linear *l)
{
    rx_error ignored;
    size_t before = rows->ids.count;
    rx_pass_require(pass, rx_sparse_place(rows, slots, ids, count, &ignored));
    rx_mat x = rx_pass_matrix(pass, rows->ids.count - before, from->table.cols);
    int32_t *own = RX_TAKE(&pass->host, int32_t, x.rows);
    for (size_t i = 0; i < x.rows; i++) own[i] = rows->ids.at[before + i] - (int32_t)from->first_id;
    rx_embed(pass, x, from->table, own);
    pass->k->project_part(rx_rows(rows->room, before, x.rows), x, l, from->column);
}

static rx_mat from_projections(rx_pass *pass, const rx_embedding *input, const rx_linear *l)
{
    rx_projections *p = &pass->projections[input->number];
    size_t rows = input->rows->host.rows, ways = 0;
    size_t most = pass->projection_bytes / (l->w.rows * sizeof(float));
    prepare(pass, p, input, l->w.rows, most);
    rx_sparse_keep(&p->rows, p->kept);

    part parts[RX_MOST_TABLES];
    int32_t *slots = RX_TAKE(&pass->host, int32_t, RX_MOST_TABLES * rows);
    for (size_t t = 0, first_id = 0, column = 0; t < RX_MOST_TABLES; t++) {
        if (!input->tables[t].cols) continue;
        part *now = &parts[ways++];
        *now = (part){input->tables[t], first_id, column, RX_TAKE(&pass->host, int32_t, rows)};
        int32_t *frequent = RX_TAKE(&pass->host, int32_t, rows);
        size_t count = 0;
        for (size_t i = 0; i < rows; i++) {
            int32_t id = now->ids[i] = (int32_t)first_id + input->ids[t][i];
            if (p->seen[id] < FREQUENT)
                p->seen[id]++;
            else if (!p->rows.slot_of[id] && p->kept + count < most)
                frequent[count++] = id;
        }
        project(pass, &p->rows, slots, frequent, count, now, l);
        p->kept = p->rows.ids.count;
        first_id += now->table.rows;
        column += now->table.cols;
    }
    for (size_t w = 0; w < ways; w++)
        project(pass, &p->rows, slots + w * rows, parts[w].ids, rows, &parts[w], l);
    rx_mat y = rx_pass_matrix(pass, rows, l->w.rows);
    if (input->extra.cols) pass->k->project_part(y, input->extra, l, l->w.cols - input->extra.cols);
    pass->k->gather(y, p->rows.room, rx_pass_ids(pass, slots, ways * rows), ways,
                    input->extra.cols ? RX_ADD : RX_SET);
    return y;
}

static rx_mat extra_part(const rx_embedding *input)
{
    return rx_cols(input->x, input->x.cols - input->extra.cols, input->extra.cols);
}

rx_mat rx_embedding_forward(rx_pass *pass, rx_embedding *input, const rx_linear *l)
{
    if (!pass->training && pass->k->project_part) return from_projections(pass, input, l);
    input->x = rx_pass_matrix(pass, input->rows->host.rows, l->w.cols);
    for (size_t t = 0, column = 0; t < RX_MOST_TABLES; column += input->tables[t++].cols)
        rx_embed(pass, rx_cols(input->x, column, input->tables[t].cols), input->tables[t],
                 input->ids[t]);
    if (input->extra.cols) pass->k->copy(extra_part(input), input->extra, RX_SET);
    if (input->drop) rx_drop(pass, input->x, input->rows, input->number);
    return rx_linear_forward(pass, l, input->x);
}

rx_mat rx_embedding_backward(rx_pass *pass, const rx_embedding *input, const rx_linear *l,
                             rx_mat dy)
{
    rx_mat dx = input->x;
    rx_linear_backward(pass, l, dx, dy, input->x);
    if (input->drop) rx_drop(pass, dx, input->rows, input->number);

    rx_error ignored;
    size_t column = input->tables[0].cols;
    rx_pass_require(pass, rx_sparse_add(&pass->word_gradients, input->ids[0],
                                        rx_cols(dx, 0, column), &pass->host, &ignored));
    for (size_t t = 1; t < RX_MOST_TABLES; column += input->tables[t++].cols)
        rx_embed_back(pass, rx_cols(dx, column, input->tables[t].cols), input->tables[t],
                      input->ids[t]);
    return extra_part(input);
}
