#include "model/predict/stream.h"

#include <pthread.h>
#include <stdlib.h>

/* Threads stop for the products to be delivered once either limit is reached. */
enum {
    BATCHES_A_THREAD = 64, /* so that little time is lost at each stop */
    PRODUCT_BYTES_A_THREAD = 8 << 20,
};

typedef struct {
    rx_worker worker;
    rx_batch batch;
} lane;

struct rx_stream {
    const rx_ensemble *ensemble;
    rx_stream_options options;
    lane *lanes; /* by thread */

    /* While threads run, these are under the lock. */
    pthread_mutex_t lock;
    rx_source *source;
    size_t process, processes;
    RX_ARRAY(rx_product) waiting;
    size_t released, waiting_bytes;
    bool stopped, ended;
    size_t sound; /* after a failure, how many of those waiting came before it */
    rx_status status;
    rx_error error;
};

rx_status rx_stream_create(rx_stream **out, const rx_ensemble *ensemble,
                           const rx_stream_options *options, const rx_dataset_info *data,
                           rx_error *err)
{
    rx_stream *stream = *out = malloc(sizeof *stream);
    if (!stream) return RX_NO_MEMORY(err, "prediction");
    size_t threads = options->threads, cache_bytes = options->cache_bytes;
    if (!cache_bytes) cache_bytes = rx_worker_cache_bytes(threads);
    *stream = (rx_stream){ensemble, *options, calloc(threads, sizeof(lane)),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    rx_status s = stream->lanes ? RX_OK : RX_NO_MEMORY(err, "prediction");
    for (size_t t = 0; s == RX_OK && t < threads; t++) {
        stream->lanes[t].worker = (rx_worker){.tick = options->tick, options->attention};
        s = rx_worker_init(&stream->lanes[t].worker, ensemble, data, 1, cache_bytes, err);
    }
    if (s != RX_OK) {
        rx_stream_destroy(stream);
        *out = NULL;
    }
    return s;
}

/* Keeps the failure of the earliest batch. Call with the lock. */
static void fail(rx_stream *stream, size_t sound, rx_status status, const rx_error *err)
{
    stream->ended = true;
    if (stream->status != RX_OK && sound >= stream->sound) return;
    stream->sound = sound;
    stream->status = status;
    stream->error = *err;
}

static bool has_room(const rx_stream *stream)
{
    size_t threads = stream->options.threads;
    return stream->waiting.count < threads * stream->processes * BATCHES_A_THREAD &&
           stream->waiting_bytes < threads * PRODUCT_BYTES_A_THREAD;
}

/* Cuts portions until one is this process's, and gives its place among those waiting. NULL if the
 * threads should stop. Call with the lock. */
static const void *cut_own(rx_stream *stream, size_t *place, rx_batch *batch)
{
    while (!stream->stopped && !stream->ended && has_room(stream)) {
        const void *portion = NULL;
        rx_error err;
        rx_batch_reset(batch);
        rx_status s = RX_RESERVE(stream->waiting, stream->waiting.count + 1, &err);
        if (s == RX_OK) s = stream->source->cut(stream->source, &portion, &batch->arena, &err);
        *place = stream->waiting.count;
        if (portion) stream->waiting.at[stream->waiting.count++] = (rx_product){0};
        if (s != RX_OK) fail(stream, stream->waiting.count, s, &err);
        stream->ended |= !portion;
        stream->stopped = stream->source->may_wait;
        if (portion && (stream->released + *place) % stream->processes == stream->process)
            return portion;
    }
    return NULL;
}

static rx_status compute(const rx_stream *stream, rx_product *product, lane *l, const void *portion,
                         rx_error *err)
{
    const rx_stream_options *o = &stream->options;
    RX_TRY(stream->source->parse(stream->source, &l->batch, portion, err));
    RX_TRY(rx_batch_compute(&l->batch, &l->worker, err));
    product->rejected = l->batch.rejected;
    FILE *out = open_memstream(&product->bytes, &product->size);
    if (!out) return RX_NO_MEMORY(err, "answers");
    rx_status s = o->produce ? o->produce(out, o->context, &l->batch, err) : RX_OK;
    if (!o->produce) rx_batch_pack(out, &l->batch, stream->ensemble->width, o->with_words);
    bool whole = !ferror(out);
    return fclose(out) == 0 && whole ? s : RX_NO_MEMORY(err, "answers");
}

static void work(rx_stream *stream, lane *l)
{
    pthread_mutex_lock(&stream->lock);
    size_t place;
    for (const void *portion; (portion = cut_own(stream, &place, &l->batch));) {
        pthread_mutex_unlock(&stream->lock);
        rx_product product = {0};
        rx_error err;
        rx_status s = compute(stream, &product, l, portion, &err);
        pthread_mutex_lock(&stream->lock);
        stream->waiting.at[place] = product;
        stream->waiting_bytes += product.size;
        if (s != RX_OK) fail(stream, place, s, &err);
    }
    pthread_mutex_unlock(&stream->lock);
}

rx_status rx_stream_fill(rx_stream *stream, const rx_product **products, size_t *count,
                         rx_source *source, size_t process, size_t processes, rx_error *err)
{
    stream->source = source;
    stream->process = process;
    stream->processes = processes;
    stream->stopped = false;
#pragma omp parallel for num_threads(stream->options.threads) schedule(static, 1)
    for (size_t t = 0; t < stream->options.threads; t++) work(stream, &stream->lanes[t]);
    *products = stream->waiting.at;
    *count = stream->status == RX_OK ? stream->waiting.count : stream->sound;
    if (stream->status != RX_OK) *err = stream->error;
    return stream->status;
}

rx_status rx_stream_deliver(rx_stream *stream, rx_sink *sink, rx_product product, rx_error *err)
{
    rx_batch *batch = &stream->lanes->batch;
    rx_batch_reset(batch);
    batch->product = (rx_bytes){product.bytes, product.size};
    if (!stream->options.produce) RX_TRY(rx_batch_unpack(batch, batch->product, err));
    sink->rejected += product.rejected;
    return sink->take(sink->context, batch, err);
}

void rx_stream_release(rx_stream *stream, size_t count)
{
    if (!count) return;
    rx_product *waiting = stream->waiting.at;
    for (size_t i = 0; i < count; i++) {
        stream->waiting_bytes -= waiting[i].size;
        free(waiting[i].bytes);
    }
    stream->waiting.count -= count;
    memmove(waiting, waiting + count, stream->waiting.count * sizeof *waiting);
    stream->released += count;
    stream->sound -= rx_min(count, stream->sound);
}

rx_status rx_stream_run(rx_stream *stream, rx_source *source, rx_sink *sink, rx_error *err)
{
    for (stream->ended = false; !stream->ended;) {
        const rx_product *products;
        size_t count;
        rx_status s = rx_stream_fill(stream, &products, &count, source, 0, 1, err);
        for (size_t i = 0; i < count; i++)
            RX_TRY(rx_stream_deliver(stream, sink, products[i], err));
        rx_stream_release(stream, count);
        if (sink->flush) RX_TRY(sink->flush(sink->context, err));
        RX_TRY(s);
    }
    return RX_OK;
}

rx_status rx_stream_split(const rx_ensemble *ensemble, const rx_stream_options *options,
                          const rx_dataset *data, rx_split split, rx_sink *sink, rx_error *err)
{
    rx_split_source source = rx_split_source_of(data, split);
    rx_stream *stream;
    RX_TRY(rx_stream_create(&stream, ensemble, options, source.source.data, err));
    rx_status s = rx_stream_run(stream, &source.source, sink, err);
    rx_stream_destroy(stream);
    return s;
}

void rx_stream_destroy(rx_stream *stream)
{
    if (!stream) return;
    for (size_t t = 0; stream->lanes && t < stream->options.threads; t++) {
        rx_worker_free(&stream->lanes[t].worker);
        rx_arena_free(&stream->lanes[t].batch.arena);
    }
    rx_stream_release(stream, stream->waiting.count);
    free(stream->waiting.at);
    free(stream->lanes);
    free(stream);
}
