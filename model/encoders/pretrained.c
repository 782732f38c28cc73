#include "model/encoders/pretrained.h"

#include "model/encoders/hub.h"

#include <math.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_transformer_config
static const rx_option config_table[] = {RX_TRANSFORMER_CONFIG(RX_OPTION_ROW){0}};

/* One of our layers, and those of a folder whose rows it stacks. A star is a layer's number. */
typedef struct {
    const char *ours, *theirs[3];
} renaming;

static const renaming bert[] = {
    {"pieces", {"embeddings.word_embeddings"}},
    {"norm", {"embeddings.LayerNorm"}},
    {"projection", {"embeddings_project"}},
    {"qkv",
     {"encoder.layer.*.attention.self.query", "encoder.layer.*.attention.self.key",
      "encoder.layer.*.attention.self.value"}},
    {"output", {"encoder.layer.*.attention.output.dense"}},
    {"norm1", {"encoder.layer.*.attention.output.LayerNorm"}},
    {"up", {"encoder.layer.*.intermediate.dense"}},
    {"down", {"encoder.layer.*.output.dense"}},
    {"norm2", {"encoder.layer.*.output.LayerNorm"}},
    {0}};

static const renaming distilbert[] = {
    {"pieces", {"embeddings.word_embeddings"}},
    {"norm", {"embeddings.LayerNorm"}},
    {"qkv",
     {"transformer.layer.*.attention.q_lin", "transformer.layer.*.attention.k_lin",
      "transformer.layer.*.attention.v_lin"}},
    {"output", {"transformer.layer.*.attention.out_lin"}},
    {"norm1", {"transformer.layer.*.sa_layer_norm"}},
    {"up", {"transformer.layer.*.ffn.lin1"}},
    {"down", {"transformer.layer.*.ffn.lin2"}},
    {"norm2", {"transformer.layer.*.output_layer_norm"}},
    {0}};

/* A layer of ours ends with a norm, which here is the next layer's first, or the final one. */
static const renaming modernbert[] = {{"pieces", {"embeddings.tok_embeddings"}},
                                      {"norm", {"embeddings.norm"}},
                                      {"qkv", {"layers.*.attn.Wqkv"}},
                                      {"output", {"layers.*.attn.Wo"}},
                                      {"norm1", {"layers.*.mlp_norm"}},
                                      {"up", {"layers.*.mlp.Wi"}},
                                      {"down", {"layers.*.mlp.Wo"}},
                                      {"norm2", {"layers.*.attn_norm"}},
                                      {0}};

typedef struct rx_family {
    const char *model_type;
    const renaming *names;
    bool after_padding; /* positions start after the padding id */
} family;

static const family families[] = {{"bert", bert, false},
                                  {"electra", bert, false},
                                  {"distilbert", distilbert, false},
                                  {"roberta", bert, true},
                                  {"xlm-roberta", bert, true},
                                  {"camembert", bert, true},
                                  {"modernbert", modernbert, false}};

/* Our keys, and what config.json calls them, as JSON pointers. The last that is there counts. */
static const char *const config_keys[][4] = {
    {"layers", "/num_hidden_layers", "/n_layers"},
    {"width", "/hidden_size", "/dim"},
    {"heads", "/num_attention_heads", "/n_heads"},
    {"inner", "/intermediate_size", "/hidden_dim"},
    {"pieces", "/vocab_size"},
    {"piece_size", "/hidden_size", "/dim", "/embedding_size"},
    {"positions", "/max_position_embeddings"},
    {"epsilon", "/layer_norm_eps", "/norm_eps"},
    {"dropout", "/dropout", "/hidden_dropout_prob", "/mlp_dropout"},
    {"attention_dropout", "/attention_dropout", "/attention_probs_dropout_prob"},
    {"global_every", "/global_attn_every_n_layers"},
    {"local_window", "/local_attention"},
    {"global_theta", "/global_rope_theta", "/rope_parameters/full_attention/rope_theta"},
    {"local_theta", "/global_rope_theta", "/local_rope_theta",
     "/rope_parameters/sliding_attention/rope_theta"}};

/* Keys that, if config.json has them, must have these values. */
static const char *const required[][2] = {
    {"/hidden_act", "gelu"},
    {"/activation", "gelu"},
    {"/hidden_activation", "gelu"},
    {"/is_decoder", "false"},
    {"/mlp_bias", "false"},
    {"/norm_bias", "false"},
    {"/attention_bias", "false"},
    {"/position_embedding_type", "absolute"},
    {"/rope_scaling/type", "default"},
    {"/rope_scaling/rope_type", "default"},
    {"/rope_parameters/full_attention/rope_type", "default"},
    {"/rope_parameters/sliding_attention/rope_type", "default"}};

static rx_status check_config(const rx_transformer_config *c, rx_error *err)
{
    if (!c->layers || !c->width || !c->heads || !c->inner || !c->pieces || !c->piece_size ||
        c->positions < 8)
        return RX_FAIL(err, RX_EINPUT, "it lacks one of the encoder's sizes");
    if (c->width % ((c->modern ? 2 : 1) * c->heads))
        return RX_FAIL(err, RX_EINPUT, "a width of %zu cannot have %zu heads", c->width, c->heads);
    return RX_OK;
}

static rx_status find_family(rx_pretrained *p, json_object *json, rx_error *err)
{
    const char *type = rx_json_get_text(json, "model_type");
    for (p->family = families; strcmp(p->family->model_type, type ? type : "bert") != 0;)
        if (++p->family == families + RX_COUNT(families))
            return RX_FAIL(err, RX_EINPUT,
                           "its model_type is '%s'; relix runs bert, electra, distilbert, roberta, "
                           "xlm-roberta, camembert and modernbert",
                           type);
    for (size_t i = 0; i < RX_COUNT(required); i++) {
        json_object *found = NULL;
        if (json_pointer_get(json, required[i][0], &found) != 0 || !found) continue;
        const char *value = json_object_get_string(found);
        if (strcmp(value, required[i][1]) != 0)
            return RX_FAIL(err, RX_EINPUT, "its %s is '%s'; relix runs only '%s'",
                           required[i][0] + 1, value, required[i][1]);
    }
    return RX_OK;
}

/* Newer files of ModernBERT's list each layer's kind, and the list overrides the period. */
static rx_status read_layer_types(rx_transformer_config *c, json_object *types, rx_error *err)
{
    c->global_every = RX_MOST_ENCODER_LAYERS; /* until a second global layer shows the period */
    for (size_t i = 0; i < c->layers; i++) {
        const char *type = json_object_get_string(json_object_array_get_idx(types, i));
        bool global = type && strcmp(type, "full_attention") == 0;
        if (global && i && i < c->global_every) c->global_every = i;
        if (!type || global != (i % c->global_every == 0))
            return RX_FAIL(err, RX_EINPUT,
                           "its layer_types must have full_attention first, and at even intervals");
    }
    return RX_OK;
}

static rx_status parse_config(rx_pretrained *p, json_object *json, rx_error *err)
{
    RX_TRY(find_family(p, json, err));
    rx_transformer_config *c = &p->config;
    rx_options set = {0};
    rx_options_add(&set, "", config_table, c);
    rx_status s = RX_OK;
    for (size_t i = 0; i < RX_COUNT(config_keys); i++)
        for (size_t j = 1; s == RX_OK && j < RX_COUNT(*config_keys) && config_keys[i][j]; j++) {
            json_object *value;
            if (json_pointer_get(json, config_keys[i][j], &value) != 0 || !value) continue;
            if (rx_options_set(&set, config_keys[i][0], json_object_get_string(value), RX_FROM_FILE,
                               err) != RX_OK)
                s = RX_FAIL(err, RX_EINPUT, "its %s of %s is more or less than relix can run",
                            config_keys[i][j] + 1, json_object_get_string(value));
        }
    rx_options_free(&set);
    RX_TRY(s);
    json_object *padding = rx_json_get(json, "pad_token_id", json_type_int);
    if (p->family->after_padding)
        p->first_position = 1 + (padding ? (uint16_t)json_object_get_int(padding) : 1);
    c->positions =
        rx_min(c->positions - rx_min(c->positions, p->first_position), RX_LONGEST_WINDOW);
    c->modern = p->family->names == modernbert;
    json_object *types = rx_json_get(json, "layer_types", json_type_array);
    if (c->modern && types) RX_TRY(read_layer_types(c, types, err));
    return check_config(c, err);
}

static rx_status read_config(rx_pretrained *p, const char *name_or_folder, rx_error *err)
{
    RX_TRY(rx_encoder_find(&p->folder, name_or_folder, err));
    rx_path path = rx_path_of("%s/config.json", p->folder.text);
    json_object *json;
    RX_TRY(rx_json_read(&json, path.text, err));
    rx_status s = parse_config(p, json, err);
    json_object_put(json);
    if (s != RX_OK) rx_error_prefix(err, "%s", path.text);
    return s;
}

rx_status rx_pretrained_config(rx_transformer_config *config, const char *name_or_folder,
                               rx_error *err)
{
    rx_pretrained p = {0};
    RX_TRY(read_config(&p, name_or_folder, err));
    *config = p.config;
    return RX_OK;
}

static rx_status check_tokenizer(const rx_pretrained *p, const char *name, rx_error *err)
{
    size_t count = rx_tokenizer_specials(p->tokenizer).count;
    if (count <= p->config.pieces) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: its tokenizer has %zu pieces, and its encoder only %zu",
                   name, count, p->config.pieces);
}

/* Refuses weights that cannot be the configuration's, before any memory is taken for them. */
static rx_status check_weights(const rx_pretrained *p, rx_error *err)
{
    static const char pointer[] = "version https://git-lfs";
    const rx_transformer_config *c = &p->config;
    rx_path path = rx_path_of("%s/model.safetensors", p->folder.text);
    rx_bytes file;
    RX_TRY(rx_file_map(&file, path.text, err));
    size_t size = file.size;
    bool is_pointer = size >= sizeof pointer && memcmp(file.data, pointer, sizeof pointer - 1) == 0;
    rx_file_unmap(&file);
    if (is_pointer)
        return RX_FAIL(err, RX_EINPUT,
                       "%s is only a pointer to the weights; run git lfs pull there", path.text);
    size_t weights =
        c->pieces * c->piece_size + c->layers * c->width * (4 * c->width + 2 * c->inner);
    if (size / sizeof(uint16_t) >= weights) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%s is far too small for the %zu weights that config.json describes", path.text,
                   weights);
}

rx_status rx_pretrained_open(rx_pretrained *to, const char *name_or_folder, rx_error *err)
{
    RX_TRY(read_config(to, name_or_folder, err));
    RX_TRY(rx_tokenizer_read(&to->tokenizer, to->folder.text, err));
    RX_TRY(check_tokenizer(to, to->folder.text, err));
    return check_weights(to, err);
}

rx_status rx_pretrained_copy(rx_pretrained *to, const rx_pretrained *from, rx_error *err)
{
    if (!from->tokenizer)
        return RX_FAIL(err, RX_EINPUT, "--init: the model has no pretrained encoder");
    to->config = from->config;
    return rx_tokenizer_parse(&to->tokenizer, rx_tokenizer_bytes(from->tokenizer), "--init", err);
}

rx_tensor rx_pretrained_store(json_object *metadata, const rx_pretrained *pretrained)
{
    json_object *config = json_object_new_object();
    rx_options_json(config, config_table, &pretrained->config);
    rx_json_set_text(metadata, "transformer", rx_json_line(config));
    json_object_put(config);
    rx_bytes bytes = rx_tokenizer_bytes(pretrained->tokenizer);
    return (rx_tensor){"tokenizer", bytes.data, 1, bytes.size, .dtype = RX_DTYPE_U8};
}

rx_status rx_pretrained_restore(rx_pretrained *to, const rx_safetensors *model_file, rx_error *err)
{
    const char *text = rx_json_get_text(model_file->metadata, "transformer");
    rx_tensor blob = rx_safetensors_find(model_file, "tokenizer");
    if (!text || blob.dtype != RX_DTYPE_U8)
        return RX_FAIL(err, RX_EINPUT, "it lacks its encoder's configuration or tokenizer");
    json_object *config;
    RX_TRY(rx_json_parse(&config, text, strlen(text), "transformer", err));
    rx_options set = {0};
    rx_options_add(&set, "", config_table, &to->config);
    rx_status s = rx_options_load(&set, config, RX_FROM_FILE, err);
    rx_options_free(&set);
    json_object_put(config);
    RX_TRY(s);
    RX_TRY(check_config(&to->config, err));
    rx_bytes bytes = {.data = blob.data, .size = blob.rows * blob.cols};
    RX_TRY(rx_tokenizer_parse(&to->tokenizer, bytes, "its tokenizer", err));
    return check_tokenizer(to, "the model", err);
}

void rx_pretrained_free(rx_pretrained *pretrained)
{
    rx_tokenizer_destroy(pretrained->tokenizer);
}

typedef struct {
    const rx_pretrained *pretrained;
    const rx_kernels *k;
    rx_safetensors file;
    rx_path prefix; /* of the encoder's tensors in the file, such as "bert." */
} source;

static void find_prefix(source *s)
{
    rx_path pieces = rx_path_of("%s.weight", s->pretrained->family->names->theirs[0]);
    json_object_object_foreach (s->file.header, name, unused) {
        (void)unused;
        const char *at = strstr(name, pieces.text);
        if (at && (!*s->prefix.text || strncmp(name, "generator", 9) != 0))
            s->prefix = rx_path_of("%.*s", (int)(at - name), name);
    }
}

static rx_status check_finite(const source *s, rx_tensor tensor, const char *name, rx_error *err)
{
    float some[1024];
    int finite = 1;
    for (size_t at = 0, all = tensor.rows * tensor.cols; at < all; at += RX_COUNT(some)) {
        size_t count = rx_min(RX_COUNT(some), all - at);
        rx_tensor_floats(some, tensor, at, count);
        for (size_t i = 0; i < count; i++) finite &= fabsf(some[i]) < INFINITY;
    }
    if (finite) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: %s has values that are not finite", s->file.name, name);
}

/* Old files call a norm's weight and bias its gamma and beta. */
static rx_status read_tensor(const source *s, rx_mat to, const char *pattern, size_t layer,
                             bool bias, rx_error *err)
{
    const char *star = strchr(pattern, '*');
    rx_path stem = star ? rx_path_of("%s%.*s%zu%s", s->prefix.text, (int)(star - pattern), pattern,
                                     layer, star + 1)
                        : rx_path_of("%s%s", s->prefix.text, pattern);
    rx_path name = rx_path_of("%s.%s", stem.text, bias ? "beta" : "gamma");
    if (!rx_safetensors_find(&s->file, name.text).data)
        name = rx_path_of("%s.%s", stem.text, bias ? "bias" : "weight");
    RX_TRY(rx_safetensors_read(&s->file, name.text, to.data, to.rows, to.cols, s->k->upload, err));
    return check_finite(s, rx_safetensors_find(&s->file, name.text), name.text, err);
}

/* relix gives every piece the first token type, so that type's embedding joins the positions'. */
static rx_status fill_positions(const source *s, rx_mat to, rx_error *err)
{
    rx_path name = rx_path_of("%sembeddings.position_embeddings.weight", s->prefix.text);
    rx_tensor positions = rx_safetensors_find(&s->file, name.text);
    rx_tensor types = rx_safetensors_find(
        &s->file, rx_path_of("%sembeddings.token_type_embeddings.weight", s->prefix.text).text);
    size_t first = s->pretrained->first_position;
    if (positions.cols != to.cols || positions.rows < first + to.rows ||
        positions.dtype > RX_DTYPE_BF16 ||
        (types.data && (types.cols != to.cols || !types.rows || types.dtype > RX_DTYPE_BF16)))
        return RX_FAIL(err, RX_EINPUT, "%s: %s is missing, or does not fit config.json",
                       s->file.name, name.text);
    RX_TRY(check_finite(s, positions, name.text, err));
    float *row = calloc(2 * to.cols, sizeof *row), *type = row + to.cols;
    if (!row) return RX_NO_MEMORY(err, "the positions");
    if (types.data) rx_tensor_floats(type, types, 0, to.cols);
    for (size_t i = 0; i < to.rows; i++) {
        rx_tensor_floats(row, positions, (first + i) * to.cols, to.cols);
        for (size_t j = 0; j < to.cols; j++) row[j] += type[j];
        s->k->upload(rx_row(to, i), row, to.cols * sizeof *row);
    }
    free(row);
    return RX_OK;
}

/* Each position's cosines and then its sines, as the `rotate` kernel takes them. */
static rx_status fill_turns(const source *s, rx_mat to, double theta, rx_error *err)
{
    float *row = calloc(to.cols, sizeof *row);
    if (!row) return RX_NO_MEMORY(err, "the positions");
    for (size_t i = 0, half = to.cols / 2; i < to.rows; i++) {
        for (size_t j = 0; j < half; j++) {
            double angle = (double)i * pow(theta, -(double)j / (double)half);
            row[j] = (float)cos(angle);
            row[half + j] = (float)sin(angle);
        }
        s->k->upload(rx_row(to, i), row, to.cols * sizeof *row);
    }
    free(row);
    return RX_OK;
}

/* Our names are encoder.PART.weight or .bias, where PART may start with a layer's number. */
static rx_status fill(const source *s, const char *name, rx_mat to, rx_error *err)
{
    const rx_transformer_config *c = &s->pretrained->config;
    char *part;
    size_t layer = strtoul(strchr(name, '.') + 1, &part, 10);
    part += *part == '.';
    if (strcmp(part, "positions.weight") == 0) return fill_positions(s, to, err);
    if (strcmp(part, "turns.global") == 0) return fill_turns(s, to, c->global_theta, err);
    if (strcmp(part, "turns.local") == 0) return fill_turns(s, to, c->local_theta, err);
    if (c->modern && strcmp(part, "norm2.weight") == 0 && ++layer == c->layers)
        return read_tensor(s, to, "final_norm", 0, false, err);

    size_t length = strcspn(part, ".");
    bool bias = strcmp(part + length, ".bias") == 0;
    for (const renaming *r = s->pretrained->family->names; r->ours; r++) {
        if (strlen(r->ours) != length || strncmp(r->ours, part, length) != 0) continue;
        size_t count = r->theirs[1] ? RX_COUNT(r->theirs) : 1,
               each = (bias ? to.cols : to.rows) / count;
        for (size_t i = 0; i < count; i++)
            RX_TRY(read_tensor(s, (bias ? rx_cols : rx_rows)(to, i * each, each), r->theirs[i],
                               layer, bias, err));
        return RX_OK;
    }
    return RX_FAIL(err, RX_EINPUT, "%s: its family has nothing for %s", s->file.name, name);
}

rx_status rx_pretrained_load(const rx_pretrained *pretrained, const rx_params *params,
                             rx_error *err)
{
    rx_path path = rx_path_of("%s/model.safetensors", pretrained->folder.text);
    source from = {pretrained, .k = params->k};
    rx_status s = rx_safetensors_map(&from.file, path.text, RX_FOREIGN_FILE, err);
    if (s == RX_OK) find_prefix(&from);
    for (size_t i = 0; s == RX_OK && i < params->tensors.count; i++)
        if (params->tensors.at[i].initial.shape == RX_PRETRAINED)
            s = fill(&from, params->tensors.at[i].name, *params->tensors.at[i].view, err);
    rx_safetensors_close(&from.file);
    return s;
}
