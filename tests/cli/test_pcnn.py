"""The piecewise convolutional network with attention over bags, against its definition in NumPy."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from harness import json_lines, relix
from runs import distance, few_sentences, make_data, result, train, weights

PCNN = ["--preset", "pcnn-att", "--filters", 21, "--precision", "fp32"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("pcnn"), train=200, dev=0, bag_size=few_sentences)  # uncalibrated


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def encode(record, w, words):
    places = np.arange(len(record["token"]))
    head, tail = record["h"]["pos"][0], record["t"]["pos"][0]
    rows = w["words.weight"][[words.index(t) if t in words else 0 for t in record["token"]]]
    x = np.hstack([rows, w["to_head.weight"][100 + places - head], w["to_tail.weight"][100 + places - tail]])
    before, own, after = np.split(np.pad(x @ w["filters.weight"].T + w["filters.bias"], ((1, 1), (0, 0))), 3, axis=1)
    parts = np.split(before[:-2] + own[1:-1] + after[2:], [head + 1, tail + 1])
    return np.tanh(np.concatenate([part.max(0) if len(part) else np.zeros(21) for part in parts]))


def test_it_learns_and_its_bag_scores_match_the_definition(data, tmp_path):
    train(data, tmp_path, *PCNN)
    assert result(tmp_path)["test"]["average_precision"] > 0.8
    w = load_file(tmp_path / "model.safetensors")
    with safe_open(tmp_path / "model.safetensors", "numpy") as file:
        words, labels = (json.loads(file.metadata()[key]) for key in ("words", "labels"))
    records = json_lines((data.parent / "test.jsonl").read_text())
    answers = json_lines(relix("predict", tmp_path, data.parent / "test.jsonl", "--scores").stdout)
    assert max(answer["sentences"] for answer in answers) == 7
    rows = w["output.weight"]
    for answer in answers:
        x = np.array([encode(r, w, words) for r in records if r["h"]["id"] == answer["h"]["id"]])
        for c, label in enumerate(labels):
            bag = softmax(x @ (rows[c] - rows.mean(0))) @ x
            assert answer["scores"][label] == pytest.approx(softmax(rows @ bag + w["output.bias"][0])[c], abs=1e-4)


def test_ranks_change_only_the_rounding(data, tmp_path):
    train(data, tmp_path / "one", *PCNN, "--steps", 10)
    train(data, tmp_path / "three", *PCNN, "--steps", 10, ranks=3)
    assert distance(weights(tmp_path / "three"), weights(tmp_path / "one")) < 1e-3


def test_a_bag_larger_than_attention_takes_trains(tmp_path):
    data = make_data(tmp_path, train=8, dev=0, test=0, bag_size=lambda _: 300, names=2)
    train(data, tmp_path / "run", *PCNN, "--steps", 2)
    assert result(tmp_path / "run")["sentences"] == 2 * 8 * 300
