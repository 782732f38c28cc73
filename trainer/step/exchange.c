#include "trainer/step/exchange.h"

#include "comm/tensors.h"
#include "trainer/step/step.h"

#include <stdlib.h>

#define FAILED SIZE_MAX /* as a rank's count of rows */

rx_status rx_exchange_init(rx_exchange *x, rx_group *group, const rx_kernels *k, rx_mat words,
                           rx_error *err)
{
    *x = (rx_exchange){.group = group, .pass.k = k, .rows = rx_mat_of(NULL, 0, words.cols)};
    if (rx_group_size(group) == 1) return RX_OK;
    RX_TRY(rx_sparse_init(&x->sent, k, words.rows, words.cols, 1, err));
    RX_TRY(rx_sparse_init(&x->total, k, words.rows, words.cols, 1, err));
    return RX_RESERVE(x->counts, rx_group_size(group), err);
}

void rx_exchange_begin(rx_exchange *x)
{
    rx_sparse_keep(&x->total, 0);
    x->status = RX_OK;
    x->failed = false;
}

static rx_status grow(rx_exchange *x, size_t rows, rx_error *err)
{
    const rx_allocator *memory = &x->pass.k->memory;
    memory->release(x->rows.data);
    x->rows.rows = rows;
    x->rows.data = memory->alloc(rows * x->rows.cols * sizeof(float));
    return x->rows.data ? RX_RESERVE(x->ids, rows, err)
                        : RX_KERNELS_NO_MEMORY(x->pass.k, err, "the exchange");
}

static void agree(rx_exchange *x, rx_status mine)
{
    x->status = rx_group_agree(x->group, mine, &x->error);
    x->failed = x->status != RX_OK;
}

/* Makes room for the rows of all ranks, or finds that one has failed. */
static void count_rows(rx_exchange *x)
{
    rx_group_counts(x->group, x->counts.at, x->status == RX_OK ? x->sent.ids.count : FAILED);
    x->ids.count = 0;
    for (size_t r = 0; r < rx_group_size(x->group); r++) {
        if (x->counts.at[r] == FAILED) {
            agree(x, x->status);
            return;
        }
        x->ids.count += x->counts.at[r];
    }
    /* All ranks have the same room, so all grow it together. */
    if (x->ids.count > x->rows.rows) agree(x, grow(x, 2 * x->ids.count, &x->error));
}

static rx_status sum_rows(rx_pass *pass, void *context, rx_error *err)
{
    rx_exchange *x = context;
    size_t first = 0, count = x->sent.ids.count;
    if (!x->ids.count) return RX_OK;
    for (size_t r = 0; r < rx_group_rank(x->group); r++) first += x->counts.at[r];
    memcpy(x->ids.at + first, x->sent.ids.at, count * sizeof *x->ids.at);
    pass->k->copy(rx_rows(x->rows, first, count), rx_sparse_values(&x->sent), RX_SET);
    rx_group_share(x->group, x->ids.at, x->counts.at, sizeof *x->ids.at);
    rx_tensors_share(x->group, x->rows.data, x->counts.at, x->rows.cols);
    return rx_sparse_add(&x->total, x->ids.at, rx_rows(x->rows, 0, x->ids.count), &pass->host, err);
}

static void carry_stage(void *context)
{
    rx_exchange *x = context;
    count_rows(x);
    if (!x->failed) x->status = rx_pass_run(&x->pass, sum_rows, x, &x->error);
}

static rx_status outcome(const rx_exchange *x, rx_error *err)
{
    if (x->failed) *err = x->error;
    return x->failed ? x->status : RX_OK;
}

/* Once the stage before has arrived, swaps its buffer for the gradient's rows. */
static rx_status take_rows(rx_exchange *x, rx_gradient *g, rx_status status, rx_error *err)
{
    rx_group_join_job(x->group);
    RX_TRY(outcome(x, err));
    if (status == RX_OK) {
        rx_sparse rows = *g->words;
        *g->words = x->sent;
        x->sent = rows;
    } else {
        x->status = status;
        x->error = *err;
    }
    return RX_OK;
}

rx_status rx_exchange_send_early(rx_exchange *x, rx_gradient *g, rx_error *err)
{
    RX_TRY(take_rows(x, g, RX_OK, err));
    rx_group_start_job(x->group, carry_stage, x);
    return RX_OK;
}

rx_status rx_exchange_meet(rx_exchange *x, rx_gradient *g, rx_status status, rx_error *err)
{
    if (rx_group_size(x->group) == 1) return status;
    RX_TRY(take_rows(x, g, status, err));
    count_rows(x);
    return outcome(x, err);
}

static void carry_rest(void *context)
{
    rx_exchange *x = context;
    x->status = rx_pass_run(&x->pass, sum_rows, x, &x->error);
    if (x->status != RX_OK) x->votes |= RX_VOTE_FAILED;

    enum { LOSS = RX_GRADIENT_SPARE - 1 }; /* the places before it hold one vote each */
    const rx_kernels *k = x->pass.k;
    rx_gradient *g = x->gradient;
    float spare[RX_GRADIENT_SPARE], *tail = g->dense.data + g->dense.cols - RX_GRADIENT_SPARE;
    for (unsigned i = 0; i < LOSS; i++) spare[i] = (float)(x->votes >> i & 1);
    spare[LOSS] = g->loss;
    k->upload(tail, spare, sizeof spare);
    rx_tensors_sum(x->group, g->dense.data, g->dense.cols);
    k->download(spare, tail, sizeof spare);
    g->loss = spare[LOSS];
    for (unsigned i = 0; i < LOSS; i++) x->votes |= (unsigned)(spare[i] > 0) << i;
}

void rx_exchange_start_sum(rx_exchange *x, rx_gradient *g, unsigned votes)
{
    x->gradient = g;
    x->votes = votes;
    if (rx_group_size(x->group) > 1) carry_rest(x);
}

rx_status rx_exchange_end_sum(rx_exchange *x, unsigned *votes, rx_status status, rx_error *err)
{
    if (rx_group_size(x->group) == 1) return status;
    rx_gradient *g = x->gradient;
    rx_group_join_job(x->group);
    g->words = &x->total;
    *votes = x->votes;
    /* A device that has just failed gave the sum zeros, and took zeros for the votes. */
    if (status == RX_OK) status = x->pass.k->sync(err);
    if (rx_tensors_on_devices(x->group)) RX_TRY(rx_group_agree(x->group, status, err));
    if (*votes & RX_VOTE_FAILED) agree(x, x->status);
    return outcome(x, err);
}

void rx_exchange_free(rx_exchange *x)
{
    if (!x->pass.k) return;
    x->pass.k->memory.release(x->rows.data);
    rx_sparse_free(&x->sent);
    rx_sparse_free(&x->total);
    rx_pass_free(&x->pass);
    free(x->counts.at);
    free(x->ids.at);
}
