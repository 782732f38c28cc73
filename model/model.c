#include "base/system.h"
#include "model/layers/wide.h"

#include <stdlib.h>
#include <xxhash.h>

rx_status rx_model_check_data(const rx_model *model, const rx_dataset_info *data, rx_error *err)
{
    size_t wanted = model->options.context_size;
    if (wanted && wanted != data->context_size)
        return RX_FAIL(err, RX_EINPUT, RX_CONTEXT_FORMAT "; import it with --train-context", wanted,
                       "the data", data->context_size);
    return RX_OK;
}

typedef struct {
    const rx_model *model;
    const rx_dataset_info *data;
    rx_mat table; /* on the host */
} vector_sink;

static void set_vector(void *context, uint32_t word, const float *vector)
{
    const vector_sink *sink = context;
    rx_word w = sink->data->words.words.at[word];
    uint32_t row = rx_table_find(&sink->model->vocabulary.words, w.text, w.size);
    memcpy(rx_row(sink->table, row), vector, sink->table.cols * sizeof *vector);
}

static rx_status set_page(void *context, rx_word key, const float *vector, rx_error *err)
{
    (void)err;
    const vector_sink *sink = context;
    uint32_t row = rx_table_find(&sink->model->vocabulary.pages, key.text, key.size);
    memcpy(rx_row(sink->table, row), vector, sink->table.cols * sizeof *vector);
    return RX_OK;
}

/* The vectors come a row at a time, so a device's table is filled on the host. */
static rx_status read_vectors(const rx_model *model, const rx_dataset *data, rx_mat table,
                              bool of_words, rx_error *err)
{
    const rx_kernels *k = model->k;
    vector_sink sink = {model, rx_dataset_about(data), table};
    size_t bytes = table.rows * table.cols * sizeof(float);
    if (k->device) {
        if (!(sink.table.data = malloc(bytes))) return RX_NO_MEMORY(err, "the vectors");
        k->download(sink.table.data, table.data, bytes);
    }
    rx_status s = of_words ? rx_dataset_vectors(data, set_vector, &sink, err)
                           : rx_dataset_entity_vectors(data, set_page, &sink, err);
    if (k->device) {
        k->upload(table.data, sink.table.data, bytes);
        free(sink.table.data);
    }
    return s;
}

static rx_status build(rx_model *model, const rx_dataset *data, const rx_model *from, uint64_t seed,
                       rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(data);
    if (!info->train_labels) return RX_FAIL(err, RX_EINPUT, "the data has no training examples");
    rx_network network = rx_network_of(&model->options);
    bool pretrained = rx_model_options_pretrained(&model->options);
    unsigned needs =
        (pretrained ? 0U : RX_NEEDS_WORDS) | (model->options.mask ? RX_NEEDS_MASKS : 0U) |
        (network.mention_head ? RX_NEEDS_TYPES : 0U) | (network.pair_head ? RX_NEEDS_LABELS : 0U);
    RX_TRY(
        rx_vocabulary_build(&model->vocabulary, info, from ? &from->vocabulary : NULL, needs, err));
    if (network.mention_head)
        RX_TRY(rx_affixes_learn(&model->vocabulary.affixes,
                                pretrained ? NULL : &model->vocabulary.words,
                                from ? &from->vocabulary.affixes : NULL, data, err));
    if (pretrained)
        RX_TRY(from ? rx_pretrained_copy(&model->pretrained, &from->pretrained, err)
                    : rx_pretrained_open(&model->pretrained, model->options.encoder, err));
    size_t page_size = model->options.wikipedia_size;
    if (page_size && page_size != info->wikipedia_size)
        return RX_FAIL(err, RX_EINPUT,
                       "--init: the model has entity vectors of size %zu; import the data with "
                       "those as --entities",
                       page_size);
    if (page_size)
        RX_TRY(rx_vocabulary_add_entities(&model->vocabulary, data, from ? &from->vocabulary : NULL,
                                          err));
    if (model->options.wide > 0) RX_TRY(rx_wide_collect(model, data, from, err));
    RX_TRY(rx_model_declare(model, err));
    RX_TRY(rx_model_check_data(model, info, err));
    RX_TRY(rx_params_allocate(&model->params, true, err));
    rx_params_initialise(&model->params, seed);
    if (pretrained && !from) RX_TRY(rx_pretrained_load(&model->pretrained, &model->params, err));
    if (!pretrained && info->vector_size == model->words.cols)
        RX_TRY(read_vectors(model, data, model->words, true, err));
    if (model->pages.cols) RX_TRY(read_vectors(model, data, model->pages, false, err));
    if (from) RX_TRY(rx_model_inherit(model, from, err));
    rx_model_refresh(model, 1);
    return model->k->sync(err);
}

rx_status rx_model_set_options(rx_model *model, const rx_model_options *options, rx_error *err)
{
    model->options = *options;
    if (!options->encoder) return RX_OK;
    model->options.encoder = rx_arena_printf(&model->memory, "%s", options->encoder);
    return model->options.encoder ? RX_OK : RX_NO_MEMORY(err, "a model");
}

rx_status rx_model_create(rx_model **out, const rx_model_options *options, const rx_dataset *data,
                          const rx_model *from, uint64_t seed, const rx_kernels *kernels,
                          rx_error *err)
{
    rx_model *model = *out = calloc(1, sizeof *model);
    if (!model) return RX_NO_MEMORY(err, "a model");
    model->k = kernels;
    model->decision = rx_decision_plain(false);
    rx_status s = rx_model_set_options(model, options, err);
    if (s == RX_OK) s = build(model, data, from, seed, err);
    if (s != RX_OK) {
        rx_model_destroy(model);
        *out = NULL;
    }
    return s;
}

const rx_model_options *rx_model_settings(const rx_model *model)
{
    return &model->options;
}

rx_mat rx_model_weights(const rx_model *model)
{
    return model->params.all;
}

void rx_model_refresh(rx_model *model, size_t threads)
{
    rx_params_pack(&model->params, true, threads);
    model->revision++;
}

void rx_model_refresh_trained(rx_model *model, size_t threads)
{
    rx_params_pack(&model->params, false, threads);
    model->revision++;
}

uint64_t rx_model_hash(const rx_model *model)
{
    float values[8192];
    uint64_t hash = 0;
    rx_mat all = model->params.all;
    for (size_t first = 0; first < all.cols; first += RX_COUNT(values)) {
        size_t bytes = rx_min(RX_COUNT(values), all.cols - first) * sizeof *values;
        model->k->download(values, all.data + first, bytes);
        hash = XXH3_64bits_withSeed(values, bytes, hash);
    }
    return hash;
}

rx_model_traits rx_model_traits_of(const rx_model *model)
{
    const rx_model_options *o = &model->options;
    bool finds = model->network.mention_head != NULL;
    return (rx_model_traits){.level = (rx_level)o->level,
                             .finds_mentions = finds,
                             .scores_pairs = model->network.pair_head != NULL,
                             .exclusive = model->loss == RX_SOFTMAX_LOSS,
                             .attends_bags = model->attends_bags,
                             .has_attention = model->has_attention,
                             .two_pairs = o->two_pairs,
                             .reads_types = !finds && (o->type_size || o->typed_marks ||
                                                       (o->mask && model->vocabulary.typed)),
                             .reads_names = o->wikipedia_size > 0};
}

const rx_vocabulary *rx_model_vocabulary(const rx_model *model)
{
    return &model->vocabulary;
}

const rx_decision *rx_model_decision(const rx_model *model)
{
    return &model->decision;
}

void rx_model_set_decision(rx_model *model, const rx_decision *decision)
{
    model->decision = *decision;
}

json_object *rx_model_describe(const rx_model *model)
{
    const rx_vocabulary *vocabulary = &model->vocabulary;
    json_object *about = json_object_new_object(), *labels = json_object_new_array();
    json_object *options = json_object_new_object();
    for (size_t i = 0; i < vocabulary->labels.words.count; i++)
        json_object_array_add(labels, json_object_new_string(vocabulary->labels.words.at[i].text));
    rx_options_json(options, rx_model_option_table, &model->options);
    rx_json_set_count(about, "weights", rx_params_count(&model->params));
    rx_json_set_count(about, "vocabulary", model->words.rows);
    rx_json_set_text(about, "negative",
                     vocabulary->has_negative ? vocabulary->labels.words.at[0].text : NULL);
    json_object_object_add(about, "labels", labels);
    rx_json_set_real(about, "threshold", model->decision.threshold);
    json_object_object_add(about, "several", json_object_new_boolean(model->decision.several));
    json_object_object_add(about, "options", options);
    return about;
}

void rx_model_destroy(rx_model *model)
{
    if (!model) return;
    rx_params_free(&model->params);
    rx_vocabulary_free(&model->vocabulary);
    rx_pretrained_free(&model->pretrained);
    rx_arena_free(&model->memory);
    free(model);
}
