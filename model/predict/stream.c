#include "model/predict/stream.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    BATCH_RECORDS = 256,
    BATCH_BYTES = 1 << 20,
    TAGGED_BATCH_BYTES = 16 << 10, /* a line of text may have thousands of pairs */
    BATCHES_A_THREAD = 64,         /* so that little time is lost at the end of a round */
    PARSED_BATCHES_A_THREAD = 24,  /* where they keep their sentences */
    BATCHES_A_PROCESS = 64, /* among several, whose rounds must be alike whatever their threads */
    CACHE_BYTES = 160 << 20,
    ALL_CACHE_BYTES = 1 << 30,
};

struct rx_stream {
    const rx_ensemble *ensemble;
    rx_stream_options options;
    rx_worker *worker; /* by thread */
    rx_arena *arenas;
    rx_batch *batches;
    size_t capacity;

    /* The round in hand, under the lock. */
    pthread_mutex_t lock;
    rx_reader *reader;
    size_t count, sound;
    bool closed;
    rx_status status;
    rx_error error;
};

rx_status rx_stream_create(rx_stream **out, const rx_ensemble *ensemble,
                           const rx_stream_options *options, rx_error *err)
{
    rx_stream *stream = *out = malloc(sizeof *stream);
    if (!stream) return RX_NO_MEMORY(err, "prediction");
    size_t threads = options->threads;
    size_t capacity =
        options->processes > 1
            ? options->processes * BATCHES_A_PROCESS
            : threads * (options->parse_all ? PARSED_BATCHES_A_THREAD : BATCHES_A_THREAD);
    *stream = (rx_stream){ensemble,
                          *options,
                          calloc(threads, sizeof(rx_worker)),
                          calloc(threads, sizeof(rx_arena)),
                          calloc(capacity, sizeof(rx_batch)),
                          capacity,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    rx_status s = stream->worker && stream->arenas && stream->batches
                      ? RX_OK
                      : RX_NO_MEMORY(err, "prediction");
    for (size_t t = 0; s == RX_OK && t < threads; t++) {
        stream->worker[t] = (rx_worker){.tick = options->tick, .attention = options->attention};
        s = rx_worker_init(&stream->worker[t], ensemble, 1,
                           rx_min(CACHE_BYTES, ALL_CACHE_BYTES / threads), err);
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
    stream->closed = true;
    if (status == RX_OK || sound >= stream->sound) return;
    stream->sound = sound;
    stream->status = status;
    stream->error = *err;
}

/* Cuts the round's next batch into `arena`, and returns the number of its records. */
static size_t cut(rx_stream *stream, size_t *place, rx_record *records, rx_arena *arena)
{
    pthread_mutex_lock(&stream->lock);
    size_t count = 0, most = stream->ensemble->taggers ? TAGGED_BATCH_BYTES : BATCH_BYTES;
    for (size_t bytes = 0; !stream->closed && count < BATCH_RECORDS && bytes < most;) {
        rx_error err;
        rx_status s = rx_reader_next(stream->reader, &records[count], arena, &err);
        if (s != RX_OK || !records[count].bytes) {
            fail(stream, stream->count + (count > 0), s, &err);
        } else {
            bytes += records[count++].size;
            stream->closed = rx_reader_may_wait(stream->reader);
        }
    }
    *place = stream->count;
    stream->count += count > 0;
    stream->closed |= stream->count == stream->capacity;
    pthread_mutex_unlock(&stream->lock);
    return count;
}

static rx_status parse(const rx_stream *stream, rx_batch *batch, const rx_record *records,
                       size_t count, rx_error *err)
{
    rx_sentence *parsed[BATCH_RECORDS];
    size_t counts[BATCH_RECORDS], total = 0;
    for (size_t i = 0; i < count; total += counts[i++])
        RX_TRY(rx_reader_parse(stream->reader, &parsed[i], &counts[i], &records[i], &batch->arena,
                               err));
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, total);
    if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < counts[i]; j++)
            batch->sentences[batch->n_sentences++] = parsed[i][j];
    return RX_OK;
}

/* Moves the product to the spare arena, which becomes the batch's, and makes its old one spare. */
static bool keep_product(rx_batch *batch, rx_arena *spare)
{
    size_t size = batch->product.size;
    void *copy = rx_arena_take(spare, size, 1, sizeof(float));
    if (!copy) return false;
    if (size) memcpy(copy, batch->product.data, size);
    rx_arena old = batch->arena;
    *batch = (rx_batch){.rejected = batch->rejected, .product = {copy, size}, .arena = *spare};
    *spare = old;
    return true;
}

/* Takes batches until the round is over. Their product alone is kept, unless all is asked for. */
static void work(rx_stream *stream, size_t thread)
{
    const rx_stream_options *o = &stream->options;
    rx_record records[BATCH_RECORDS];
    rx_arena *own = &stream->arenas[thread];
    for (size_t place, count; (count = cut(stream, &place, records, own)); rx_arena_reset(own)) {
        rx_batch *batch = &stream->batches[place];
        rx_arena spare = batch->arena;
        rx_arena_reset(&spare);
        *batch = (rx_batch){.arena = *own};
        bool mine = place % o->processes == o->process;
        rx_error err;
        rx_status s = mine || o->parse_all ? parse(stream, batch, records, count, &err) : RX_OK;
        if (s == RX_OK)
            s = mine ? rx_batch_compute(batch, &stream->worker[thread], &err)
                     : rx_batch_check(batch, stream->ensemble, &err);
        if (s == RX_OK && mine && o->produce) s = o->produce(o->context, batch, &err);
        *own = spare;
        if (!o->parse_all && !keep_product(batch, own)) s = RX_NO_MEMORY(&err, "answers");
        if (s == RX_OK) continue;
        pthread_mutex_lock(&stream->lock);
        fail(stream, place, s, &err);
        pthread_mutex_unlock(&stream->lock);
    }
}

rx_status rx_stream_round(rx_stream *stream, rx_batch **batches, size_t *count, rx_reader *reader,
                          rx_error *err)
{
    stream->reader = reader;
    stream->count = 0;
    stream->sound = SIZE_MAX;
    stream->closed = false;
    stream->status = RX_OK;
#pragma omp parallel for num_threads(stream->options.threads) schedule(static, 1)
    for (size_t t = 0; t < stream->options.threads; t++) work(stream, t);
    *batches = stream->batches;
    *count = rx_min(stream->count, stream->sound);
    if (stream->status != RX_OK) *err = stream->error;
    return stream->status;
}

void rx_stream_destroy(rx_stream *stream)
{
    if (!stream) return;
    for (size_t t = 0; stream->worker && t < stream->options.threads; t++)
        rx_worker_free(&stream->worker[t]);
    for (size_t i = 0; stream->batches && i < stream->capacity; i++)
        rx_arena_free(&stream->batches[i].arena);
    for (size_t t = 0; stream->arenas && t < stream->options.threads; t++)
        rx_arena_free(&stream->arenas[t]);
    free(stream->arenas);
    free(stream->worker);
    free(stream->batches);
    free(stream);
}
