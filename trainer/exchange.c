#include "trainer/exchange.h"

#include "trainer/step.h"

#include <stdlib.h>

#define FAILED SIZE_MAX /* as a rank's count of rows */

rx_status rx_exchange_init(rx_exchange *x, rx_group *group, const rx_kernels *k, size_t width,
                           rx_error *err)
{
    *x = (rx_exchange){.group = group, .pass.k = k, .rows = rx_mat_of(NULL, 0, width)};
    return RX_RESERVE(x->counts, rx_group_size(group), err);
}

static rx_status grow(rx_exchange *x, size_t rows, rx_error *err)
{
    const rx_allocator *memory = &x->pass.k->memory;
    memory->release(x->rows.data);
    x->rows.rows = rows;
    x->rows.data = memory->alloc(rows * x->rows.cols * sizeof(float));
    return x->rows.data ? RX_RESERVE(x->ids, rows, err) : RX_NO_MEMORY(err, "the exchange");
}

rx_status rx_exchange_meet(rx_exchange *x, const rx_gradient *g, rx_status status, rx_error *err)
{
    size_t ranks = rx_group_size(x->group), rows = 0;
    if (ranks == 1) return status;
    rx_group_counts(x->group, x->counts.at, status == RX_OK ? g->words->ids.count : FAILED);
    for (size_t r = 0; r < ranks; r++) {
        if (x->counts.at[r] == FAILED) return rx_group_agree(x->group, status, err);
        rows += x->counts.at[r];
    }
    /* All ranks have the same room, so all grow it together. */
    if (rows > x->rows.rows) RX_TRY(rx_group_agree(x->group, grow(x, 2 * rows, err), err));
    x->ids.count = rows;
    return RX_OK;
}

static rx_status sum_words(rx_pass *pass, void *context, rx_error *err)
{
    void **both = context;
    rx_exchange *x = both[0];
    rx_sparse *words = both[1];
    size_t first = 0;
    for (size_t r = 0; r < rx_group_rank(x->group); r++) first += x->counts.at[r];
    memcpy(x->ids.at + first, words->ids.at, words->ids.count * sizeof *x->ids.at);
    pass->k->copy(rx_rows(x->rows, first, words->ids.count), rx_sparse_values(words), RX_SET);
    rx_group_share(x->group, x->ids.at, x->counts.at, sizeof *x->ids.at);
    rx_group_share(x->group, x->rows.data, x->counts.at, x->rows.cols * sizeof(float));
    rx_sparse_keep(words, 0);
    return rx_sparse_add(words, x->ids.at, rx_rows(x->rows, 0, x->ids.count), &pass->host,
                         &pass->device, err);
}

rx_status rx_exchange_sum(rx_exchange *x, rx_gradient *g, unsigned *votes, rx_error *err)
{
    if (rx_group_size(x->group) == 1) return RX_OK;
    const rx_kernels *k = x->pass.k;
    rx_status s = rx_pass_run(&x->pass, sum_words, (void *[]){x, g->words}, err);
    if (s != RX_OK) *votes |= RX_VOTE_FAILED;

    enum { LOSS = RX_GRADIENT_SPARE - 1 }; /* the places before it hold one vote each */
    float spare[RX_GRADIENT_SPARE], *tail = g->dense.data + g->dense.cols - RX_GRADIENT_SPARE;
    for (unsigned i = 0; i < LOSS; i++) spare[i] = (float)(*votes >> i & 1);
    spare[LOSS] = g->loss;
    k->upload(tail, spare, sizeof spare);
    rx_group_sum(x->group, g->dense.data, g->dense.cols);
    k->download(spare, tail, sizeof spare);
    g->loss = spare[LOSS];
    for (unsigned i = 0; i < LOSS; i++) *votes |= (unsigned)(spare[i] > 0) << i;
    return *votes & RX_VOTE_FAILED ? rx_group_agree(x->group, s, err) : RX_OK;
}

void rx_exchange_free(rx_exchange *x)
{
    if (!x->pass.k) return;
    x->pass.k->memory.release(x->rows.data);
    rx_pass_free(&x->pass);
    free(x->counts.at);
    free(x->ids.at);
}
