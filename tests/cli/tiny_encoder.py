"""A tiny BERT with random weights, in a folder as Hugging Face would have it."""

import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from harness import ROOT

WINDOW = 64  # pieces


def write_encoder(folder: Path, width: int = 64, layers: int = 2) -> Path:
    """At the default width its layers are just large enough to be multiplied in the narrow precisions."""
    tokenizer = json.loads((ROOT / "tests" / "fixtures" / "tokenizers-1" / "wordpiece.json").read_text())
    pieces = tokenizer["model"]["vocab"]
    for character in string.ascii_lowercase + string.digits:
        for piece in (character, f"##{character}"):
            pieces.setdefault(piece, len(pieces))
    for mark in "@#*^-":
        pieces.setdefault(mark, len(pieces))

    rng = np.random.default_rng(0)
    tables = {"word": len(pieces), "position": WINDOW, "token_type": 2}
    tensors = {f"embeddings.{name}_embeddings.weight": rng.normal(0, 0.1, (n, width)) for name, n in tables.items()}
    norms = ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{i}" for i in range(layers)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        attention = [f"attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense")]
        for part in (*attention, "intermediate.dense", "output.dense"):
            tensors[f"{layer}.{part}.weight"] = rng.normal(0, 0.5 / width**0.5, (width, width))
            tensors[f"{layer}.{part}.bias"] = rng.normal(0, 0.02, width)
    for norm in norms:
        tensors |= {f"{norm}.weight": rng.normal(1, 0.02, width), f"{norm}.bias": rng.normal(0, 0.02, width)}

    config = {
        "model_type": "bert",
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": width,
        "num_attention_heads": 2,
        "vocab_size": len(pieces),
        "max_position_embeddings": WINDOW,
        "hidden_dropout_prob": 0.05,
        "attention_probs_dropout_prob": 0.05,
    }
    folder.mkdir()
    save_file({name: values.astype(np.float32) for name, values in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
