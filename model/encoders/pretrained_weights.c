/* Fills a transformer's tensors from a Hugging Face folder's model.safetensors. */
#include "model/encoders/pretrained.h"

#include <math.h>
#include <stdlib.h>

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
    for (const rx_renaming *r = s->pretrained->family->names; r->ours; r++) {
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
