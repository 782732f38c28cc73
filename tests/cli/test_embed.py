"""relix embed, with a tiny encoder of random weights whose window is shorter than some sentences."""

import os

import numpy as np
from safetensors.numpy import load_file

from extras import TORCH_PYTHON, needs_transformers, tiny_encoder
from harness import json_lines, relix, write_lines
from package import needs_plain_build

pytestmark = [needs_plain_build, needs_transformers]


def test_vectors_are_pooled_and_line_up_with_what_import_reads(tmp_path):
    pair = {"h": {"name": "a"}, "t": {"name": "bc"}, "relation": "r"}
    lines = [{"text": "a bc."} | pair, {"text": "neither"} | pair, {"token": ["a", "bc"] * 30} | pair]
    lines.append(lines[0])
    source, out = write_lines(tmp_path / "in.jsonl", lines), tmp_path / "out"
    command = ["embed", source, "--out", out, "--model", tiny_encoder(), "--layers", 2]
    environment = os.environ | {"RELIX_PYTHON": TORCH_PYTHON}
    assert f"{source}:2: " in relix(*command, env=environment).stderr
    tensors = load_file(out)
    assert tensors["offsets"].tolist() == [0, 3, 3, 63, 66]
    np.testing.assert_allclose(tensors["vectors"][:3], np.load(tiny_encoder() / "expected.npy"), atol=2e-3)
    np.testing.assert_array_equal(tensors["vectors"][-3:], tensors["vectors"][:3])
    assert np.linalg.norm(tensors["vectors"], axis=1).min() > 1

    relix("import", "--train", source, "--train-context", out, "--max-rejected", 0.5, "--out", tmp_path / "data")
    assert [line["line"] for line in json_lines((tmp_path / "data" / "rejected.jsonl").read_text())] == [2]
    assert "--force" in relix(*command, env=environment, status=2).stderr
