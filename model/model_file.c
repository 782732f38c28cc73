/* A model as one safetensors file: the tensors by name, and everything else in the metadata. */
#include "base/safetensors.h"
#include "base/system.h"
#include "model/network.h"

#include <stdlib.h>

enum { LARGE_MODEL = 10 << 20, MOST_PACKERS = 8 }; /* weights; threads that pack them on loading */

static const rx_file_format format = {"relix-model", 2};

rx_status rx_model_save(const rx_model *model, const char *path, rx_error *err)
{
    json_object *metadata = json_object_new_object(), *options = json_object_new_object();
    rx_options_json(options, rx_model_option_table, &model->options);
    rx_json_set_text(metadata, "options", rx_json_line(options));
    rx_decision_store(metadata, &model->decision);
    rx_vocabulary_store(metadata, &model->vocabulary);

    const rx_params *params = &model->params;
    rx_tensor *tensors = calloc(params->tensors.count + 1, sizeof *tensors);
    for (size_t i = 0; tensors && i < params->tensors.count; i++) {
        rx_mat w = *params->tensors.at[i].view;
        tensors[i] = (rx_tensor){params->tensors.at[i].name, w.data, w.rows, w.cols, RX_DTYPE_F32,
                                 model->k->download};
    }
    size_t count = params->tensors.count;
    if (tensors && model->pretrained.tokenizer)
        tensors[count++] = rx_pretrained_store(metadata, &model->pretrained);
    rx_status s =
        tensors ? rx_safetensors_write(path, format, metadata, tensors, count, model->k->sync, err)
                : RX_NO_MEMORY(err, path);
    free(tensors);
    json_object_put(options);
    json_object_put(metadata);
    return s;
}

static rx_status read_settings(rx_model *model, json_object *metadata, rx_error *err)
{
    const char *text = rx_json_get_text(metadata, "options");
    if (!text) return RX_FAIL(err, RX_EINPUT, "it lacks its options");

    json_object *options;
    RX_TRY(rx_json_parse(&options, text, strlen(text), "options", err));
    rx_options set = {0};
    rx_model_options stored;
    rx_options_add(&set, "", rx_model_option_table, &stored);
    rx_status s = rx_options_load(&set, options, RX_FROM_FILE, err);
    if (s == RX_OK) s = rx_model_set_options(model, &stored, err);
    rx_options_free(&set);
    json_object_put(options);
    if (s == RX_EINPUT) rx_error_prefix(err, "it may be from a later relix");
    RX_TRY(s);
    RX_TRY(rx_vocabulary_restore(&model->vocabulary, metadata,
                                 !rx_network_of(&model->options).pair_head, err));
    /* Version 1 does not say whether a pair had several relations. Bags and all pairs often do. */
    bool several = model->options.level == RX_BAG_LEVEL || model->vocabulary.inverse;
    return rx_decision_restore(&model->decision, metadata, several, err);
}

static rx_status read_model(rx_model *model, const rx_safetensors *file, rx_error *err)
{
    rx_status s = read_settings(model, file->metadata, err);
    if (s == RX_OK && rx_model_options_pretrained(&model->options))
        s = rx_pretrained_restore(&model->pretrained, file, err);
    if (s != RX_OK) {
        rx_error_prefix(err, "%s", file->name);
        return s;
    }
    RX_TRY(rx_model_declare(model, err));
    size_t count = rx_params_count(&model->params);
    if (count != file->floats)
        return RX_FAIL(err, RX_EINPUT, "%s: it has %zu weights where its options call for %zu",
                       file->name, file->floats, count);
    RX_TRY(rx_params_allocate(&model->params, false, err));
    for (size_t i = 0; i < model->params.tensors.count; i++) {
        const rx_param *t = &model->params.tensors.at[i];
        RX_TRY(rx_safetensors_read(file, t->name, t->view->data, t->view->rows, t->view->cols,
                                   model->k->upload, err));
    }
    rx_model_refresh(model, count > LARGE_MODEL ? rx_min(rx_cores(), MOST_PACKERS) : 1);
    return model->k->sync(err);
}

rx_status rx_model_parse(rx_model **out, rx_bytes bytes, const char *name,
                         const rx_kernels *kernels, rx_error *err)
{
    rx_model *model = *out = calloc(1, sizeof *model);
    if (!model) return RX_NO_MEMORY(err, name);
    model->k = kernels;
    rx_safetensors file;
    rx_status s = rx_safetensors_open(&file, bytes, name, format, err);
    if (s == RX_OK) s = read_model(model, &file, err);
    rx_safetensors_close(&file);
    if (s != RX_OK) {
        rx_model_destroy(model);
        *out = NULL;
    }
    return s;
}

rx_status rx_model_load(rx_model **out, const char *path, const rx_kernels *kernels, rx_error *err)
{
    *out = NULL;
    rx_bytes bytes;
    RX_TRY(rx_file_map(&bytes, path, err));
    rx_status s = rx_model_parse(out, bytes, path, kernels, err);
    rx_file_unmap(&bytes);
    return s;
}
