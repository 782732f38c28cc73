#include "tests/unit/sample_model.h"

#include "model/predict/ensemble.h"
#include "tests/unit/testing.h"

#include <stdlib.h>

enum { TAGS = 5 };

static void parse(rx_model *model, const char *flags)
{
    char line[1024], *argv[128], *rest = line;
    snprintf(line, sizeof line,
             "--word-size 17 --position-size 3 --hidden 9 --pos-size 2 --ner-size 3 --hops-size 2 "
             "--attention-size 5 --path-size 6 --type-size 3 --capsules 3 --filters 19 "
             "--character-size 4 --head-size 7 --longest-span 3 "
             "--word-dropout 0.2 %s",
             flags);
    int argc = 0;
    while ((argv[argc] = strtok_r(NULL, " ", &rest))) argc++;
    rx_options set = {0};
    rx_model_options options;
    rx_options_add(&set, "", rx_model_option_table, &options);
    ASSERT_OK(rx_options_parse(&set, argc, argv, &test_error));
    ASSERT_OK(rx_model_set_options(model, &options, &test_error));
    rx_options_free(&set);
}

static void fill(rx_table *table, char letter, int count)
{
    for (int i = 0; i < count; i++)
        ASSERT_OK(rx_table_add(table, NULL, (char[]){letter, (char)('a' + i)}, 2, &test_error));
}

/* Its windows are so short that most sentences need several. */
static void make_transformer(rx_pretrained *p, const char *flags)
{
    rx_bytes bytes;
    ASSERT_OK(rx_file_map(&bytes, RX_FIXTURES "/tokenizers-1/wordpiece.bin", &test_error));
    ASSERT_OK(rx_tokenizer_parse(&p->tokenizer, bytes, "the tokenizer", &test_error));
    rx_file_unmap(&bytes);
    p->config = (rx_transformer_config){.layers = 3,
                                        .width = 12,
                                        .heads = 2,
                                        .inner = 10,
                                        .pieces = rx_tokenizer_specials(p->tokenizer).count,
                                        .piece_size = strstr(flags, "electra") ? 5 : 12,
                                        .positions = 16,
                                        .epsilon = 1e-5,
                                        .dropout = 0.1,
                                        .attention_dropout = 0.2,
                                        .modern = strstr(flags, "modern"),
                                        .global_every = 2,
                                        .local_window = 4};
}

rx_model *sample_model(const char *flags, const rx_kernels *k, bool inverse)
{
    rx_model *model = calloc(1, sizeof *model);
    REQUIRE(model, "out of memory");
    parse(model, flags);
    model->k = k;

    rx_dataset_info data = {.vocabulary = SAMPLE_WORDS,
                            .train_tags = TAGS,
                            .train_labels = SAMPLE_LABELS,
                            .has_negative = true,
                            .has_types = true,
                            .all_pairs = inverse};
    fill(&data.words, 'w', SAMPLE_WORDS);
    fill(&data.tags, 't', TAGS);
    fill(&data.types, 't', TAGS);
    fill(&data.labels, 'r', SAMPLE_LABELS);
    rx_network network = rx_network_of(&model->options);
    unsigned needs = RX_NEEDS_WORDS | RX_NEEDS_MASKS * model->options.mask |
                     RX_NEEDS_TYPES * !!network.mention_head |
                     RX_NEEDS_LABELS * !!network.pair_head;
    if (rx_model_options_pretrained(&model->options)) make_transformer(&model->pretrained, flags);
    if (model->options.wikipedia_size) { /* for the unknown, and for two of the types */
        for (const char *key = "?\0TYPE/ta\0TYPE/tb\0"; *key; key += strlen(key) + 1)
            ASSERT_OK(rx_table_add(&model->vocabulary.pages, NULL, key, strlen(key), &test_error));
    }
    ASSERT_OK(rx_vocabulary_build(&model->vocabulary, &data, NULL, needs, &test_error));
    rx_table_free(&data.words);
    rx_table_free(&data.tags);
    rx_table_free(&data.labels);
    rx_table_free(&data.types);

    ASSERT_OK(rx_model_declare(model, &test_error));
    ASSERT_OK(rx_params_allocate(&model->params, true, &test_error));
    for (size_t i = 0; i < model->params.tensors.count; i++)
        model->params.tensors.at[i].initial = (rx_initial){RX_UNIFORM, 0.6F};
    rx_params_initialise(&model->params, 7);
    rx_model_refresh(model, 1);
    return model;
}

static rx_word random_word(rx_rng *random, char letter, size_t choices, rx_arena *arena)
{
    char text[] = {letter, (char)('a' + rx_rng_below(random, choices))};
    return rx_word_of(rx_arena_text(arena, text, 2));
}

static rx_word *random_words(rx_rng *random, char letter, size_t choices, size_t count,
                             rx_arena *arena)
{
    rx_word *words = RX_TAKE(arena, rx_word, count);
    for (size_t i = 0; i < count; i++) words[i] = random_word(random, letter, choices, arena);
    return words;
}

static rx_sentence *random_sentence(rx_rng *random, size_t longest, size_t pairs, rx_arena *arena)
{
    size_t n = 1 + rx_rng_below(random, longest);
    rx_sentence *s = RX_TAKE(arena, rx_sentence, 1);
    *s = (rx_sentence){.n_tokens = n, .n_mentions = pairs + 1, .n_pairs = pairs};
    s->tokens = random_words(random, 'w', SAMPLE_WORDS + 1, n, arena); /* one is unknown */
    s->pos = random_words(random, 't', TAGS, n, arena);
    s->ner = random_words(random, 't', TAGS, n, arena);
    uint16_t *context = RX_TAKE(arena, uint16_t, n * SAMPLE_CONTEXT);
    for (size_t i = 0; i < n * SAMPLE_CONTEXT; i++) /* from 0.5 to 1, with either sign */
        context[i] = (uint16_t)(0x3F00 | (rx_random(random->key, n, i + 1) & 0x807F));
    s->context = context;
    s->context_size = SAMPLE_CONTEXT;
    s->heads = RX_TAKE(arena, uint32_t, n);
    uint32_t *order = RX_TAKE(arena, uint32_t, n);
    rx_rng_permutation(random, order, n);
    for (size_t i = 0; i < n; i++)
        s->heads[order[i]] = i && rx_rng_below(random, 8) ? order[rx_rng_below(random, i)] + 1 : 0;
    s->mentions = RX_TAKE(arena, rx_mention, pairs + 1);
    s->pairs = RX_TAKE(arena, rx_pair, pairs);
    for (uint32_t i = 0; i <= pairs; i++) {
        size_t begin = rx_rng_below(random, n);
        size_t end = rx_min(n, begin + 1 + rx_rng_below(random, 3));
        s->mentions[i] = (rx_mention){.tokens = {(uint32_t)begin, (uint32_t)end},
                                      .type = random_word(random, 't', TAGS, arena)};
        rx_label *label = RX_TAKE(arena, rx_label, 1);
        *label = (rx_label){random_word(random, 'r', SAMPLE_LABELS, arena), i % 2};
        if (i) s->pairs[i - 1] = (rx_pair){i - 1, i, 1, label};
    }
    return s;
}

void sample_sentences(sample_batch *batch, uint64_t seed, size_t sentences, size_t longest,
                      size_t pairs)
{
    assert_true(sentences * pairs <= SAMPLE_MOST);
    *batch = (sample_batch){0};
    rx_rng random = rx_rng_of(seed, RX_RANDOM_CORPUS, 0);
    const rx_sentence *s = NULL;
    for (size_t i = 0; i < sentences * pairs; i++) {
        if (!s || i % pairs == 0) s = random_sentence(&random, longest, pairs, &batch->arena);
        batch->tokens[i] = (uint32_t)s->n_tokens;
        batch->same_text[i] = i % pairs > 0;
        batch->targets[i] = (uint32_t)rx_rng_below(&random, SAMPLE_LABELS);
        batch->examples[i] = (rx_example){s,
                                          i % pairs,
                                          seed + i,
                                          &batch->targets[i],
                                          .n_targets = 1,
                                          .text_key = seed + i / pairs};
    }
    batch->work = (rx_work){sentences * pairs, batch->tokens,   batch->same_text,
                            rx_fetch_listed,   batch->examples, NULL};
}
