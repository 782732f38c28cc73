"""What checkpoints hold, which of them stay, and that those of each format resume."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import ROOT, relix
from runs import checkpoints, log, make_data, model_bytes, result, train
from tiny_encoder import write_encoder

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"), train=100)


def steps_kept(run):
    return [int(path.stem.removeprefix("step-")) for path in checkpoints(run)]


@pytest.mark.parametrize("ranks", [None, 3])
def test_adamw_follows_its_definition(data, tmp_path, ranks):
    """Two checkpoints give a step's gradient by their first moments, and that decides all the rest."""
    options = ["--preset", "fast", "--wide", 0, "--weight-decay", 0.5, "--warmup", 0, "--clip", 0, "--log-every", 1]
    states = []
    for steps in (1, 2):
        train(data, tmp_path, *options, "--steps", steps, ranks=ranks)
        states.append({name: value.astype(float) for name, value in load_file(checkpoints(tmp_path)[-1]).items()})
    (before, after), step, squares = states, log(tmp_path, "step")[1], 0
    for name in load_file(tmp_path / "model.safetensors"):
        first, second = f"first_moment/{name}", f"second_moment/{name}"
        gradient = (after[first] - 0.9 * before[first]) / 0.1
        touched = (after[first] != before[first]).any(axis=1, keepdims=True) | (name != "words.weight")
        squares += (touched * gradient**2).sum()
        wanted = np.where(touched, 0.999 * before[second] + 0.001 * gradient**2, before[second])
        np.testing.assert_allclose(after[second], wanted, rtol=1e-3, atol=1e-20, err_msg=name)
        change = after[first] / (1 - 0.9**2) / (np.sqrt(after[second] / (1 - 0.999**2)) + 1e-8)
        change += 0.5 * before[name] * (len(before[name]) > 1)  # vectors, such as biases, do not decay
        np.testing.assert_allclose(after[name], before[name] - touched * step["rate"] * change, atol=1e-6, err_msg=name)
    assert squares**0.5 == pytest.approx(step["norm"], rel=1e-4)


def test_heads_have_their_own_rate_and_frozen_tensors_have_no_state(data, tmp_path):
    """Adam's first step moves each weight by its rate, unless its gradient is next to nothing."""
    command = ["train", data, "--encoder", write_encoder(tmp_path / "bert"), "--freeze-layers", 1, "--steps", 1]
    command += ["--head-rate", 7, "--weight-decay", 0, "--warmup", 0, "--threads", 1, "--log-every", 1]
    relix(*command, "--learning-rate", 0, "--out", tmp_path / "start")
    relix(*command, "--learning-rate", 0.01, "--out", tmp_path / "run", ranks=2)
    start, state = load_file(tmp_path / "start" / "model.safetensors"), load_file(checkpoints(tmp_path / "run")[0])
    rate, factors = log(tmp_path / "run", "step")[0]["rate"], {}
    for name in (name for name in start if start[name].dtype == np.float32):
        factors[name] = round(float(abs(state[name] - start[name]).max() / rate), 1)
        assert (f"first_moment/{name}" in state) == (factors[name] > 0), name
    assert (factors["output.weight"], set(factors.values())) == (7, {0, 1, 7})


def test_the_last_two_stay_with_the_best_and_a_finished_run_keeps_one(data, tmp_path):
    options = ["--preset", "enriched", "--epochs", 5, "--checkpoint-every", 1e-9]
    train(data, tmp_path, *options, "--steps", 25)
    scores = {line["step"]: line["dev"]["f1"] for line in log(tmp_path, "epoch")}
    assert max(scores.values()) > 0 and steps_kept(tmp_path) == [max(reversed(scores), key=scores.get), 24, 25]

    train(data, tmp_path, *options)
    assert steps_kept(tmp_path) == [min(result(tmp_path)["model_step"], 34)]
    finished = model_bytes(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    assert "Resuming" in train(data, tmp_path, *options).stderr and model_bytes(tmp_path) == finished


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("runs-*/*")), ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_stored_run_resumes_with_each_tensor_in_its_place(stored, tmp_path):
    """Each was ended at step 3, whose weights its release also wrote by name, as the model."""
    run = shutil.copytree(stored, tmp_path / "run")
    fingerprint = json.loads((run / "recipe.json").read_text())["data"]
    data = next(path.parent for path in FIXTURES.glob("*/data/manifest.json") if fingerprint in path.read_text())
    command = ["train", data, "--config", stored / "config.json", "--out", run]
    assert "after step 3" in relix(*command, cwd=FIXTURES).stderr
    resumed, written = (load_file(folder / "model.safetensors") for folder in (run, stored))
    assert resumed.keys() == written.keys()
    for name, weights in written.items():
        np.testing.assert_array_equal(resumed[name], weights, err_msg=name)
    assert "after step 3" in relix(*command, "--steps", 0, cwd=FIXTURES).stderr and result(run)["steps"] > 3
