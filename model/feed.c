#include "model/feed.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    CHUNK_RECORDS = 256,
    CHUNK_BYTES = 1 << 20,
    TAGGED_CHUNK_BYTES = 16 << 10, /* a line of text may have thousands of pairs */
    CHUNKS_A_THREAD = 64,          /* so that little time is lost at the end of a round */
    PARSED_CHUNKS_A_THREAD = 24,   /* where they keep their sentences */
    CHUNKS_A_PROCESS = 64, /* among several, whose rounds must be alike whatever their threads */
    CACHE_BYTES = 160 << 20,
    ALL_CACHE_BYTES = 1 << 30,
};

struct rx_feed {
    const rx_panel *panel;
    rx_feed_options options;
    rx_crew *crew; /* by thread */
    rx_arena *arenas;
    rx_chunk *chunks;
    size_t capacity;

    /* The round in hand, under the lock. */
    pthread_mutex_t lock;
    rx_reader *reader;
    size_t count, sound;
    bool closed;
    rx_status status;
    rx_error error;
};

rx_status rx_feed_create(rx_feed **out, const rx_panel *panel, const rx_feed_options *options,
                         rx_error *err)
{
    rx_feed *feed = *out = malloc(sizeof *feed);
    if (!feed) return RX_NO_MEMORY(err, "prediction");
    size_t threads = options->threads;
    size_t capacity =
        options->processes > 1
            ? options->processes * CHUNKS_A_PROCESS
            : threads * (options->parse_all ? PARSED_CHUNKS_A_THREAD : CHUNKS_A_THREAD);
    *feed = (rx_feed){panel,
                      *options,
                      calloc(threads, sizeof(rx_crew)),
                      calloc(threads, sizeof(rx_arena)),
                      calloc(capacity, sizeof(rx_chunk)),
                      capacity,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    rx_status s =
        feed->crew && feed->arenas && feed->chunks ? RX_OK : RX_NO_MEMORY(err, "prediction");
    for (size_t t = 0; s == RX_OK && t < threads; t++) {
        feed->crew[t] = (rx_crew){.tick = options->tick, .attention = options->attention};
        s = rx_crew_init(&feed->crew[t], panel, 1, rx_min(CACHE_BYTES, ALL_CACHE_BYTES / threads),
                         err);
    }
    if (s != RX_OK) {
        rx_feed_destroy(feed);
        *out = NULL;
    }
    return s;
}

/* Keeps the failure of the earliest chunk. Call with the lock. */
static void fail(rx_feed *feed, size_t sound, rx_status status, const rx_error *err)
{
    feed->closed = true;
    if (status == RX_OK || sound >= feed->sound) return;
    feed->sound = sound;
    feed->status = status;
    feed->error = *err;
}

/* Cuts the round's next chunk into `arena`, and returns the number of its records. */
static size_t cut(rx_feed *feed, size_t *place, rx_record *records, rx_arena *arena)
{
    pthread_mutex_lock(&feed->lock);
    size_t count = 0, most = feed->panel->taggers ? TAGGED_CHUNK_BYTES : CHUNK_BYTES;
    for (size_t bytes = 0; !feed->closed && count < CHUNK_RECORDS && bytes < most;) {
        rx_error err;
        rx_status s = rx_reader_next(feed->reader, &records[count], arena, &err);
        if (s != RX_OK || !records[count].bytes) {
            fail(feed, feed->count + (count > 0), s, &err);
        } else {
            bytes += records[count++].size;
            feed->closed = rx_reader_may_wait(feed->reader);
        }
    }
    *place = feed->count;
    feed->count += count > 0;
    feed->closed |= feed->count == feed->capacity;
    pthread_mutex_unlock(&feed->lock);
    return count;
}

static rx_status parse(const rx_feed *feed, rx_chunk *chunk, const rx_record *records, size_t count,
                       rx_error *err)
{
    rx_sentence *parsed[CHUNK_RECORDS];
    size_t counts[CHUNK_RECORDS], total = 0;
    for (size_t i = 0; i < count; total += counts[i++])
        RX_TRY(
            rx_reader_parse(feed->reader, &parsed[i], &counts[i], &records[i], &chunk->arena, err));
    chunk->sentences = RX_TAKE(&chunk->arena, rx_sentence, total);
    if (!chunk->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < counts[i]; j++)
            chunk->sentences[chunk->n_sentences++] = parsed[i][j];
    return RX_OK;
}

/* Moves the product to the spare arena, which becomes the chunk's, and makes its old one spare. */
static bool keep_product(rx_chunk *chunk, rx_arena *spare)
{
    size_t size = chunk->product.size;
    void *copy = rx_arena_take(spare, size, 1, sizeof(float));
    if (!copy) return false;
    if (size) memcpy(copy, chunk->product.data, size);
    rx_arena old = chunk->arena;
    *chunk = (rx_chunk){.rejected = chunk->rejected, .product = {copy, size}, .arena = *spare};
    *spare = old;
    return true;
}

/* Takes chunks until the round is over. Their product alone is kept, unless all is asked for. */
static void work(rx_feed *feed, size_t thread)
{
    const rx_feed_options *o = &feed->options;
    rx_record records[CHUNK_RECORDS];
    rx_arena *own = &feed->arenas[thread];
    for (size_t place, count; (count = cut(feed, &place, records, own)); rx_arena_reset(own)) {
        rx_chunk *chunk = &feed->chunks[place];
        rx_arena spare = chunk->arena;
        rx_arena_reset(&spare);
        *chunk = (rx_chunk){.arena = *own};
        bool mine = place % o->processes == o->process;
        rx_error err;
        rx_status s = mine || o->parse_all ? parse(feed, chunk, records, count, &err) : RX_OK;
        if (s == RX_OK)
            s = mine ? rx_chunk_compute(chunk, &feed->crew[thread], &err)
                     : rx_chunk_check(chunk, feed->panel, &err);
        if (s == RX_OK && mine && o->produce) s = o->produce(o->context, chunk, &err);
        *own = spare;
        if (!o->parse_all && !keep_product(chunk, own)) s = RX_NO_MEMORY(&err, "answers");
        if (s == RX_OK) continue;
        pthread_mutex_lock(&feed->lock);
        fail(feed, place, s, &err);
        pthread_mutex_unlock(&feed->lock);
    }
}

rx_status rx_feed_round(rx_feed *feed, rx_chunk **chunks, size_t *count, rx_reader *reader,
                        rx_error *err)
{
    feed->reader = reader;
    feed->count = 0;
    feed->sound = SIZE_MAX;
    feed->closed = false;
    feed->status = RX_OK;
#pragma omp parallel for num_threads(feed->options.threads) schedule(static, 1)
    for (size_t t = 0; t < feed->options.threads; t++) work(feed, t);
    *chunks = feed->chunks;
    *count = rx_min(feed->count, feed->sound);
    if (feed->status != RX_OK) *err = feed->error;
    return feed->status;
}

void rx_feed_destroy(rx_feed *feed)
{
    if (!feed) return;
    for (size_t t = 0; feed->crew && t < feed->options.threads; t++) rx_crew_free(&feed->crew[t]);
    for (size_t i = 0; feed->chunks && i < feed->capacity; i++)
        rx_arena_free(&feed->chunks[i].arena);
    for (size_t t = 0; feed->arenas && t < feed->options.threads; t++)
        rx_arena_free(&feed->arenas[t]);
    free(feed->arenas);
    free(feed->crew);
    free(feed->chunks);
    free(feed);
}
