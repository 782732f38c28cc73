#include "model/encoders/families.h"

#include "base/array.h"

#include <string.h>

static const rx_renaming bert[] = {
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

static const rx_renaming distilbert[] = {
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
static const rx_renaming modernbert[] = {{"pieces", {"embeddings.tok_embeddings"}},
                                         {"norm", {"embeddings.norm"}},
                                         {"qkv", {"layers.*.attn.Wqkv"}},
                                         {"output", {"layers.*.attn.Wo"}},
                                         {"norm1", {"layers.*.mlp_norm"}},
                                         {"up", {"layers.*.mlp.Wi"}},
                                         {"down", {"layers.*.mlp.Wo"}},
                                         {"norm2", {"layers.*.attn_norm"}},
                                         {0}};

static const rx_family families[] = {{"bert", .names = bert},
                                     {"electra", .names = bert},
                                     {"distilbert", .names = distilbert},
                                     {"roberta", bert, .after_padding = true},
                                     {"xlm-roberta", bert, .after_padding = true},
                                     {"camembert", bert, .after_padding = true},
                                     {"modernbert", modernbert, .modern = true}};

rx_status rx_family_find(const rx_family **out, const char *model_type, rx_error *err)
{
    for (*out = families; *out < families + RX_COUNT(families); ++*out)
        if (strcmp((*out)->model_type, model_type) == 0) return RX_OK;
    rx_error_set(err, __FILE__, __LINE__, "its model_type is '%s'; relix runs %s", model_type,
                 families->model_type);
    for (size_t i = 1; i < RX_COUNT(families); i++)
        rx_error_set(err, __FILE__, __LINE__, "%s, %s", err->cause, families[i].model_type);
    return RX_EINPUT;
}
