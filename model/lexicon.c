#include "model/lexicon.h"

#include "model/safetensors.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const char unknown[] = "<unk>";

static rx_status add_all(rx_table *table, const rx_table *from, size_t count, rx_error *err)
{
    for (const rx_word *w = from->words.at; count--; w++)
        RX_TRY(rx_table_add(table, NULL, w->text, w->size, err));
    return RX_OK;
}

typedef struct {
    char text[128];
} mask_word;

static mask_word mask_of(const rx_lexicon *lexicon, int role, int32_t type)
{
    mask_word word;
    snprintf(word.text, sizeof word.text, "%s-%s", role ? "OBJ" : "SUBJ",
             lexicon->tags.words.at[type].text);
    return word;
}

int32_t rx_lexicon_mask(const rx_lexicon *lexicon, int role, int32_t type)
{
    mask_word word = mask_of(lexicon, role, type);
    uint32_t id = rx_table_find(&lexicon->words, word.text, strlen(word.text));
    return id == RX_NO_ID ? RX_UNKNOWN : (int32_t)id;
}

rx_status rx_lexicon_build(rx_lexicon *lexicon, const rx_dataset_info *data, const rx_lexicon *from,
                           bool mask, rx_error *err)
{
    lexicon->has_negative = data->has_negative;
    lexicon->inverse = data->all_pairs;
    lexicon->typed = data->has_types;
    RX_TRY(rx_table_add(&lexicon->words, NULL, unknown, strlen(unknown), err));
    RX_TRY(rx_table_add(&lexicon->tags, NULL, unknown, strlen(unknown), err));
    if (from) {
        RX_TRY(add_all(&lexicon->words, &from->words, from->words.words.count, err));
        RX_TRY(add_all(&lexicon->tags, &from->tags, from->tags.words.count, err));
    }
    RX_TRY(add_all(&lexicon->words, &data->words, data->vocabulary, err));
    RX_TRY(add_all(&lexicon->tags, &data->tags, data->train_tags, err));
    for (size_t i = 0; mask && i < 2 * lexicon->tags.words.count; i++) {
        mask_word word = mask_of(lexicon, (int)(i % 2), (int32_t)(i / 2));
        RX_TRY(rx_table_add(&lexicon->words, NULL, word.text, strlen(word.text), err));
    }
    return add_all(&lexicon->labels, &data->labels, data->train_labels, err);
}

static rx_status add_page(void *pages, rx_word key, const float *vector, rx_error *err)
{
    (void)vector;
    return rx_table_add(pages, NULL, key.text, key.size, err);
}

rx_status rx_lexicon_add_pages(rx_lexicon *lexicon, const rx_dataset *data, const rx_lexicon *from,
                               rx_error *err)
{
    RX_TRY(rx_table_add(&lexicon->pages, NULL, unknown, strlen(unknown), err));
    if (from) RX_TRY(add_all(&lexicon->pages, &from->pages, from->pages.words.count, err));
    return rx_dataset_pages(data, add_page, &lexicon->pages, err);
}

void rx_lexicon_store(json_object *metadata, const rx_lexicon *lexicon)
{
    if (lexicon->pages.words.count) rx_metadata_set_table(metadata, "pages", &lexicon->pages);
    rx_metadata_set_table(metadata, "labels", &lexicon->labels);
    rx_json_set_text(metadata, "has_negative", lexicon->has_negative ? "true" : "false");
    rx_json_set_text(metadata, "inverse", lexicon->inverse ? "true" : "false");
    rx_json_set_text(metadata, "typed", lexicon->typed ? "true" : "false");
    rx_metadata_set_table(metadata, "tags", &lexicon->tags);
    rx_metadata_set_table(metadata, "words", &lexicon->words);
}

static bool is_true(json_object *metadata, const char *key)
{
    const char *text = rx_json_get_text(metadata, key);
    return text && strcmp(text, "true") == 0;
}

rx_status rx_lexicon_restore(rx_lexicon *lexicon, json_object *metadata, rx_error *err)
{
    lexicon->has_negative = is_true(metadata, "has_negative");
    lexicon->inverse = is_true(metadata, "inverse");
    lexicon->typed = is_true(metadata, "typed");
    if (rx_json_get_text(metadata, "pages"))
        RX_TRY(rx_metadata_get_table(&lexicon->pages, metadata, "pages", err));
    RX_TRY(rx_metadata_get_table(&lexicon->labels, metadata, "labels", err));
    RX_TRY(rx_metadata_get_table(&lexicon->tags, metadata, "tags", err));
    return rx_metadata_get_table(&lexicon->words, metadata, "words", err);
}

void rx_lexicon_free(rx_lexicon *lexicon)
{
    rx_table_free(&lexicon->words);
    rx_table_free(&lexicon->tags);
    rx_table_free(&lexicon->labels);
    rx_table_free(&lexicon->pages);
}

static size_t relations_of(const rx_lexicon *lexicon)
{
    return lexicon->labels.words.count - lexicon->has_negative;
}

size_t rx_lexicon_classes(const rx_lexicon *lexicon)
{
    return lexicon->labels.words.count + (lexicon->inverse ? relations_of(lexicon) : 0);
}

size_t rx_lexicon_mirror(const rx_lexicon *lexicon, size_t class)
{
    if (class >= lexicon->labels.words.count) return class - relations_of(lexicon);
    return class < lexicon->has_negative ? class : class + relations_of(lexicon);
}

rx_label rx_lexicon_label(const rx_lexicon *lexicon, size_t class)
{
    bool reversed = class >= lexicon->labels.words.count;
    size_t label = reversed ? rx_lexicon_mirror(lexicon, class) : class;
    return (rx_label){lexicon->labels.words.at[label], reversed};
}

uint32_t rx_lexicon_class(const rx_lexicon *lexicon, uint32_t label, bool reversed)
{
    if (label >= lexicon->labels.words.count || (reversed && !lexicon->inverse)) return RX_NO_ID;
    return reversed ? (uint32_t)rx_lexicon_mirror(lexicon, label) : label;
}

rx_status rx_codebook_init(rx_codebook *book, const rx_lexicon *lexicon,
                           const rx_dataset_info *data, rx_error *err)
{
    *book = (rx_codebook){.lexicon = lexicon};
    if (!data) return RX_OK;
    book->words = calloc(data->words.words.count + 1, sizeof *book->words);
    book->tags = calloc(data->tags.words.count + 1, sizeof *book->tags);
    return book->words && book->tags ? RX_OK : RX_NO_MEMORY(err, "the vocabulary");
}

static int32_t look_up(const rx_table *table, _Atomic(int32_t) *known, rx_word word, bool any_case)
{
    if (!word.text) return RX_UNKNOWN;
    known = known && word.id != RX_NO_ID ? known + word.id : NULL;
    int32_t id = known ? atomic_load_explicit(known, memory_order_relaxed) - 1 : -1;
    if (id >= 0) return id;
    uint32_t found =
        any_case ? rx_lookup_word(table, word) : rx_table_find(table, word.text, word.size);
    id = found == RX_NO_ID ? RX_UNKNOWN : (int32_t)found;
    if (known) atomic_store_explicit(known, id + 1, memory_order_relaxed);
    return id;
}

int32_t rx_codebook_word(const rx_codebook *book, rx_word word)
{
    return look_up(&book->lexicon->words, book->words, word, true);
}

int32_t rx_codebook_tag(const rx_codebook *book, rx_word tag)
{
    return look_up(&book->lexicon->tags, book->tags, tag, false);
}

void rx_codebook_free(rx_codebook *book)
{
    free(book->words);
    free(book->tags);
}
