#include "base/system.h"
#include "model/network.h"

#include <stdlib.h>
#include <xxhash.h>

static const rx_architecture *const architectures[] = {
    [RX_ENRICHED] = &rx_enriched,
    [RX_CAPSULE] = &rx_capsule,
    [RX_PCNN] = &rx_pcnn,
    [RX_TAGGER] = &rx_tagger,
};

void rx_model_options_fit(rx_model_options *options, const rx_dataset_info *data)
{
    options->context_size = options->contextual ? data->context_size : 0;
    options->wikipedia_size = options->wikipedia ? data->wikipedia_size : 0;
    architectures[options->architecture]->trim(options);
    if (options->contextual && options->context_size != data->context_size)
        rx_note("training without the data's contextual vectors, which this network does not read");
    if (data->vector_size) options->word_size = data->vector_size;
    const struct {
        const char *name;
        bool present;
        size_t *sizes[2];
    } features[] = {
        {"POS tags", data->has_pos, {&options->pos_size, &options->pos_size}},
        {"NER tags", data->has_ner, {&options->ner_size, &options->ner_size}},
        {"dependency heads", data->has_heads, {&options->hops_size, &options->path_size}},
        {"entity types", data->has_types, {&options->type_size, &options->type_size}}};
    char missing[80] = "";
    for (size_t i = 0, used = 0; i < RX_COUNT(features); i++) {
        if (features[i].present || !(*features[i].sizes[0] || *features[i].sizes[1])) continue;
        *features[i].sizes[0] = *features[i].sizes[1] = 0;
        used += (size_t)snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "",
                                 features[i].name);
    }
    if (*missing)
        rx_note("training without %s, which the data lacks; 'relix annotate' adds them", missing);
}

rx_status rx_model_check_data(const rx_model *model, const rx_dataset_info *data, rx_error *err)
{
    size_t wanted = model->options.context_size;
    if (wanted && wanted != data->context_size)
        return RX_FAIL(err, RX_EINPUT, RX_CONTEXT_FORMAT "; import it with --train-context", wanted,
                       "the data", data->context_size);
    return RX_OK;
}

rx_status rx_model_declare(rx_model *model, rx_error *err)
{
    model->architecture = architectures[model->options.architecture];
    model->architecture->trim(&model->options);
    model->layers = calloc(1, model->architecture->size);
    if (!model->layers) return RX_NO_MEMORY(err, "a model");
    model->params = (rx_params){.k = model->k, .rate = 1};
    model->architecture->declare(model);
    rx_params_add_sparse(&model->params, &model->words, model->vocabulary.words.words.count,
                         model->options.word_size, (rx_initial){RX_UNIFORM, 1}, RX_ROW_A_STRING,
                         "words");
    model->params.frozen = true;
    rx_params_add(&model->params, &model->pages, model->vocabulary.pages.words.count,
                  model->options.wikipedia_size, (rx_initial){RX_CONSTANT, 0}, RX_ROW_A_STRING,
                  "pages", "weight");
    if (model->pages.cols != model->options.wikipedia_size)
        return RX_FAIL(err, RX_EINPUT, "the model lacks the pages that its options call for");
    return RX_OK;
}

typedef struct {
    const rx_model *model;
    const rx_dataset_info *data;
    rx_mat words, pages; /* on the host */
} vector_sink;

static void set_vector(void *context, uint32_t word, const float *vector)
{
    const vector_sink *sink = context;
    rx_word w = sink->data->words.words.at[word];
    uint32_t row = rx_table_find(&sink->model->vocabulary.words, w.text, w.size);
    memcpy(rx_row(sink->words, row), vector, sink->words.cols * sizeof *vector);
}

static rx_status set_page(void *context, rx_word key, const float *vector, rx_error *err)
{
    (void)err;
    const vector_sink *sink = context;
    uint32_t row = rx_table_find(&sink->model->vocabulary.pages, key.text, key.size);
    memcpy(rx_row(sink->pages, row), vector, sink->pages.cols * sizeof *vector);
    return RX_OK;
}

/* The vectors come a row at a time, so a device's two tables are filled on the host. */
static rx_status read_vectors(const rx_model *model, const rx_dataset *data, rx_error *err)
{
    const rx_kernels *k = model->k;
    vector_sink sink = {model, rx_dataset_about(data), model->words, model->pages};
    bool words = sink.data->vector_size == model->words.cols;
    if (!words && !model->pages.cols) return RX_OK;
    rx_mat all = model->params.all;
    size_t bytes = (size_t)(all.data + all.cols - model->words.data) * sizeof(float);
    if (k->device) {
        if (!(sink.words.data = malloc(bytes))) return RX_NO_MEMORY(err, "the vectors");
        k->download(sink.words.data, model->words.data, bytes);
        if (sink.pages.cols)
            sink.pages.data = sink.words.data + (model->pages.data - model->words.data);
    }
    rx_status s = words ? rx_dataset_vectors(data, set_vector, &sink, err) : RX_OK;
    if (s == RX_OK && sink.pages.cols) s = rx_dataset_entity_vectors(data, set_page, &sink, err);
    if (k->device) {
        k->upload(model->words.data, sink.words.data, bytes);
        free(sink.words.data);
    }
    return s;
}

/* Copies the rows, or columns, of the classes that both models have. */
static void inherit_classes(const rx_model *model, const rx_param *to, const rx_model *from,
                            rx_mat old)
{
    rx_mat (*slice)(rx_mat, size_t, size_t) = to->axis == RX_ROW_A_CLASS ? rx_rows : rx_cols;
    for (size_t c = 0; c < rx_vocabulary_classes(&model->vocabulary); c++) {
        rx_label label = rx_vocabulary_label(&model->vocabulary, c);
        uint32_t id = rx_table_find(&from->vocabulary.labels, label.name.text, label.name.size);
        if (c == 0 && model->vocabulary.has_negative && from->vocabulary.has_negative) id = 0;
        uint32_t was = rx_vocabulary_class(&from->vocabulary, id, label.reversed);
        if (was != RX_NO_ID) model->k->copy(slice(*to->view, c, 1), slice(old, was, 1), RX_SET);
    }
}

static rx_status inherit(const rx_model *model, const rx_model *from, rx_error *err)
{
    for (size_t i = 0; i < model->params.tensors.count; i++) {
        const rx_param *to = &model->params.tensors.at[i],
                       *was = rx_params_find(&from->params, to->name);
        if (!was || (to->axis != RX_COLUMN_A_CLASS && to->view->cols != was->view->cols) ||
            (to->axis == RX_FIXED && to->view->rows != was->view->rows))
            return RX_FAIL(err, RX_EINPUT,
                           "--init: the model's %s does not fit; the options, the annotations and "
                           "the size of the word vectors must be those that it was trained with",
                           to->name);
        if (to->axis == RX_FIXED || to->axis == RX_ROW_A_STRING)
            model->k->copy(rx_rows(*to->view, 0, was->view->rows), *was->view, RX_SET);
        else
            inherit_classes(model, to, from, *was->view);
    }
    return RX_OK;
}

static rx_status build(rx_model *model, const rx_dataset *data, const rx_model *from, uint64_t seed,
                       rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(data);
    if (!info->train_labels) return RX_FAIL(err, RX_EINPUT, "the data has no training examples");
    RX_TRY(rx_vocabulary_build(&model->vocabulary, info, from ? &from->vocabulary : NULL,
                               model->options.mask, err));
    size_t page_size = model->options.wikipedia_size;
    if (page_size && page_size != info->wikipedia_size)
        return RX_FAIL(err, RX_EINPUT,
                       "--init: the model has entity vectors of size %zu; import the data with "
                       "those as --entities",
                       page_size);
    if (page_size)
        RX_TRY(rx_vocabulary_add_entities(&model->vocabulary, data, from ? &from->vocabulary : NULL,
                                          err));
    RX_TRY(rx_model_declare(model, err));
    RX_TRY(rx_model_check_data(model, info, err));
    RX_TRY(rx_params_allocate(&model->params, true, err));
    rx_params_initialise(&model->params, seed);
    RX_TRY(read_vectors(model, data, err));
    if (from) RX_TRY(inherit(model, from, err));
    rx_model_refresh(model, 1);
    return model->k->sync(err);
}

rx_status rx_model_create(rx_model **out, const rx_model_options *options, const rx_dataset *data,
                          const rx_model *from, uint64_t seed, const rx_kernels *kernels,
                          rx_error *err)
{
    rx_model *model = *out = calloc(1, sizeof *model);
    if (!model) return RX_NO_MEMORY(err, "a model");
    model->options = *options;
    model->k = kernels;
    model->decision = rx_decision_plain(false);
    rx_status s = build(model, data, from, seed, err);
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
    bool tags = model->architecture->tag_loss != NULL;
    return (rx_model_traits){.level = (rx_level)o->level,
                             .finds_mentions = tags,
                             .scores_pairs = !tags,
                             .exclusive = !model->margin,
                             .attends_bags = model->attends_bags,
                             .has_attention = model->has_attention,
                             .two_pairs = o->two_pairs,
                             .reads_types =
                                 !tags && (o->type_size || (o->mask && model->vocabulary.typed)),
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
    rx_json_set_count(about, "vocabulary", vocabulary->words.words.count);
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
    free(model->layers);
    free(model);
}
