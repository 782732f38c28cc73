#include "model/predict/batch.h"

#include "model/predict/tagging.h"

#include <inttypes.h>
#include <stdlib.h>

rx_status rx_worker_init(rx_worker *worker, const rx_ensemble *ensemble, size_t threads,
                         size_t cache_bytes, rx_error *err)
{
    const rx_ensemble *taggers = rx_ensemble_taggers(ensemble);
    if (taggers && taggers != ensemble) cache_bytes /= 2;
    if (taggers)
        RX_TRY(
            rx_ensemble_executors_init(&worker->taggers, taggers, NULL, threads, cache_bytes, err));
    if (taggers == ensemble) return RX_OK;
    return rx_ensemble_executors_init(&worker->relations, ensemble, NULL, threads, cache_bytes,
                                      err);
}

void rx_worker_free(rx_worker *worker)
{
    rx_ensemble_executors_free(&worker->taggers);
    rx_ensemble_executors_free(&worker->relations);
}

rx_status rx_batch_check(rx_batch *batch, const rx_ensemble *ensemble, rx_error *err)
{
    for (rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (ensemble && !s->error && s->n_pairs)
            RX_TRY(rx_ensemble_check(ensemble, s, &batch->arena, err));
        batch->rejected += s->error != NULL;
        batch->n_examples += ensemble && !s->error ? s->n_pairs : 0;
    }
    return RX_OK;
}

static rx_status mark(rx_batch *batch, rx_worker *worker, rx_error *err)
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
    batch->product = (rx_bytes){batch->scores, floats * sizeof(float)};
    return rx_ensemble_score(&worker->relations, batch->scores, batch->attention, &work, err);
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

rx_status rx_batch_compute(rx_batch *batch, rx_worker *worker, rx_error *err)
{
    batch->given = batch->sentences;
    if (worker->taggers.ensemble) {
        batch->sentences = RX_TAKE(&batch->arena, rx_sentence, batch->n_sentences);
        if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
        RX_TRY(rx_tag(&worker->taggers, batch->sentences, &(float *){NULL}, batch->given,
                      batch->n_sentences, worker->tick, &batch->arena, err));
        if (worker->relations.ensemble && !worker->relations.ensemble->vocabulary->inverse)
            RX_TRY(add_turned_pairs(batch, err));
    }
    RX_TRY(rx_batch_check(batch, worker->relations.ensemble, err));
    return worker->relations.ensemble ? mark(batch, worker, err) : RX_OK;
}

void rx_batch_reset(rx_batch *batch)
{
    rx_arena_reset(&batch->arena);
    *batch = (rx_batch){.arena = batch->arena};
}

rx_status rx_batch_compute_frame(rx_batch *batch, rx_worker *worker, const rx_dataset *data,
                                 rx_split split, size_t index, rx_error *err)
{
    rx_frame frame;
    rx_batch_reset(batch);
    RX_TRY(rx_frame_load(&frame, data, split, index, RX_WITH_ORIGIN, &batch->arena, err));
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, frame.n_examples);
    if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = 0; i < frame.n_examples; i++)
        RX_TRY(rx_frame_sentence(&batch->sentences[batch->n_sentences++], &frame, i, &batch->arena,
                                 err));
    RX_TRY(rx_batch_compute(batch, worker, err));
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++)
        if (s->error)
            return RX_FAIL(err, RX_EINPUT, "%s record %" PRIu64 ": %s", rx_split_names[split],
                           s->number, s->error);
    return RX_OK;
}

rx_status rx_batch_print(rx_batch *batch,
                         rx_status (*print)(FILE *, const void *, rx_batch *, rx_error *),
                         const void *context, rx_error *err)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out) return RX_NO_MEMORY(err, "answers");
    rx_status status = print(out, context, batch, err);
    bool whole = !ferror(out);
    void *copy =
        fclose(out) == 0 && whole ? rx_arena_take(&batch->arena, size, 1, sizeof(float)) : NULL;
    if (copy) batch->product = (rx_bytes){memcpy(copy, bytes, size), size};
    free(bytes);
    return copy ? status : RX_NO_MEMORY(err, "answers");
}
