"""relix embed, with a tiny encoder of random weights whose window is shorter than some sentences."""

import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import json_lines, relix, write_lines
from package import needs_plain_build

PYTHON = os.environ.get("RELIX_PEER_PYTHON", sys.executable)
PROBE = "import importlib.util as u; assert u.find_spec('torch') and u.find_spec('transformers')"
ABSENT = subprocess.run([PYTHON, "-c", PROBE], capture_output=True).returncode != 0
pytestmark = [
    needs_plain_build,
    pytest.mark.skipif(ABSENT, reason="RELIX_PEER_PYTHON names no Python with transformers"),
]

# Saves the encoder, and its states for "a bc ." worked out piece by piece.
MAKE = """
import sys, numpy, torch, transformers as t
folder, words = sys.argv[1], "[PAD] [UNK] [CLS] [SEP] [MASK] a b ##c .".split()
open(f"{folder}/vocab.txt", "w").write("\\n".join(words))
torch.manual_seed(0)
sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=1, intermediate_size=8, max_position_embeddings=16)
model = t.BertModel(t.BertConfig(vocab_size=len(words), **sizes)).eval()
model.save_pretrained(folder)
states = model(torch.tensor([[2, 5, 6, 7, 8, 3]]), output_hidden_states=True).hidden_states
h = ((states[-1] + states[-2]) / 2)[0].detach().numpy()
numpy.save(f"{folder}/expected.npy", [h[1], (h[2] + h[3]) / 2, h[4]])
"""


def test_vectors_are_pooled_and_line_up_with_what_import_reads(tmp_path):
    subprocess.run([PYTHON, "-c", MAKE, tmp_path], check=True, capture_output=True)
    pair = {"h": {"name": "a"}, "t": {"name": "bc"}, "relation": "r"}
    lines = [{"text": "a bc."} | pair, {"text": "neither"} | pair, {"token": ["a", "bc"] * 30} | pair]
    lines.append(lines[0])
    source, out = write_lines(tmp_path / "in.jsonl", lines), tmp_path / "out"
    command = ["embed", source, "--out", out, "--model", tmp_path, "--layers", 2]
    environment = os.environ | {"RELIX_PYTHON": PYTHON}
    assert f"{source}:2: " in relix(*command, env=environment).stderr
    tensors = load_file(out)
    assert tensors["offsets"].tolist() == [0, 3, 3, 63, 66]
    np.testing.assert_allclose(tensors["vectors"][:3], np.load(tmp_path / "expected.npy"), atol=2e-3)
    np.testing.assert_array_equal(tensors["vectors"][-3:], tensors["vectors"][:3])
    assert np.linalg.norm(tensors["vectors"], axis=1).min() > 1

    relix("import", "--train", source, "--train-context", out, "--max-rejected", 0.5, "--out", tmp_path / "data")
    assert [line["line"] for line in json_lines((tmp_path / "data" / "rejected.jsonl").read_text())] == [2]
    assert "--force" in relix(*command, env=environment, status=2).stderr
