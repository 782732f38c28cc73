#include "model/encoders/pretrained.h"

#include "model/encoders/hub.h"

#define RX_OPTION_OWNER rx_transformer_config
static const rx_option config_table[] = {RX_TRANSFORMER_CONFIG(RX_OPTION_ROW){0}};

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
    RX_TRY(rx_family_find(&p->family, type ? type : "bert", err));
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
    c->modern = p->family->modern;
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
