"""With the same weights, relix and the PyTorch peer give the same scores and gradients."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from harness import json_lines, relix

PYTHON = os.environ.get("RELIX_PEER_PYTHON", sys.executable)
HAS_TORCH = subprocess.run([PYTHON, "-c", "import importlib.util as u; assert u.find_spec('torch')"]).returncode == 0
pytestmark = pytest.mark.skipif(not HAS_TORCH, reason="PyTorch is absent; RELIX_PEER_PYTHON may name a Python with it")

COUNT = 24


def record(rng, index):
    """Lengths pass the clamp on offsets; trees may be forests, or chains that pass the clamp on hops."""
    n = 130 if index == 0 else rng.randint(4, 25)
    order = rng.sample(range(n), n)
    heads = [0] * n
    for i, token in enumerate(order[1:], 1):
        heads[token] = 0 if rng.random() < 0.08 else 1 + order[i - 1 if index % 2 else rng.randrange(i)]
    head, tail = (2 * i for i in rng.sample(range(n // 2), 2))
    return {
        "id": f"s{index}",
        "relation": ["no_relation", "a", "b", "c", "d"][index % 5],
        "token": [f"w{int(rng.paretovariate(0.4))}" for _ in range(n)],
        "subj_start": head,
        "subj_end": head + rng.randrange(2),
        "obj_start": tail,
        "obj_end": tail + rng.randrange(2),
        "subj_type": rng.choice("PO"),
        "obj_type": rng.choice("POL"),
        "stanford_pos": [rng.choice("NVJD") for _ in range(n)],
        "stanford_ner": [rng.choice("POL") for _ in range(n)],
        "stanford_head": heads,
    }


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("peer"), random.Random(1)
    (folder / "records.json").write_text(json.dumps([record(rng, i) for i in range(COUNT)]))
    relix("import", "--train", folder / "records.json", "--dev-fraction", 0, "--out", folder / "data")
    return folder


def kernel_sets():
    flags = Path("/proc/cpuinfo").read_text().split()
    return [name for name, flag in (("avx512", "avx512dq"), ("avx2", "avx2")) if flag in flags] + ["portable", "auto"]


@pytest.mark.parametrize(
    "recipe",
    [
        "enriched",
        "enriched-dot",
        "enriched-dot --attention dot-literal",
        "tacred",
        "fast --wide 0",
        "fast --wide 0 --between-states",
        "capsule",
    ],
)
def test_scores_and_gradients_agree(corpus, tmp_path, recipe):
    train = ["train", corpus / "data", "--preset", *recipe.split(), "--level", "sentence", "--batch-size", COUNT]
    train += ["--dropout", 0, "--word-dropout", 0, "--precision", "fp32"]
    # A few steps of Adam move every weight, those that start at zero too.
    relix(
        *train, "--optimiser", "adam", "--learning-rate", 0.003, "--epochs", 20, "--steps", 3, "--out", tmp_path / "a"
    )
    model = tmp_path / "a" / "model.safetensors"
    oracle = [PYTHON, Path(__file__).with_name("peer_oracle.py"), model, corpus / "records.json", tmp_path / "peer.npz"]
    subprocess.run(oracle, check=True)
    peer, before = np.load(tmp_path / "peer.npz"), load_file(model)
    with safe_open(model, "np") as file:
        labels = json.loads(file.metadata()["labels"])

    for kernels in kernel_sets():
        place = ["--kernels", kernels, "--precision", "fp32"]
        lines = json_lines(relix("predict", model, corpus / "records.json", "--scores", *place).stdout)
        scores = [[line["scores"][label] for label in labels] for line in lines]
        np.testing.assert_allclose(scores, peer["scores"], rtol=1e-4, atol=1e-6)

        # One step of plain SGD shows the gradient; a large rate keeps it clear of the weights' rounding.
        rate, out = 2**20, tmp_path / kernels
        step = ["--optimiser", "sgd", "--learning-rate", rate, "--clip", 0, "--steps", 1, "--kernels", kernels]
        relix(*train, *step, "--init", model, "--out", out)
        after = load_file(out / "model.safetensors")
        for name in before:
            gradient = (before[name].astype(float) - after[name]) / rate
            assert np.linalg.norm(peer[name]) > 0, name
            assert np.linalg.norm(gradient - peer[name]) <= 1e-4 * np.linalg.norm(peer[name]), (kernels, name)
