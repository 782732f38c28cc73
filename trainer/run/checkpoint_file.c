#include "trainer/run/checkpoint_file.h"

#include "base/safetensors.h"
#include "model/network.h"

#include <stdlib.h>
#include <xxhash.h>

static const rx_file_format format = {"relix-checkpoint", 2};

enum { ROWS = 1 + RX_MOMENTS };
static const char *const prefixes[ROWS] = {"", "first_moment/", "second_moment/"};

static size_t size_of(const rx_param *t)
{
    return t->view->rows * t->view->cols;
}

/* Where a row of the snapshot holds the tensor, or NULL if it does not. */
static float *values_of(const rx_snapshot *s, size_t row, const rx_param *t)
{
    float *all = row ? s->moments[row - 1] : s->weights;
    if (!all || (row && t->learning == RX_FROZEN)) return NULL;
    return all + (t->view->data - s->params->all.data);
}

rx_status rx_checkpoint_write(const char *path, const rx_position *at, const rx_snapshot *snapshot,
                              rx_error *err)
{
    const rx_param *first = snapshot->params->tensors.at,
                   *end = first + snapshot->params->tensors.count;
    RX_ARRAY(rx_tensor) tensors = {0};
    rx_arena names = {0};
    rx_status s = RX_OK;
    for (size_t row = 0; row < ROWS; row++)
        for (const rx_param *t = first; s == RX_OK && t < end; t++) {
            rx_tensor tensor = {rx_arena_printf(&names, "%s%s", prefixes[row], t->name),
                                values_of(snapshot, row, t), t->view->rows, t->view->cols,
                                .dtype = RX_DTYPE_F32};
            if (tensor.data)
                s = tensor.name ? RX_PUSH(tensors, err, tensor) : RX_NO_MEMORY(err, path);
        }
    json_object *position = rx_position_json(at), *metadata = json_object_new_object();
    rx_json_set_text(metadata, "position", rx_json_line(position));
    if (s == RX_OK)
        s = rx_safetensors_write(path, format, metadata, tensors.at, tensors.count, NULL, err);
    json_object_put(position);
    json_object_put(metadata);
    rx_arena_free(&names);
    free(tensors.at);
    return s;
}

static rx_status read_named(const rx_snapshot *s, const rx_safetensors *file, rx_error *err)
{
    for (size_t row = 0; row < ROWS; row++)
        for (size_t i = 0; i < s->params->tensors.count; i++) {
            const rx_param *t = &s->params->tensors.at[i];
            float *values = values_of(s, row, t);
            if (!values) continue;
            RX_TRY(rx_safetensors_read(file, rx_path_of("%s%s", prefixes[row], t->name).text,
                                       values, t->view->rows, t->view->cols, NULL, err));
        }
    return RX_OK;
}

/* Version 1 has no names. Its tensor "weights" holds the layers in this order, each layer's tensors
 * as they are declared, and each tensor padded to whole lines. "optimiser" has two such rows. */
static const char *const version_1_layers[] = {
    "pos",         "ner",     "types",   "offsets", "hops",  "to_head", "to_tail",
    "to_entities", "bytes",   "speller", "lstm",    "path",  "filters", "attention",
    "primary",     "routing", "output",  "crf",     "words", "pages"};

enum { LINE = 16 };

/* Later models' layers come after all of those. */
static size_t version_1_layer(const rx_param *t)
{
    size_t length = strcspn(t->name, ".0123456789"), i = 0;
    while (i < RX_COUNT(version_1_layers) &&
           (strncmp(t->name, version_1_layers[i], length) != 0 || version_1_layers[i][length]))
        i++;
    return i;
}

/* The tensor that follows `t` in version 1's order: the first after NULL, and NULL after the last.
 */
static const rx_param *next_in_version_1(const rx_params *p, const rx_param *t)
{
    size_t layer = t ? version_1_layer(t) : 0;
    for (t = t ? t + 1 : p->tensors.at; layer <= RX_COUNT(version_1_layers);
         layer++, t = p->tensors.at)
        for (; t < p->tensors.at + p->tensors.count; t++)
            if (version_1_layer(t) == layer) return t;
    return NULL;
}

static rx_status read_version_1(const rx_snapshot *s, const rx_safetensors *file, rx_error *err)
{
    size_t floats = 0;
    for (size_t i = 0; i < s->params->tensors.count; i++)
        floats += rx_round_up(size_of(&s->params->tensors.at[i]), LINE);
    for (size_t row = 0; row < (s->moments[0] ? ROWS : 1); row++) {
        const char *name = row ? "optimiser" : "weights";
        rx_tensor all = rx_safetensors_find(file, name);
        size_t wanted = row ? RX_MOMENTS * floats : floats, at = row ? (row - 1) * floats : 0;
        if (all.dtype != RX_DTYPE_F32 || all.rows * all.cols != wanted)
            return RX_FAIL(err, RX_EINPUT, "%s has no F32 tensor '%s' of %zu values", file->name,
                           name, wanted);
        for (const rx_param *t = NULL; (t = next_in_version_1(s->params, t));
             at += rx_round_up(size_of(t), LINE))
            if (values_of(s, row, t)) rx_tensor_floats(values_of(s, row, t), all, at, size_of(t));
    }
    return RX_OK;
}

static rx_status read_contents(rx_position *at, const rx_snapshot *snapshot,
                               const rx_safetensors *file, rx_error *err)
{
    const char *text = rx_json_get_text(file->metadata, "position");
    if (!text) return RX_FAIL(err, RX_EINPUT, "%s: it has no position", file->name);
    json_object *json;
    RX_TRY(rx_json_parse(&json, text, strlen(text), file->name, err));
    rx_status s = rx_position_parse(at, json, err);
    json_object_put(json);
    if (s != RX_OK) rx_error_prefix(err, "%s", file->name);
    RX_TRY(s);
    return (file->version == 1 ? read_version_1 : read_named)(snapshot, file, err);
}

rx_status rx_checkpoint_parse(rx_position *at, const rx_snapshot *snapshot, rx_bytes bytes,
                              const char *name, rx_error *err)
{
    rx_safetensors file;
    rx_status s = rx_safetensors_open(&file, bytes, name, format, err);
    if (s == RX_OK ? read_contents(at, snapshot, &file, err) != RX_OK
                   : file.version > format.version)
        s = RX_EFAILED;
    rx_safetensors_close(&file);
    return s;
}

/* XXH3, chained over blocks of version 1's "weights", since saved recipes hold that. */
uint64_t rx_weights_fingerprint(const rx_model *model)
{
    float block[8192];
    size_t used = 0;
    uint64_t hash = 0;
    for (const rx_param *t = NULL; (t = next_in_version_1(&model->params, t));)
        for (size_t at = 0, padded = rx_round_up(size_of(t), LINE), count; at < padded;
             at += count) {
            count = rx_min(padded - at, RX_COUNT(block) - used);
            model->k->download(block + used, t->view->data + at, count * sizeof *block);
            used = (used + count) % RX_COUNT(block);
            if (!used) hash = XXH3_64bits_withSeed(block, sizeof block, hash);
        }
    return used ? XXH3_64bits_withSeed(block, used * sizeof *block, hash) : hash;
}
