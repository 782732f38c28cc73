"""Makes tiny random encoders with `transformers`, and computes with it what relix's `markers` model computes.

PyTorch takes seconds to start, so this answers many requests. Each is a line of JSON on standard input: the name of
one of the two functions below, and its arguments. An empty line on standard output says that it is done.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors import safe_open
from tokenizers import Tokenizer

TOKENIZERS = Path(__file__).resolve().parents[1] / "fixtures" / "tokenizers-1"
SIZES = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
LOCAL = {"num_hidden_layers": 4, "local_attention": 8, "norm_eps": 1e-3}
LOCAL |= {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
FAMILIES = {  # the tokenizer, whether the encoder is saved inside a larger model, and its configuration
    "bert": ("wordpiece", False, SIZES | NO_DROPOUT | {"layer_norm_eps": 1e-3}),
    "electra": ("wordpiece", True, SIZES | NO_DROPOUT | {"embedding_size": 10}),
    "distilbert": ("wordpiece", True, {"dim": 24, "n_layers": 2, "n_heads": 3, "hidden_dim": 40, "dropout": 0}),
    "roberta": ("bpe", True, SIZES | NO_DROPOUT),
    "xlm-roberta": ("unigram", False, SIZES | NO_DROPOUT | {"type_vocab_size": 1}),
    "modernbert": ("bpe", True, SIZES | LOCAL),
}


def make(folder, family, changes):
    """Usual initial weights are so small that attention is uniform, so these are larger."""
    tokenizer, wrapped, settings = FAMILIES[family]
    size = Tokenizer.from_file(str(TOKENIZERS / f"{tokenizer}.json")).get_vocab_size()
    settings = settings | {"vocab_size": size + 3, "max_position_embeddings": 400, "attention_dropout": 0} | changes
    config = transformers.AutoConfig.for_model(family, **settings)
    torch.manual_seed(0)
    model = (transformers.AutoModelForMaskedLM if wrapped else transformers.AutoModel).from_config(config)
    for name, values in model.named_parameters():
        values.data.normal_(float("norm" in name.lower() and name.endswith("weight")), 0.25)
    model.save_pretrained(folder)
    shutil.copy(TOKENIZERS / f"{tokenizer}.json", Path(folder, "tokenizer.json"))


def modules_of(model):
    """relix's names for the model's parts. Where it has one, the model may have several on top of each other."""
    e, kind = model.embeddings, model.config.model_type
    if kind == "modernbert":
        parts, ends = {"pieces": [e.tok_embeddings], "norm": [e.norm]}, [m.attn_norm for m in model.layers[1:]]
        layers = [
            ([m.attn.Wqkv], m.attn.Wo, m.mlp_norm, m.mlp.Wi, m.mlp.Wo, end)
            for m, end in zip(model.layers, [*ends, model.final_norm])
        ]
    else:
        parts = {"pieces": [e.word_embeddings], "norm": [e.LayerNorm], "positions": [e.position_embeddings]}
        parts["projection"] = [getattr(model, "embeddings_project", None)]
        layers = []
        for m in (model.transformer if kind == "distilbert" else model.encoder).layer:
            a = m.attention
            if kind == "distilbert":
                qkv, rest = [a.q_lin, a.k_lin, a.v_lin], (m.ffn.lin1, m.ffn.lin2, m.output_layer_norm)
                layers.append((qkv, a.out_lin, m.sa_layer_norm, *rest))
            else:
                qkv, rest = [a.self.query, a.self.key, a.self.value], (m.output.dense, m.output.LayerNorm)
                layers.append((qkv, a.output.dense, a.output.LayerNorm, m.intermediate.dense, *rest))
    for i, (qkv, *rest) in enumerate(layers):
        parts[f"{i}.qkv"] = qkv
        parts |= {f"{i}.{name}": [m] for name, m in zip(("output", "norm1", "up", "down", "norm2"), rest)}
    return parts


def marked(record, tokenizer):
    """The ids of the sentence with its marks, and where the head's and the tail's opening marks are."""
    (first, last), ids, places = tokenizer.encode("").ids, [], {}
    marks = {"@": record["h"]["pos"], "#": record["t"]["pos"]}
    for i, token in enumerate(record["token"]):
        opening = [mark for mark, (start, _) in marks.items() if start == i]
        places |= dict.fromkeys(opening, 1 + len(ids))
        for word in (*opening, token, *(mark for mark, (_, end) in marks.items() if end == i + 1)):
            ids += tokenizer.encode(f" {word}", add_special_tokens=False).ids
    return torch.tensor([[first, *ids, last]]), [places["@"], places["#"]]


def compute(folder, model_file, records, out):
    """The encoder's weights come from its folder, and only the classifier's from relix's model.

    `out` gets the `states` of each record's two marks, its `scores`, and the gradient of each of relix's tensors.
    """
    model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32).eval()
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    with safe_open(model_file, "pt") as file:
        labels = json.loads(file.metadata()["labels"])
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        head = {name: file.get_tensor(name).requires_grad_() for name in ("output.weight", "output.bias")}
    inputs = [marked(record, tokenizer) for record in records]
    states = torch.stack([model(input_ids=ids).last_hidden_state[0, places].flatten() for ids, places in inputs])
    logits = states @ head["output.weight"].T + head["output.bias"]
    gold = torch.tensor([labels.index(record["relation"]) for record in records])
    torch.nn.functional.cross_entropy(logits, gold).backward()

    result = {"states": states, "scores": logits.softmax(1)} | {name: values.grad for name, values in head.items()}
    first_position = 2 if "roberta" in model.config.model_type else 0
    for part, modules in modules_of(model).items():
        for kind in ("weight", "bias"):
            if (name := f"encoder.{part}.{kind}") in shapes:
                gradient = torch.cat([getattr(module, kind).grad for module in modules])
                if part == "positions":
                    gradient = gradient[first_position:][: shapes[name][0]]
                result[name] = gradient.reshape(shapes[name])
    np.savez(out, **{name: values.detach().numpy() for name, values in result.items()})


torch.set_num_threads(1)
transformers.logging.set_verbosity_error()
for line in sys.stdin:
    action, *arguments = json.loads(line)
    {"make": make, "compute": compute}[action](*arguments)
    print(flush=True)
os._exit(0)  # unloading PyTorch takes seconds
