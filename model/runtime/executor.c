#include "model/runtime/executor_parts.h"

#include "base/order.h"
#include "base/system.h"

#include <stdlib.h>

enum { DEFERRED_FLOATS = 96 << 20 }; /* of all threads in one round */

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

rx_status rx_executor_fetch(rx_microbatch *microbatch, const rx_executor_job *j, rx_error *err)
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

static void deliver_attention(const rx_executor_job *j, const rx_microbatch *microbatch,
                              rx_mat attention)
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
    const rx_executor_job *j = context;
    const rx_model *model = j->executor->model;
    rx_microbatch microbatch;
    RX_TRY(rx_executor_fetch(&microbatch, j, err));
    rx_output output = rx_network_score(model, pass, &microbatch);
    rx_mat scores = rx_pass_download(pass, output.scores);
    for (size_t i = 0; i < j->count; i++)
        for (size_t c = 0; c < scores.cols; c++)
            rx_row(j->scores, j->indices[i])[c] = rx_row(
                scores, i)[rx_example_output(&microbatch.examples[i], &model->vocabulary, c)];
    if (j->attention) deliver_attention(j, &microbatch, output.attention);
    return RX_OK;
}

static void *keep_result(rx_executor_thread *w, const void *values, size_t bytes)
{
    void *copy = rx_arena_take(&w->results, bytes + 1, 1, 16);
    rx_pass_require(&w->pass, copy ? RX_OK : RX_ENOMEM);
    return copy ? memcpy(copy, values, bytes) : NULL;
}

static rx_status find_in_microbatch(rx_pass *pass, void *context, rx_error *err)
{
    const rx_executor_job *j = context;
    const rx_model *model = j->executor->model;
    rx_microbatch microbatch;
    RX_TRY(rx_executor_fetch(&microbatch, j, err));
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

rx_status rx_executor_outcome(const rx_executor *e, rx_error *err)
{
    for (const rx_executor_thread *w = e->workers; w < e->workers + e->active; w++)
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

rx_status rx_executor_deal(rx_executor *e, const rx_work *work, rx_error *err)
{
    e->active = threads_worth_using(e, work);
    RX_TRY(RX_RESERVE(e->order, 2 * work->count, err));
    RX_TRY(RX_RESERVE(e->costs, work->count, err));
    for (rx_executor_thread *w = e->workers; w < e->workers + e->active; w++) {
        RX_TRY(RX_RESERVE(w->share, work->count, err));
        w->share.count = w->done = w->load = 0;
        w->status = RX_OK;
        w->pass.rivals = e->active - 1;
    }
    rx_order_largest_first(e->order.at, work->tokens, work->count);
    rx_executor_thread *least = e->workers;
    for (size_t i = 0; i < work->count; i++) {
        uint32_t index = e->order.at[i], tokens = work->tokens[index];
        bool shared = e->model->shares_texts && follows(work, e->order.at, i);
        for (rx_executor_thread *w = e->workers; !shared && w < e->workers + e->active; w++)
            if (w->load < least->load) least = w;
        least->share.at[least->share.count++] = index;
        least->load += e->costs.at[index] = rx_example_cost(tokens, shared);
    }
    for (rx_executor_thread *w = e->workers; w < e->workers + e->active; w++)
        w->microbatches = rx_max(1, rx_ceil_div(w->load, e->model->microbatch_tokens));
    return RX_OK;
}

void rx_executor_run_share(rx_executor_job j)
{
    rx_executor_thread *w = j.worker;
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
    rx_executor_job j = *(const rx_executor_job *)context;
    rx_executor_thread *w = j.worker = &j.executor->workers[thread];
    w->pass.training = false;
    w->pass.deferred.floats = 0;
    for (size_t i = 0; i < RX_MOST_INPUTS && w->revision != j.executor->model->revision; i++)
        w->pass.projections[i].kept = 0;
    w->revision = j.executor->model->revision;
    rx_arena_reset(&w->results);
    rx_executor_run_share(j);
}

static rx_status predict(rx_executor *e, rx_executor_job *j, rx_error *err)
{
    RX_TRY(rx_executor_deal(e, j->work, err));
    rx_on_threads(e->active, score_share, j);
    return rx_executor_outcome(e, err);
}

rx_status rx_executor_score(rx_executor *executor, rx_mat scores, float *const *attention,
                            const rx_work *work, rx_error *err)
{
    rx_executor_job j = {executor, work, .scores = scores, .attention = attention,
                         .body = score_microbatch};
    return predict(executor, &j, err);
}

rx_status rx_executor_find(rx_executor *executor, rx_found *found, const rx_work *work,
                           rx_error *err)
{
    return predict(executor,
                   &(rx_executor_job){executor, work, .found = found, .body = find_in_microbatch},
                   err);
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
        rx_executor_thread *w = &executor->workers[t];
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
