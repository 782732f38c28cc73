/* The executor's backward half: one gradient from all its threads. */
#include "base/system.h"
#include "model/runtime/executor_parts.h"

enum {
    SUM_BATCH = 16384, /* floats that a thread sums at a time */
    BAND_ROWS = 128,   /* rows of a deferred gradient that it multiplies out at a time */
    WORD_ROWS = 4096,  /* of the sparse gradient, at first */
};

static rx_status differentiate_microbatch(rx_pass *pass, void *context, rx_error *err)
{
    const rx_executor_job *j = context;
    rx_microbatch microbatch;
    RX_TRY(rx_executor_fetch(&microbatch, j, err));
    j->worker->loss += rx_network_learn(j->executor->model, pass, &microbatch, j->scale);
    return RX_OK;
}

/* The first thread's is the one that all share. */
static rx_mat dense_gradient(const rx_executor *e, const rx_executor_thread *w)
{
    const size_t *end = e->model->params.end;
    return rx_mat_of(w->pass.gradients, 1, w == e->workers ? end[RX_DEFERRED] : end[RX_BY_THREAD]);
}

static rx_status prepare(const rx_executor *e, rx_executor_thread *w, rx_error *err)
{
    const rx_model *model = e->model;
    rx_mat dense = dense_gradient(e, w);
    if (!w->pass.gradients) {
        rx_sparse_free(&w->pass.word_gradients);
        RX_TRY(rx_sparse_init(&w->pass.word_gradients, model->k, model->words.rows,
                              model->words.cols, WORD_ROWS, err));
        dense.data = w->pass.gradients = model->k->memory.alloc(dense.cols * sizeof(float));
        if (!dense.data) return RX_KERNELS_NO_MEMORY(model->k, err, "the gradient");
        model->k->zero(dense); /* the gaps between deferred tensors are never written again */
    }
    w->pass.training = true;
    rx_sparse_keep(&w->pass.word_gradients, 0);
    w->loss = 0;
    model->k->zero(rx_cols(dense, 0, model->params.end[RX_BY_THREAD]));
    return RX_OK;
}

static void differentiate_share(void *context, size_t thread)
{
    rx_executor_job j = *(const rx_executor_job *)context;
    rx_executor_thread *w = j.worker = &j.executor->workers[thread];
    if (j.first_round) w->status = prepare(j.executor, w, &w->error);
    w->pass.deferred.products.count = w->pass.deferred.floats = 0;
    rx_arena_reset(&w->pass.deferred.memory);
    rx_executor_run_share(j);
}

static rx_status merge_words(rx_pass *pass, void *context, rx_error *err)
{
    const rx_executor *e = context;
    for (const rx_executor_thread *w = e->workers + 1; w < e->workers + e->active; w++)
        RX_TRY(rx_sparse_add(&pass->word_gradients, w->pass.word_gradients.ids.at,
                             rx_sparse_values(&w->pass.word_gradients), &pass->host, err));
    return RX_OK;
}

/* Sums the threads' own gradients into the first's, in the order of the threads. */
static void merge(rx_executor *e)
{
    rx_executor_thread *first = e->workers;
    if (e->active == 1) return;
    const rx_kernels *k = e->model->k;
    size_t end = e->model->params.end[RX_BY_THREAD], batch = k->device ? rx_max(end, 1) : SUM_BATCH;
#pragma omp parallel num_threads(rx_kernel_threads(k, e->active))
    {
#pragma omp single nowait
        first->status = rx_pass_run(&first->pass, merge_words, e, &first->error);
        uint64_t entered = k->enter();
#pragma omp for schedule(dynamic) nowait
        for (size_t at = 0; at < end; at += batch)
            for (size_t t = 1, count = rx_min(batch, end - at); t < e->active; t++)
                k->copy(rx_cols(dense_gradient(e, first), at, count),
                        rx_cols(dense_gradient(e, &e->workers[t]), at, count), RX_ADD);
        k->leave(entered);
    }
}

/* Lists the threads' deferred products, those of the last layer first. */
static rx_status list_products(rx_executor *e, rx_error *err)
{
    const rx_params *params = &e->model->params;
    RX_TRY(RX_RESERVE(e->products, 1, err));
    e->products.count = 0;
    for (size_t l = params->layers.count; l-- > 0;)
        for (const rx_executor_thread *w = e->workers; w < e->workers + e->active; w++)
            for (size_t i = 0; i < w->pass.deferred.products.count; i++)
                if (w->pass.deferred.products.at[i].layer == params->layers.at[l])
                    RX_TRY(RX_PUSH(e->products, err, w->pass.deferred.products.at[i]));
    return RX_OK;
}

static void report_final(const rx_executor *e, size_t first)
{
    if (e->final) e->final(e->final_context, first);
}

/* Called by every thread of a parallel region. */
static void multiply_products(const rx_executor *e, rx_write write, bool last_round)
{
    const rx_kernels *k = e->model->k;
    const rx_params *params = &e->model->params;
    const rx_operands *next = e->products.at, *end = next + e->products.count;
    for (size_t l = params->layers.count; l-- > 0;) {
        const rx_packed *layer = params->layers.at[l];
        if (!layer->deferred) continue;
        size_t count = 0, bands = rx_ceil_div(layer->w.rows, BAND_ROWS);
        while (next + count < end && next[count].layer == layer) count++;
        rx_mat dw = rx_pass_gradient(&e->workers->pass, layer->w);
        uint64_t entered = k->enter();
#pragma omp for schedule(dynamic)
        for (size_t band = 0; band < bands; band++)
            if (count)
                k->multiply_operands(dw, next, count, band, bands, write);
            else if (!band && write == RX_SET)
                k->zero(dw);
        k->leave(entered);
        next += count;
#pragma omp master
        if (last_round) report_final(e, (size_t)(layer->w.data - params->all.data));
    }
}

rx_status rx_executor_differentiate(rx_executor *executor, rx_gradient *gradient,
                                    const rx_work *work, float scale, rx_error *err)
{
    rx_executor *e = executor;
    RX_TRY(rx_executor_deal(e, work, err));
    for (bool first = true, last = false; !last; first = false) {
        rx_on_threads(e->active, differentiate_share,
                      &(rx_executor_job){e, work, .body = differentiate_microbatch, .scale = scale,
                                         .first_round = first});
        RX_TRY(rx_executor_outcome(e, err));
        RX_TRY(list_products(e, err));
        last = true;
        *gradient =
            (rx_gradient){dense_gradient(e, e->workers), &e->workers->pass.word_gradients, 0};
        for (const rx_executor_thread *w = e->workers; w < e->workers + e->active; w++) {
            last &= w->done == w->share.count;
            gradient->loss += w->loss;
        }
        if (last) merge(e);
        RX_TRY(rx_executor_outcome(e, err));
        if (last) report_final(e, e->model->params.end[RX_DEFERRED]);
#pragma omp parallel num_threads(rx_kernel_threads(e->model->k, e->threads))
        multiply_products(e, first ? RX_SET : RX_ADD, last);
    }
    report_final(e, 0);
    return RX_OK;
}

void rx_executor_on_final(rx_executor *executor, void (*final)(void *context, size_t first),
                          void *context)
{
    executor->final = final;
    executor->final_context = context;
}
