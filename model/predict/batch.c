#include "model/predict/batch.h"

#include "base/guard.h"
#include "model/predict/outline.h"
#include "model/predict/pair_assignment.h"
#include "model/predict/tagging.h"

rx_status rx_worker_init(rx_worker *worker, const rx_ensemble *ensemble,
                         const rx_dataset_info *data, size_t threads, size_t cache_bytes,
                         rx_error *err)
{
    const rx_ensemble *taggers = rx_ensemble_taggers(ensemble);
    if (ensemble->taggers) cache_bytes /= 2;
    if (taggers)
        RX_TRY(
            rx_ensemble_executors_init(&worker->taggers, taggers, data, threads, cache_bytes, err));
    if (taggers == ensemble) return RX_OK;
    return rx_ensemble_executors_init(&worker->relations, ensemble, data, threads, cache_bytes,
                                      err);
}

void rx_worker_free(rx_worker *worker)
{
    rx_ensemble_executors_free(&worker->taggers);
    rx_ensemble_executors_free(&worker->relations);
}

static rx_status score_pairs(rx_batch *batch, rx_worker *worker, rx_error *err)
{
    rx_arena *arena = &batch->arena;
    size_t count = batch->n_examples, floats = count * worker->relations.ensemble->width, i = 0;
    rx_example *examples = RX_TAKE(arena, rx_example, count);
    uint32_t *tokens = RX_TAKE(arena, uint32_t, count);
    bool *same_text = RX_TAKE(arena, bool, count), attention = worker->attention;
    batch->scores = RX_TAKE(arena, float, floats);
    batch->attention = attention ? RX_TAKE(arena, float *, count) : NULL;
    if (!examples || !tokens || !same_text || !batch->scores || (attention && !batch->attention))
        return RX_NO_MEMORY(err, "scores");
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++)
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++, i++) {
            examples[i] = (rx_example){.sentence = s, .pair = pair};
            tokens[i] = (uint32_t)s->n_tokens;
            same_text[i] = pair > 0;
            if (attention && !(batch->attention[i] = RX_TAKE(arena, float, s->n_tokens)))
                return RX_NO_MEMORY(err, "attention weights");
        }
    rx_work work = {count, tokens, same_text, rx_fetch_listed, examples, worker->tick};
    return rx_assigner_score(&worker->relations, batch->scores, batch->attention, &work, err);
}

/* A model without backward classes is shown each pair both ways: all in text order, and then all
 * turned. */
static rx_status add_turned_pairs(rx_batch *batch, rx_error *err)
{
    for (rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        rx_pair *both = RX_TAKE(&batch->arena, rx_pair, 2 * s->n_pairs);
        if (!both) return RX_NO_MEMORY(err, "pairs");
        for (size_t i = 0; i < s->n_pairs; i++) {
            both[i] = s->pairs[i];
            both[s->n_pairs + i] = (rx_pair){.head = both[i].tail, .tail = both[i].head};
        }
        s->pairs = both;
        s->n_pairs *= 2;
    }
    return RX_OK;
}

static rx_status find_mentions(rx_batch *batch, rx_worker *worker, rx_error *err)
{
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, batch->n_sentences);
    if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
    RX_TRY(rx_tag(&worker->taggers, batch->sentences, &batch->scores, batch->given,
                  batch->n_sentences, worker->tick, &batch->arena, err));
    const rx_ensemble *relations = worker->relations.ensemble;
    return relations && !relations->vocabulary->inverse ? add_turned_pairs(batch, err) : RX_OK;
}

rx_status rx_batch_compute(rx_batch *batch, rx_worker *worker, rx_error *err)
{
    const rx_ensemble *relations = worker->relations.ensemble;
    batch->given = batch->sentences;
    if (worker->taggers.ensemble) RX_TRY(find_mentions(batch, worker, err));
    for (rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (relations && !s->error && s->n_pairs)
            RX_TRY(rx_ensemble_check(relations, s, &batch->arena, err));
        batch->rejected += s->error && !s->unplaced;
        if (!s->error && (relations || batch->scores)) batch->n_examples += s->n_pairs;
    }
    return relations ? score_pairs(batch, worker, err) : RX_OK;
}

void rx_batch_reset(rx_batch *batch)
{
    rx_arena_reset(&batch->arena);
    *batch = (rx_batch){.arena = batch->arena};
}

/* A packed batch is this, the scores, the sentences, those given if they differ, and the attention
 * weights. */
typedef struct {
    size_t n_sentences, rejected, n_examples, floats;
    bool has_scores, has_given, has_attention;
} header;

void rx_batch_pack(FILE *out, const rx_batch *batch, size_t width, bool with_words)
{
    header h = {batch->n_sentences,        batch->rejected,       batch->n_examples,
                batch->n_examples * width, batch->scores != NULL, batch->given != batch->sentences,
                batch->attention != NULL};
    fwrite(&h, sizeof h, 1, out);
    if (h.floats) fwrite(batch->scores, sizeof(float), h.floats, out);
    for (size_t i = 0; i < h.n_sentences; i++)
        rx_outline_write(out, &batch->sentences[i], with_words);
    for (size_t i = 0; h.has_given && i < h.n_sentences; i++)
        rx_outline_write(out, &batch->given[i], with_words);
    size_t i = 0;
    for (const rx_sentence *s = batch->sentences; batch->attention && i < h.n_examples; s++)
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++)
            fwrite(batch->attention[i++], sizeof(float), s->n_tokens, out);
}

static float *read_floats(const char **at, size_t count, rx_arena *arena)
{
    *at += count * sizeof(float);
    return memcpy(RX_TAKE(arena, float, count), *at - count * sizeof(float), count * sizeof(float));
}

static rx_sentence *read_outlines(const char **at, size_t count, rx_arena *arena)
{
    rx_sentence *sentences = RX_TAKE(arena, rx_sentence, count);
    for (size_t i = 0; i < count; i++) sentences[i] = rx_outline_read(at, arena);
    return sentences;
}

static rx_status unpack(void *context, rx_error *err)
{
    (void)err;
    rx_batch *batch = context;
    rx_arena *arena = &batch->arena;
    header h;
    memcpy(&h, batch->product.data, sizeof h);
    const char *at = (const char *)batch->product.data + sizeof h;
    batch->n_sentences = h.n_sentences;
    batch->rejected = h.rejected;
    batch->n_examples = h.n_examples;
    if (h.has_scores) batch->scores = read_floats(&at, h.floats, arena);
    batch->sentences = read_outlines(&at, h.n_sentences, arena);
    batch->given = h.has_given ? read_outlines(&at, h.n_sentences, arena) : batch->sentences;
    if (h.has_attention) batch->attention = RX_TAKE(arena, float *, h.n_examples);
    size_t i = 0;
    for (const rx_sentence *s = batch->sentences; h.has_attention && i < h.n_examples; s++)
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++)
            batch->attention[i++] = read_floats(&at, s->n_tokens, arena);
    return RX_OK;
}

rx_status rx_batch_unpack(rx_batch *batch, rx_bytes packed, rx_error *err)
{
    batch->product = packed;
    return rx_guard(&batch->arena, unpack, batch, err);
}
