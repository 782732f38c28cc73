#include "trainer/step/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Small buckets leave early and stay in the cache, but each costs a message to every rank. */
enum {
    MOST_BUCKETS = 32,
    LEAST_BUCKET = 128 << 10,
    LEAST_SLICE = 16 << 10,
    LINE = 16
}; /* floats */

static bool is_alone(const rx_exchange *x)
{
    return x->shard.dense.ranks == 1;
}

size_t rx_exchange_buckets(size_t floats, size_t ranks)
{
    size_t buckets = floats / rx_max(LEAST_BUCKET, ranks * LEAST_SLICE);
    return ranks == 1 ? 1 : rx_min(rx_max(buckets, 1), MOST_BUCKETS);
}

static rx_partition partition_dense(const rx_reducer *reducer, size_t count)
{
    size_t ranks = rx_group_size(rx_reducer_owners(reducer));
    size_t slice = rx_ceil_div(count, rx_exchange_buckets(count, ranks) * ranks);
    return rx_reducer_partition(reducer, count, rx_round_up(slice, LINE));
}

static rx_mat allocate_row(const rx_kernels *k, size_t count)
{
    return rx_mat_of(k->memory.alloc(count * sizeof(float)), 1, count);
}

rx_status rx_exchange_init(rx_exchange *x, rx_reducer *reducer, const rx_params *params,
                           rx_error *err)
{
    const rx_kernels *k = params->k;
    *x = (rx_exchange){.reducer = reducer, .params = params, .pass.k = k};
    sem_init(&x->ready, 0, 0);
    rx_mat table = {0};
    for (size_t i = 0; i < params->tensors.count; i++)
        if (params->tensors.at[i].learning == RX_SPARSE) table = *params->tensors.at[i].view;
    rx_partition dense = partition_dense(reducer, params->end[RX_DEFERRED]);
    x->shard = (rx_shard){dense, rx_reducer_partition(reducer, table.rows * table.cols, table.cols),
                          .table_weights = table};
    if (is_alone(x)) return RX_OK;

    /* Within a host the processors do the sending, so it can only take time from the computing. */
    x->overlaps = rx_group_spans_hosts(rx_reducer_owners(reducer)) && !k->device;
    x->ranks = calloc(dense.ranks, sizeof *x->ranks);
    x->counts = calloc(dense.ranks, sizeof *x->counts);
    x->summed = allocate_row(k, rx_shard_room(dense));
    x->bucket = allocate_row(k, dense.slice * dense.ranks);
    if (!x->ranks || !x->counts || !x->summed.data || !x->bucket.data)
        return RX_KERNELS_NO_MEMORY(k, err, "the exchange");
    size_t owned = 0;
    for (size_t b = 0; b < rx_partition_buckets(dense); b++) owned += rx_slice_count(dense, b);
    x->shard.gradient = rx_cols(x->summed, 0, owned);
    x->shard.rows = &x->rows;
    return rx_sparse_init(&x->rows, k, rx_max(table.rows, 1), table.cols, 1, err);
}

void rx_exchange_begin(rx_exchange *x, const rx_gradient *gradient)
{
    x->gradient = gradient;
    x->unready = rx_partition_buckets(x->shard.dense);
    x->status = RX_OK;
}

static rx_table_rows rows_of(const rx_sparse *rows)
{
    return (rx_table_rows){rows->ids.at, rows->room.data, rows->ids.count, rows->room.cols};
}

static rx_status add_rows(rx_pass *pass, void *exchange, rx_error *err)
{
    rx_exchange *x = exchange;
    for (rx_table_rows rows; (rows = rx_reducer_next_rows(x->reducer)).count;) {
        rx_mat values = rx_pass_values(pass, rows.values, rows.count, rows.width);
        RX_TRY(rx_sparse_add(&x->rows, rows.ids, values, &pass->host, err));
    }
    return RX_OK;
}

/* The sum of the rows, and then of each bucket from the last to the first once it is final. A rank
 * that has failed sends its weights, which have the right size, and the step is then given up. */
static void reduce_all(void *exchange)
{
    rx_exchange *x = exchange;
    const rx_shard *shard = &x->shard;
    if (shard->table.count) {
        rx_table_rows mine = {.width = shard->table_weights.cols};
        if (x->gradient) mine = rows_of(x->gradient->words);
        rx_sparse_keep(&x->rows, 0);
        rx_reducer_send_rows(x->reducer, mine);
        x->status = rx_pass_run(&x->pass, add_rows, x, &x->error);
    }
    const float *dense = x->gradient ? x->gradient->dense.data : x->params->all.data;
    for (size_t b = rx_partition_buckets(shard->dense); b-- > 0;) {
        while (sem_wait(&x->ready) != 0) continue; /* a signal interrupts it */
        rx_reducer_reduce(x->reducer, x->summed.data, dense, shard->dense, b);
    }
}

static void release_buckets(rx_exchange *x, size_t first)
{
    for (; x->unready && rx_bucket_start(x->shard.dense, x->unready - 1) >= first; x->unready--)
        sem_post(&x->ready);
}

void rx_exchange_final(void *exchange, size_t first)
{
    rx_exchange *x = exchange;
    if (!x->overlaps) return;
    release_buckets(x, first);
    /* The job is worth its thread only if there are large matrices still to be multiplied out. */
    if (x->underway || first <= x->params->end[RX_BY_THREAD]) return;
    x->underway = true;
    rx_start_background_job(reduce_all, x);
}

rx_status rx_exchange_reduce(rx_exchange *x, rx_status status, rx_error *err)
{
    if (is_alone(x)) {
        if (status != RX_OK) return status;
        x->shard.gradient = rx_cols(x->gradient->dense, 0, x->shard.dense.count);
        x->shard.rows = x->gradient->words;
        return RX_OK;
    }
    release_buckets(x, 0);
    if (x->underway) {
        rx_join_background_job();
    } else {
        if (status != RX_OK) x->gradient = NULL;
        reduce_all(x);
    }
    x->underway = false;
    if (status != RX_OK) return status;
    if (x->status != RX_OK) *err = x->error;
    return x->status;
}

rx_status rx_exchange_summarise(rx_exchange *x, rx_step_summary *summary, rx_status status,
                                rx_error *err)
{
    if (status == RX_OK) summary->rows = x->shard.table.count ? x->shard.rows->ids.count : 0;
    if (is_alone(x)) return status;
    rx_group *owners = rx_reducer_owners(x->reducer);
    size_t ranks = rx_group_size(owners);
    summary->failed = status != RX_OK;
    x->ranks[rx_group_rank(owners)] = *summary;
    for (size_t r = 0; r < ranks; r++) x->counts[r] = 1;
    rx_group_share(owners, x->ranks, x->counts, sizeof *summary);
    *summary = (rx_step_summary){0};
    for (size_t r = 0; r < ranks; r++) {
        const rx_step_summary *theirs = &x->ranks[r];
        summary->squares += theirs->squares;
        summary->loss += theirs->loss;
        summary->compute = fmax(summary->compute, theirs->compute);
        summary->rows += x->counts[r] = theirs->rows;
        summary->votes |= theirs->votes;
        summary->failed |= theirs->failed;
    }
    return summary->failed ? rx_group_agree(owners, status, err) : RX_OK;
}

void rx_exchange_apply(rx_exchange *x)
{
    if (is_alone(x)) return;
    const rx_kernels *k = x->params->k;
    const rx_shard *shard = &x->shard;
    for (size_t b = 0; b < rx_partition_buckets(shard->dense); b++) {
        rx_reducer_gather(x->reducer, x->bucket.data, x->summed.data, shard->dense, b);
        size_t count = rx_bucket_count(shard->dense, b);
        uint64_t entered = k->enter();
        k->copy(rx_cols(x->params->all, rx_bucket_start(shard->dense, b), count),
                rx_cols(x->bucket, 0, count), RX_ADD);
        k->leave(entered);
    }
    if (!shard->table.count) return;
    rx_reducer_gather_rows(x->reducer, rows_of(&x->rows), x->counts);
    uint64_t entered = k->enter();
    for (rx_table_rows rows; (rows = rx_reducer_next_rows(x->reducer)).count;)
        k->scatter_add(shard->table_weights,
                       rx_pass_values(&x->pass, rows.values, rows.count, rows.width), rows.ids);
    k->leave(entered);
}

void rx_exchange_free(rx_exchange *x)
{
    if (!x->params) return;
    x->pass.k->memory.release(x->summed.data);
    x->pass.k->memory.release(x->bucket.data);
    rx_sparse_free(&x->rows);
    rx_pass_free(&x->pass);
    sem_destroy(&x->ready);
    free(x->ranks);
    free(x->counts);
}
