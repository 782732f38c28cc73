#include "model/runtime/executor.h"

#include "base/order.h"
#include "base/system.h"

#include <stdlib.h>

enum { SUM_BATCH = 16384, WORD_ROWS = 4096 };
enum { DEFERRED_FLOATS = 96 << 20, BAND_ROWS = 128 }; /* in a round; for a thread at a time */

typedef struct {
    rx_pass pass;
    rx_arena sentences, results;
    uint64_t revision; /* of the weights behind the pass's projections */
    RX_ARRAY(uint32_t) share;
    size_t done, load, microbatches; /* examples of the share; what is left of it */
    double reading;
    float loss;
    rx_status status;
    rx_error error;
} worker;

struct rx_executor {
    const rx_model *model;
    rx_id_cache book;
    size_t threads, active; /* the first so many have a share of the work in hand */
    worker *workers;
    RX_ARRAY(uint32_t) order, costs;
    RX_ARRAY(rx_operands) products; /* of all threads, layer by layer */
    void (*final)(void *context, size_t first);
    void *final_context;
};

/* One microbatch of work, and where its results go. */
typedef struct {
    const rx_executor *executor;
    const rx_work *work;
    worker *worker;
    const uint32_t *indices;
    size_t count;
    rx_mat scores;
    float *const *attention;
    rx_found *found;
    rx_status (*body)(rx_pass *, void *, rx_error *);
    float scale;
    bool first_round;
} job;

rx_status rx_executor_create(rx_executor **out, const rx_model *model, const rx_dataset_info *data,
                             size_t threads, size_t cache_bytes, rx_error *err)
{
    rx_executor *e = *out = calloc(1, sizeof *e);
    if (!e) return RX_NO_MEMORY(err, "an executor");
    e->model = model;
    e->workers = calloc(threads, sizeof *e->workers);

    for (; e->workers && e->threads < threads; e->threads++)
        e->workers[e->threads].pass =
            (rx_pass){.k = model->k,
                      .dropout = (float)model->options.dropout,
                      .weights = model->params.all.data,
                      .projection_bytes = cache_bytes / threads / RX_MOST_INPUTS};
    rx_status s = e->workers ? rx_id_cache_init(&e->book, &model->vocabulary, data, err)
                             : RX_NO_MEMORY(err, "an executor");
    if (s != RX_OK) {
        rx_executor_destroy(e);
        *out = NULL;
    }
    return s;
}

static bool follows(const rx_work *work, const uint32_t *indices, size_t i)
{
    return i && work->same_text && work->same_text[indices[i]] && indices[i] == indices[i - 1] + 1;
}

static rx_status fetch(rx_microbatch *microbatch, const job *j, rx_error *err)
{
    const rx_model *model = j->executor->model;
    rx_pass *pass = &j->worker->pass;
    double start = rx_now();
    rx_arena_reset(&j->worker->sentences);
    rx_example *examples = RX_TAKE(&pass->host, rx_example, j->count);
    for (size_t i = 0; i < j->count; i++) {
        rx_example *e = &examples[i];
        *e = (rx_example){.sentence = follows(j->work, j->indices, i) ? e[-1].sentence : NULL};
        RX_TRY(j->work->fetch(j->work->context, j->indices[i], e, &j->worker->sentences, err));
        const char *lack = rx_example_lacks(e, &model->options, &model->vocabulary);
        if (lack) return RX_FAIL(err, RX_EINPUT, RX_LACKS_FORMAT, lack, "the data");
    }
    rx_microbatch_build(microbatch, pass, examples, j->count, &model->options, &j->executor->book,
                        model->shares_texts);
    j->worker->reading += rx_now() - start;
    return RX_OK;
}

static void deliver_attention(const job *j, const rx_microbatch *microbatch, rx_mat attention)
{
    const float *weights =
        attention.cols ? rx_pass_download(&j->worker->pass, attention).data : NULL;
    const int32_t *start = microbatch->tokens.host.start;
    for (size_t i = 0; i < j->count; i++) {
        float *out = j->attention[j->indices[i]], sum = 0;
        for (int32_t t = start[i]; t < start[i + 1]; t++)
            sum += out[t - start[i]] = weights ? weights[t] : 1;
        for (int32_t t = 0; t < start[i + 1] - start[i]; t++) out[t] /= sum;
    }
}

static rx_status score_microbatch(rx_pass *pass, void *context, rx_error *err)
{
    const job *j = context;
    const rx_model *model = j->executor->model;
    rx_microbatch microbatch;
    RX_TRY(fetch(&microbatch, j, err));
    rx_output output = rx_network_score(model, pass, &microbatch);
    rx_mat scores = rx_pass_download(pass, output.scores);
    for (size_t i = 0; i < j->count; i++)
        for (size_t c = 0; c < scores.cols; c++)
            rx_row(j->scores, j->indices[i])[c] = rx_row(
                scores, i)[rx_example_output(&microbatch.examples[i], &model->vocabulary, c)];
    if (j->attention) deliver_attention(j, &microbatch, output.attention);
    return RX_OK;
}

static void *keep_result(worker *w, const void *values, size_t bytes)
{
    void *copy = rx_arena_take(&w->results, bytes + 1, 1, 16);
    rx_pass_require(&w->pass, copy ? RX_OK : RX_ENOMEM);
    return memcpy(copy, values, bytes);
}

static rx_status find_in_microbatch(rx_pass *pass, void *context, rx_error *err)
{
    const job *j = context;
    const rx_model *model = j->executor->model;
    rx_microbatch microbatch;
    RX_TRY(fetch(&microbatch, j, err));
    rx_found *found = RX_TAKE(&pass->host, rx_found, j->count);
    rx_network_find(model, pass, &microbatch, found);
    size_t row = rx_vocabulary_classes(&model->vocabulary) * sizeof(float);
    for (size_t i = 0; i < j->count; i++) {
        rx_found f = found[i];
        f.mentions = keep_result(j->worker, f.mentions, f.count * sizeof *f.mentions);
        if (f.scores) f.scores = keep_result(j->worker, f.scores, f.count * (f.count - 1) * row);
        j->found[j->indices[i]] = f;
    }
    return RX_OK;
}

static rx_status differentiate_microbatch(rx_pass *pass, void *context, rx_error *err)
{
    const job *j = context;
    rx_microbatch microbatch;
    RX_TRY(fetch(&microbatch, j, err));
    j->worker->loss += rx_network_learn(j->executor->model, pass, &microbatch, j->scale);
    return RX_OK;
}

static rx_status outcome(const rx_executor *e, rx_error *err)
{
    for (const worker *w = e->workers; w < e->workers + e->active; w++)
        if (w->status != RX_OK) {
            *err = w->error;
            return w->status;
        }
    return RX_OK;
}

static size_t threads_worth_using(const rx_executor *e, const rx_work *work)
{
    size_t least = e->model->k->thread_tokens, tokens = 0;
    if (!least) return e->threads;
    for (size_t i = 0; i < work->count; i++) tokens += work->tokens[i];
    return rx_min(e->threads, rx_max(tokens / least, 1));
}

/* Gives each thread its examples, longest first. Those of one sentence stay together. */
static rx_status deal(rx_executor *e, const rx_work *work, rx_error *err)
{
    RX_TRY(RX_RESERVE(e->order, 2 * work->count, err));
    RX_TRY(RX_RESERVE(e->costs, work->count, err));
    for (worker *w = e->workers; w < e->workers + e->active; w++) {
        RX_TRY(RX_RESERVE(w->share, work->count, err));
        w->share.count = w->done = w->load = 0;
        w->status = RX_OK;
        w->pass.rivals = e->active - 1;
    }
    rx_order_largest_first(e->order.at, work->tokens, work->count);
    worker *least = e->workers;
    for (size_t i = 0; i < work->count; i++) {
        uint32_t index = e->order.at[i], tokens = work->tokens[index];
        bool shared = e->model->shares_texts && follows(work, e->order.at, i);
        for (worker *w = e->workers; !shared && w < e->workers + e->active; w++)
            if (w->load < least->load) least = w;
        least->share.at[least->share.count++] = index;
        least->load += e->costs.at[index] = rx_example_cost(tokens, shared);
    }
    for (worker *w = e->workers; w < e->workers + e->active; w++)
        w->microbatches = rx_max(1, rx_ceil_div(w->load, e->model->microbatch_tokens));
    return RX_OK;
}

/* Cuts a worker's share into microbatches of about the same cost, and runs them until it has no
 * more room for deferred products. */
static void run_share(job j)
{
    worker *w = j.worker;
    const uint32_t *costs = j.executor->costs.at;
    for (; w->done < w->share.count && w->status == RX_OK; w->done += j.count) {
        if (w->pass.deferred.floats > DEFERRED_FLOATS / j.executor->active) return;
        j.indices = w->share.at + w->done;
        size_t goal = w->load / w->microbatches, cost = costs[*j.indices];
        for (j.count = 1;
             w->done + j.count < w->share.count && cost + costs[j.indices[j.count]] / 2 < goal;)
            cost += costs[j.indices[j.count++]];
        w->load -= cost;
        w->microbatches -= w->microbatches > 1;
        w->status = rx_pass_run(&w->pass, j.body, &j, &w->error);
        if (j.work->tick) j.work->tick();
    }
}

static void score_share(void *context, size_t thread)
{
    job j = *(const job *)context;
    worker *w = j.worker = &j.executor->workers[thread];
    w->pass.training = false;
    w->pass.deferred.floats = 0;
    for (size_t i = 0; i < RX_MOST_INPUTS && w->revision != j.executor->model->revision; i++)
        w->pass.projections[i].kept = 0;
    w->revision = j.executor->model->revision;
    rx_arena_reset(&w->results);
    run_share(j);
}

static rx_status predict(rx_executor *e, job *j, rx_error *err)
{
    e->active = threads_worth_using(e, j->work);
    RX_TRY(deal(e, j->work, err));
    rx_on_threads(e->active, score_share, j);
    return outcome(e, err);
}

rx_status rx_executor_score(rx_executor *executor, rx_mat scores, float *const *attention,
                            const rx_work *work, rx_error *err)
{
    job j = {executor, work, .scores = scores, .attention = attention, .body = score_microbatch};
    return predict(executor, &j, err);
}

rx_status rx_executor_find(rx_executor *executor, rx_found *found, const rx_work *work,
                           rx_error *err)
{
    return predict(executor, &(job){executor, work, .found = found, .body = find_in_microbatch},
                   err);
}

/* The first thread's is the one that all share. */
static rx_mat dense_gradient(const rx_executor *e, const worker *w)
{
    const size_t *end = e->model->params.end;
    return rx_mat_of(w->pass.gradients, 1,
                     w == e->workers ? end[RX_DEFERRED] + RX_GRADIENT_SPARE : end[RX_BY_THREAD]);
}

static rx_status prepare(const rx_executor *e, worker *w, rx_error *err)
{
    const rx_model *model = e->model;
    rx_mat dense = dense_gradient(e, w);
    if (!w->pass.gradients) {
        rx_sparse_free(&w->pass.word_gradients);
        RX_TRY(rx_sparse_init(&w->pass.word_gradients, model->k, model->words.rows,
                              model->words.cols, WORD_ROWS, err));
        dense.data = w->pass.gradients = model->k->memory.alloc(dense.cols * sizeof(float));
        if (!dense.data) return RX_KERNELS_NO_MEMORY(model->k, err, "the gradient");
        model->k->zero(dense);
    }
    w->pass.training = true;
    rx_sparse_keep(&w->pass.word_gradients, 0);
    w->loss = 0;
    model->k->zero(rx_cols(dense, 0, model->params.end[RX_BY_THREAD]));
    if (w == e->workers)
        model->k->zero(rx_cols(dense, dense.cols - RX_GRADIENT_SPARE, RX_GRADIENT_SPARE));
    return RX_OK;
}

static void differentiate_share(void *context, size_t thread)
{
    job j = *(const job *)context;
    worker *w = j.worker = &j.executor->workers[thread];
    if (j.first_round) w->status = prepare(j.executor, w, &w->error);
    w->pass.deferred.products.count = w->pass.deferred.floats = 0;
    rx_arena_reset(&w->pass.deferred.memory);
    run_share(j);
}

static rx_status merge_words(rx_pass *pass, void *context, rx_error *err)
{
    const rx_executor *e = context;
    for (const worker *w = e->workers + 1; w < e->workers + e->active; w++)
        RX_TRY(rx_sparse_add(&pass->word_gradients, w->pass.word_gradients.ids.at,
                             rx_sparse_values(&w->pass.word_gradients), &pass->host, err));
    return RX_OK;
}

/* Sums the threads' own gradients into the first's, in the order of the threads. */
static void merge(rx_executor *e)
{
    worker *first = e->workers;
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
        for (const worker *w = e->workers; w < e->workers + e->active; w++)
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
    e->active = threads_worth_using(e, work);
    RX_TRY(deal(e, work, err));
    for (bool first = true, last = false; !last; first = false) {
        rx_on_threads(e->active, differentiate_share,
                      &(job){e, work, .body = differentiate_microbatch, .scale = scale,
                             .first_round = first});
        RX_TRY(outcome(e, err));
        RX_TRY(list_products(e, err));
        last = true;
        *gradient =
            (rx_gradient){dense_gradient(e, e->workers), &e->workers->pass.word_gradients, 0};
        for (const worker *w = e->workers; w < e->workers + e->active; w++) {
            last &= w->done == w->share.count;
            gradient->loss += w->loss;
        }
        if (last) merge(e);
        RX_TRY(outcome(e, err));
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

double rx_executor_reading(rx_executor *executor)
{
    double seconds = executor->workers->reading;
    executor->workers->reading = 0;
    return seconds;
}

void rx_executor_destroy(rx_executor *executor)
{
    if (!executor) return;
    for (size_t t = 0; t < executor->threads; t++) {
        worker *w = &executor->workers[t];
        rx_pass_free(&w->pass);
        rx_arena_free(&w->sentences);
        rx_arena_free(&w->results);
        free(w->share.at);
    }
    rx_id_cache_free(&executor->book);
    free(executor->workers);
    free(executor->order.at);
    free(executor->costs.at);
    free(executor->products.at);
    free(executor);
}
