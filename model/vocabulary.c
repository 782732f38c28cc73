#include "model/vocabulary.h"

#include "base/safetensors.h"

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

static mask_word mask_of(const rx_vocabulary *vocabulary, int role, int32_t type)
{
    mask_word word;
    snprintf(word.text, sizeof word.text, "%s-%s", role ? "OBJ" : "SUBJ",
             vocabulary->tags.words.at[type].text);
    return word;
}

int32_t rx_vocabulary_mask(const rx_vocabulary *vocabulary, int role, int32_t type)
{
    mask_word word = mask_of(vocabulary, role, type);
    uint32_t id = rx_table_find(&vocabulary->words, word.text, strlen(word.text));
    return id == RX_NO_ID ? RX_UNKNOWN : (int32_t)id;
}

uint32_t rx_vocabulary_type(const rx_vocabulary *vocabulary, const rx_mention *mention)
{
    if (!vocabulary->typed) return 0;
    return mention->type.text
               ? rx_table_find(&vocabulary->types, mention->type.text, mention->type.size)
               : RX_NO_ID;
}

rx_status rx_vocabulary_build(rx_vocabulary *vocabulary, const rx_dataset_info *data,
                              const rx_vocabulary *from, unsigned needs, rx_error *err)
{
    vocabulary->has_negative = data->has_negative && needs & RX_NEEDS_LABELS;
    vocabulary->inverse = data->all_pairs && !(needs & RX_NEEDS_TYPES);
    vocabulary->typed = data->has_types;
    RX_TRY(rx_table_add(&vocabulary->words, NULL, unknown, strlen(unknown), err));
    RX_TRY(rx_table_add(&vocabulary->tags, NULL, unknown, strlen(unknown), err));
    if (from) {
        RX_TRY(add_all(&vocabulary->words, &from->words, from->words.words.count, err));
        RX_TRY(add_all(&vocabulary->tags, &from->tags, from->tags.words.count, err));
    }
    RX_TRY(add_all(&vocabulary->words, &data->words, needs & RX_NEEDS_WORDS ? data->vocabulary : 0,
                   err));
    RX_TRY(add_all(&vocabulary->tags, &data->tags, data->train_tags, err));
    for (size_t i = 0; needs & RX_NEEDS_MASKS && i < 2 * vocabulary->tags.words.count; i++) {
        mask_word word = mask_of(vocabulary, (int)(i % 2), (int32_t)(i / 2));
        RX_TRY(rx_table_add(&vocabulary->words, NULL, word.text, strlen(word.text), err));
    }
    size_t types = needs & RX_NEEDS_TYPES || data->has_types ? data->types.words.count : 0;
    if (from && !(needs & RX_NEEDS_TYPES))
        RX_TRY(add_all(&vocabulary->types, &from->types, from->types.words.count, err));
    RX_TRY(add_all(&vocabulary->types, &data->types, types, err));
    if (!(needs & RX_NEEDS_LABELS)) return add_all(&vocabulary->labels, &data->types, types, err);
    RX_TRY(add_all(&vocabulary->symmetric, &data->symmetric, data->symmetric.words.count, err));
    return add_all(&vocabulary->labels, &data->labels, data->train_labels, err);
}

static rx_status add_page(void *pages, rx_word key, const float *vector, rx_error *err)
{
    (void)vector;
    return rx_table_add(pages, NULL, key.text, key.size, err);
}

rx_status rx_vocabulary_add_entities(rx_vocabulary *vocabulary, const rx_dataset *data,
                                     const rx_vocabulary *from, rx_error *err)
{
    RX_TRY(rx_table_add(&vocabulary->pages, NULL, unknown, strlen(unknown), err));
    if (from) RX_TRY(add_all(&vocabulary->pages, &from->pages, from->pages.words.count, err));
    return rx_dataset_entity_vectors(data, add_page, &vocabulary->pages, err);
}

void rx_vocabulary_store(json_object *metadata, const rx_vocabulary *vocabulary)
{
    if (vocabulary->pages.words.count) rx_metadata_set_table(metadata, "pages", &vocabulary->pages);
    if (vocabulary->features.words.count)
        rx_metadata_set_table(metadata, "features", &vocabulary->features);
    if (vocabulary->symmetric.words.count)
        rx_metadata_set_table(metadata, "symmetric", &vocabulary->symmetric);
    if (vocabulary->types.words.count) rx_metadata_set_table(metadata, "types", &vocabulary->types);
    rx_affixes_store(metadata, &vocabulary->affixes);
    rx_metadata_set_table(metadata, "labels", &vocabulary->labels);
    rx_json_set_text(metadata, "has_negative", vocabulary->has_negative ? "true" : "false");
    rx_json_set_text(metadata, "inverse", vocabulary->inverse ? "true" : "false");
    rx_json_set_text(metadata, "typed", vocabulary->typed ? "true" : "false");
    rx_metadata_set_table(metadata, "tags", &vocabulary->tags);
    rx_metadata_set_table(metadata, "words", &vocabulary->words);
}

static bool is_true(json_object *metadata, const char *key)
{
    const char *text = rx_json_get_text(metadata, key);
    return text && strcmp(text, "true") == 0;
}

rx_status rx_vocabulary_restore(rx_vocabulary *vocabulary, json_object *metadata,
                                bool labels_are_types, rx_error *err)
{
    vocabulary->has_negative = is_true(metadata, "has_negative");
    vocabulary->inverse = is_true(metadata, "inverse");
    vocabulary->typed = is_true(metadata, "typed");
    if (rx_json_get_text(metadata, "pages"))
        RX_TRY(rx_metadata_get_table(&vocabulary->pages, metadata, "pages", err));
    if (rx_json_get_text(metadata, "features"))
        RX_TRY(rx_metadata_get_table(&vocabulary->features, metadata, "features", err));
    if (rx_json_get_text(metadata, "symmetric"))
        RX_TRY(rx_metadata_get_table(&vocabulary->symmetric, metadata, "symmetric", err));
    if (labels_are_types || rx_json_get_text(metadata, "types"))
        RX_TRY(rx_metadata_get_table(&vocabulary->types, metadata,
                                     labels_are_types ? "labels" : "types", err));
    RX_TRY(rx_affixes_restore(&vocabulary->affixes, metadata, err));
    RX_TRY(rx_metadata_get_table(&vocabulary->labels, metadata, "labels", err));
    RX_TRY(rx_metadata_get_table(&vocabulary->tags, metadata, "tags", err));
    return rx_metadata_get_table(&vocabulary->words, metadata, "words", err);
}

void rx_vocabulary_free(rx_vocabulary *vocabulary)
{
    rx_table_free(&vocabulary->words);
    rx_table_free(&vocabulary->tags);
    rx_table_free(&vocabulary->labels);
    rx_table_free(&vocabulary->pages);
    rx_table_free(&vocabulary->symmetric);
    rx_table_free(&vocabulary->features);
    rx_table_free(&vocabulary->types);
    rx_affixes_free(&vocabulary->affixes);
}

static size_t relations_of(const rx_vocabulary *vocabulary)
{
    return vocabulary->labels.words.count - vocabulary->has_negative;
}

size_t rx_vocabulary_classes(const rx_vocabulary *vocabulary)
{
    return vocabulary->labels.words.count + (vocabulary->inverse ? relations_of(vocabulary) : 0);
}

size_t rx_vocabulary_mirror(const rx_vocabulary *vocabulary, size_t class)
{
    if (class >= vocabulary->labels.words.count) return class - relations_of(vocabulary);
    return class < vocabulary->has_negative ? class : class + relations_of(vocabulary);
}

rx_label rx_vocabulary_label(const rx_vocabulary *vocabulary, size_t class)
{
    bool reversed = class >= vocabulary->labels.words.count;
    size_t label = reversed ? rx_vocabulary_mirror(vocabulary, class) : class;
    return (rx_label){vocabulary->labels.words.at[label], reversed};
}

uint32_t rx_vocabulary_class(const rx_vocabulary *vocabulary, uint32_t label, bool reversed)
{
    if (label >= vocabulary->labels.words.count || (reversed && !vocabulary->inverse))
        return RX_NO_ID;
    return reversed ? (uint32_t)rx_vocabulary_mirror(vocabulary, label) : label;
}

rx_status rx_id_cache_init(rx_id_cache *book, const rx_vocabulary *vocabulary,
                           const rx_dataset_info *data, rx_error *err)
{
    *book = (rx_id_cache){.vocabulary = vocabulary};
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

int32_t rx_id_cache_word(const rx_id_cache *book, rx_word word)
{
    return look_up(&book->vocabulary->words, book->words, word, true);
}

int32_t rx_id_cache_tag(const rx_id_cache *book, rx_word tag)
{
    return look_up(&book->vocabulary->tags, book->tags, tag, false);
}

void rx_id_cache_free(rx_id_cache *book)
{
    free(book->words);
    free(book->tags);
}
