#include "model/runtime/microbatch.h"

#include "base/random.h"
#include "model/runtime/tree.h"
#include "shards/vectors/entity_vectors.h"

/* Counters under an example's key that no dropout site reaches. */
#define SENTENCE_KEYS (UINT64_C(1) << 61)
#define WORD_DRAWS (UINT64_C(1) << 62)
#define PATH_DRAWS (UINT64_C(1) << 63)

static const rx_mention *mention_of(const rx_example *e, int role)
{
    const rx_pair *pair = &e->sentence->pairs[e->pair];
    return &e->sentence->mentions[role ? pair->tail : pair->head];
}

const char *rx_example_lacks(const rx_example *example, const rx_model_options *options,
                             const rx_vocabulary *vocabulary)
{
    const rx_sentence *s = example->sentence;
    if (options->context_size && options->context_size != s->context_size)
        return "contextual vectors";
    if (rx_model_options_find_mentions(options)) return NULL;
    if (options->pos_size && !s->pos) return "POS tags";
    if (options->ner_size && !s->ner) return "NER tags";
    if ((options->hops_size || options->path_size) && !s->heads) return "dependency heads";
    bool typed = mention_of(example, 0)->type.text && mention_of(example, 1)->type.text;
    if ((options->type_size || options->typed_marks || (options->mask && vocabulary->typed)) &&
        !typed)
        return "entity types";
    return NULL;
}

bool rx_example_swapped(const rx_example *example, const rx_vocabulary *vocabulary)
{
    return vocabulary->inverse &&
           mention_of(example, 0)->tokens.begin > mention_of(example, 1)->tokens.begin;
}

const rx_mention *rx_example_mention(const rx_example *example, const rx_vocabulary *vocabulary,
                                     int role)
{
    return mention_of(example, role ^ rx_example_swapped(example, vocabulary));
}

size_t rx_example_output(const rx_example *example, const rx_vocabulary *vocabulary, size_t class)
{
    return rx_example_swapped(example, vocabulary) ? rx_vocabulary_mirror(vocabulary, class)
                                                   : class;
}

typedef struct {
    rx_microbatch *microbatch;
    rx_pass *pass;
    const rx_model_options *options;
    const rx_id_cache *book;
    int32_t *start, *text_start, *path_start;
    size_t texts;
    float *context;
    bool has_pairs;
} builder;

static void drop_words(const builder *b, int32_t *words, size_t count, uint64_t key, uint64_t draws)
{
    float rate = b->pass->training ? (float)b->options->word_dropout : 0;
    for (size_t i = 0; rate > 0 && i < count; i += 4) {
        philox4x32_ctr_t bits = rx_random_bits(key, draws, i);
        for (size_t j = i; j < rx_min(count, i + 4); j++)
            if (rx_random_unit(bits.v[j - i]) < rate) words[j] = RX_UNKNOWN;
    }
}

static void add_text(builder *b, const rx_sentence *s)
{
    rx_microbatch *p = b->microbatch;
    size_t at = (size_t)b->text_start[b->texts];
    b->text_start[++b->texts] = (int32_t)(at + s->n_tokens);
    if (!b->book->words) rx_table_prefetch(&b->book->vocabulary->words, s->tokens, s->n_tokens);
    for (size_t t = 0; t < s->n_tokens; t++) {
        p->words[at + t] = rx_id_cache_word(b->book, s->tokens[t]);
        if (b->options->pos_size) p->pos[at + t] = rx_id_cache_tag(b->book, s->pos[t]);
        if (b->options->ner_size) p->ner[at + t] = rx_id_cache_tag(b->book, s->ner[t]);
    }
    for (size_t i = 0, size = b->options->context_size; i < s->n_tokens * size; i++)
        b->context[at * size + i] = rx_from_bfloat(s->context[i]);
}

int32_t rx_offset_row(rx_span span, int32_t t)
{
    int32_t begin = (int32_t)span.begin, last = (int32_t)span.end - 1;
    int32_t offset = t < begin ? t - begin : t > last ? t - last : 0;
    if (offset > RX_MOST_OFFSET) offset = RX_MOST_OFFSET;
    return offset < -RX_MOST_OFFSET ? 0 : offset + RX_MOST_OFFSET;
}

static void add_entity(const builder *b, size_t i, int role, const rx_mention *m, int32_t *words)
{
    rx_microbatch *p = b->microbatch;
    int32_t begin = (int32_t)m->tokens.begin, last = (int32_t)m->tokens.end - 1;
    for (int32_t t = 0, row = b->start[i]; row < b->start[i + 1]; t++, row++) {
        p->inside[role][row] = t < begin || t > last ? 0 : 1 / (float)(last + 1 - begin);
        p->offsets[role][row] = rx_offset_row(m->tokens, t);
    }
    const rx_vocabulary *vocabulary = b->book->vocabulary;
    p->types[role][i] = vocabulary->typed ? rx_id_cache_tag(b->book, m->type) : RX_UNKNOWN;
    uint32_t page = b->options->wikipedia_size ? rx_page_find(&vocabulary->pages, m) : RX_NO_ID;
    p->pages[role][i] = page == RX_NO_ID ? RX_UNKNOWN : (int32_t)page;
    if (!b->options->mask) return;
    int32_t mask = rx_vocabulary_mask(vocabulary, role, p->types[role][i]);
    for (int32_t t = begin; t <= last; t++) words[t] = mask;
}

static void add_tree(const builder *b, size_t i, const rx_example *e, const rx_span spans[2],
                     const int32_t *words)
{
    rx_microbatch *p = b->microbatch;
    size_t row = (size_t)b->start[i], count = e->sentence->n_tokens;
    int32_t *path = p->path_words + b->path_start[i];
    size_t length = rx_tree_features((int32_t *[]){p->hops[0] + row, p->hops[1] + row}, path,
                                     e->sentence->heads, count, spans, &b->pass->host);
    memset(p->on_path + row, 0, count * sizeof(float));
    for (size_t j = 0; j < length; j++) {
        p->on_path[row + (size_t)path[j]] = 1;
        path[j] = words[path[j]];
    }
    if (!length) path[length++] = RX_UNKNOWN;
    drop_words(b, path, length, e->key, PATH_DRAWS);
    b->path_start[i + 1] = b->path_start[i] + (int32_t)length;
    p->path_last[i] = b->path_start[i + 1] - 1;
}

static bool has_trees(const rx_model_options *options)
{
    return options->hops_size || options->path_size;
}

static void add_example(builder *b, size_t i, const rx_example *e, bool new_text)
{
    rx_microbatch *p = b->microbatch;
    const rx_sentence *s = e->sentence;
    if (new_text) p->of_text[b->texts] = e;
    if (new_text) add_text(b, s);
    p->text_of[i] = (int32_t)b->texts - 1;
    int32_t text = b->text_start[b->texts - 1], *words = p->words + text;
    b->start[i + 1] = b->start[i] + (int32_t)s->n_tokens;
    p->last[i] = b->start[i + 1] - 1;
    for (int32_t row = b->start[i]; row < b->start[i + 1]; row++) {
        p->sentence_of[row] = (int32_t)i;
        p->source[row] = text++;
    }
    rx_span spans[2] = {0};
    for (int role = 0; role < 2 && b->has_pairs; role++) {
        const rx_mention *m = rx_example_mention(e, b->book->vocabulary, role);
        spans[role] = m->tokens;
        add_entity(b, i, role, m, words);
    }
    if (has_trees(b->options)) add_tree(b, i, e, spans, words);
}

static void take_arrays(rx_microbatch *p, rx_arena *arena, size_t rows)
{
    int32_t **by_token[] = {&p->sentence_of, &p->offsets[0], &p->offsets[1], &p->hops[0],
                            &p->hops[1],     &p->source,     &p->words,      &p->pos,
                            &p->ner,         &p->path_words};
    int32_t **by_example[] = {&p->last,     &p->types[0],  &p->types[1], &p->pages[0],
                              &p->pages[1], &p->path_last, &p->text_of};
    float **real[] = {&p->on_path, &p->inside[0], &p->inside[1]};
    for (size_t i = 0; i < RX_COUNT(by_token); i++) *by_token[i] = RX_TAKE(arena, int32_t, rows);
    for (size_t i = 0; i < RX_COUNT(by_example); i++)
        *by_example[i] = RX_TAKE(arena, int32_t, p->count);
    p->of_text = RX_TAKE(arena, const rx_example *, p->count);
    for (size_t i = 0; i < RX_COUNT(real); i++) *real[i] = RX_TAKE(arena, float, rows);
}

static int32_t *take_starts(rx_arena *arena, size_t count)
{
    int32_t *start = RX_TAKE(arena, int32_t, count + 1);
    for (size_t i = 0; i <= count; i++) start[i] = (int32_t)i;
    return start;
}

/* Sets the microbatch's examples, making one of each sentence of a bag. */
static void spread_bags(rx_microbatch *p, rx_pass *pass, const rx_example *given, size_t count)
{
    int32_t *start = take_starts(&pass->host, count);
    for (size_t i = 0; i < count; i++) start[i + 1] = start[i] + 1 + (int32_t)given[i].others;
    *p = (rx_microbatch){.count = (size_t)start[count], .examples = given};
    if (p->count == count) return;
    p->bags = rx_pass_sequences(pass, start, count, NULL);
    rx_example *e = RX_TAKE(&pass->host, rx_example, p->count);
    p->examples = e;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= given[i].others; j++, e++) {
            *e = given[i];
            e->sentence += j;
            if (j) e->text_key = e->key = rx_random(e->key, SENTENCE_KEYS, j);
        }
}

void rx_microbatch_build(rx_microbatch *microbatch, rx_pass *pass, const rx_example *examples,
                         size_t count, const rx_model_options *options, const rx_id_cache *book,
                         bool share)
{
    rx_arena *arena = &pass->host;
    spread_bags(microbatch, pass, examples, count);
    examples = microbatch->examples;
    count = microbatch->count;
    uint64_t *keys = RX_TAKE(arena, uint64_t, count);
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += examples[i].sentence->n_tokens;
        keys[i] = examples[i].key;
    }
    take_arrays(microbatch, arena, rows);
    builder b = {microbatch,
                 pass,
                 options,
                 book,
                 take_starts(arena, count),
                 take_starts(arena, count),
                 take_starts(arena, count),
                 0,
                 RX_TAKE(arena, float, rows * options->context_size),
                 !rx_model_options_find_mentions(options)};
    for (size_t i = 0; i < count; i++)
        add_example(&b, i, &examples[i],
                    !share || !i || examples[i].sentence != examples[i - 1].sentence);

    uint64_t *text_keys = RX_TAKE(arena, uint64_t, b.texts);
    for (size_t t = 0; t < b.texts; t++) {
        const rx_example *e = microbatch->of_text[t];
        text_keys[t] = e->text_key;
        drop_words(&b, microbatch->words + b.text_start[t], e->sentence->n_tokens, e->text_key,
                   WORD_DRAWS);
    }

    const uint64_t *staged = pass->k->stage(keys, count * sizeof *keys);
    microbatch->singles = rx_pass_sequences(pass, take_starts(arena, count), count, staged);
    microbatch->tokens = rx_pass_sequences(pass, b.start, count, staged);
    microbatch->texts = rx_pass_sequences(pass, b.text_start, b.texts,
                                          pass->k->stage(text_keys, b.texts * sizeof *text_keys));
    if (b.texts == count) microbatch->source = NULL;
    if (options->context_size)
        microbatch->context =
            rx_pass_values(pass, b.context, microbatch->texts.host.rows, options->context_size);
    if (has_trees(options))
        microbatch->paths = rx_pass_sequences(pass, b.path_start, count, staged);
}
