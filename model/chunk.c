#include "model/chunk.h"

#include "model/tagging.h"

#include <inttypes.h>
#include <stdlib.h>

rx_status rx_crew_init(rx_crew *crew, const rx_panel *panel, size_t threads, size_t cache_bytes,
                       rx_error *err)
{
    const rx_panel *taggers = rx_panel_taggers(panel);
    if (taggers && taggers != panel) cache_bytes /= 2;
    if (taggers)
        RX_TRY(rx_panel_engines_init(&crew->taggers, taggers, NULL, threads, cache_bytes, err));
    if (taggers == panel) return RX_OK;
    return rx_panel_engines_init(&crew->relations, panel, NULL, threads, cache_bytes, err);
}

void rx_crew_free(rx_crew *crew)
{
    rx_panel_engines_free(&crew->taggers);
    rx_panel_engines_free(&crew->relations);
}

rx_status rx_chunk_check(rx_chunk *chunk, const rx_panel *panel, rx_error *err)
{
    for (rx_sentence *s = chunk->sentences; s < chunk->sentences + chunk->n_sentences; s++) {
        if (panel && !s->error && s->n_pairs) RX_TRY(rx_panel_check(panel, s, &chunk->arena, err));
        chunk->rejected += s->error != NULL;
        chunk->n_examples += panel && !s->error ? s->n_pairs : 0;
    }
    return RX_OK;
}

static rx_status mark(rx_chunk *chunk, rx_crew *crew, rx_error *err)
{
    rx_arena *arena = &chunk->arena;
    size_t count = chunk->n_examples, floats = count * crew->relations.panel->width, i = 0;
    rx_example *examples = RX_TAKE(arena, rx_example, count);
    uint32_t *tokens = RX_TAKE(arena, uint32_t, count);
    bool *same_text = RX_TAKE(arena, bool, count), attention = crew->attention;
    chunk->marks = RX_TAKE(arena, float, floats);
    chunk->attention = attention ? RX_TAKE(arena, float *, count) : NULL;
    if (!examples || !tokens || !same_text || !chunk->marks || (attention && !chunk->attention))
        return RX_NO_MEMORY(err, "scores");
    for (const rx_sentence *s = chunk->sentences; s < chunk->sentences + chunk->n_sentences; s++)
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++, i++) {
            examples[i] = (rx_example){.sentence = s, .pair = pair};
            tokens[i] = (uint32_t)s->n_tokens;
            same_text[i] = pair > 0;
            if (attention && !(chunk->attention[i] = RX_TAKE(arena, float, s->n_tokens)))
                return RX_NO_MEMORY(err, "attention weights");
        }
    rx_work work = {count, tokens, same_text, rx_fetch_listed, examples, crew->tick};
    chunk->product = (rx_bytes){chunk->marks, floats * sizeof(float)};
    return rx_panel_mark(&crew->relations, chunk->marks, chunk->attention, &work, err);
}

/* A model without backward classes is shown each pair both ways: all in text order, and then all
 * turned. */
static rx_status add_turned_pairs(rx_chunk *chunk, rx_error *err)
{
    for (rx_sentence *s = chunk->sentences; s < chunk->sentences + chunk->n_sentences; s++) {
        rx_pair *both = RX_TAKE(&chunk->arena, rx_pair, 2 * s->n_pairs);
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

rx_status rx_chunk_compute(rx_chunk *chunk, rx_crew *crew, rx_error *err)
{
    chunk->given = chunk->sentences;
    if (crew->taggers.panel) {
        chunk->sentences = RX_TAKE(&chunk->arena, rx_sentence, chunk->n_sentences);
        if (!chunk->sentences) return RX_NO_MEMORY(err, "sentences");
        RX_TRY(rx_tag(&crew->taggers, chunk->sentences, chunk->given, chunk->n_sentences,
                      crew->tick, &chunk->arena, err));
        if (crew->relations.panel && !crew->relations.panel->lexicon->inverse)
            RX_TRY(add_turned_pairs(chunk, err));
    }
    RX_TRY(rx_chunk_check(chunk, crew->relations.panel, err));
    return crew->relations.panel ? mark(chunk, crew, err) : RX_OK;
}

void rx_chunk_reset(rx_chunk *chunk)
{
    rx_arena_reset(&chunk->arena);
    *chunk = (rx_chunk){.arena = chunk->arena};
}

rx_status rx_chunk_compute_frame(rx_chunk *chunk, rx_crew *crew, const rx_dataset *data,
                                 rx_split split, size_t index, rx_error *err)
{
    rx_frame frame;
    rx_chunk_reset(chunk);
    RX_TRY(rx_frame_load(&frame, data, split, index, RX_WITH_ORIGIN, &chunk->arena, err));
    chunk->sentences = RX_TAKE(&chunk->arena, rx_sentence, frame.n_examples);
    if (!chunk->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = 0; i < frame.n_examples; i++)
        RX_TRY(rx_frame_sentence(&chunk->sentences[chunk->n_sentences++], &frame, i, &chunk->arena,
                                 err));
    RX_TRY(rx_chunk_compute(chunk, crew, err));
    for (const rx_sentence *s = chunk->sentences; s < chunk->sentences + chunk->n_sentences; s++)
        if (s->error)
            return RX_FAIL(err, RX_EINPUT, "%s record %" PRIu64 ": %s", rx_split_names[split],
                           s->number, s->error);
    return RX_OK;
}

rx_status rx_chunk_print(rx_chunk *chunk,
                         rx_status (*print)(FILE *, const void *, rx_chunk *, rx_error *),
                         const void *context, rx_error *err)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out) return RX_NO_MEMORY(err, "answers");
    rx_status status = print(out, context, chunk, err);
    bool whole = !ferror(out);
    void *copy =
        fclose(out) == 0 && whole ? rx_arena_take(&chunk->arena, size, 1, sizeof(float)) : NULL;
    if (copy) chunk->product = (rx_bytes){memcpy(copy, bytes, size), size};
    free(bytes);
    return copy ? status : RX_NO_MEMORY(err, "answers");
}
