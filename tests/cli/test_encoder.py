"""train --encoder, on a tiny transformer with random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from corpora import mention_records
from harness import json_lines, relix, write_lines
from package import load, needs_plain_build, report, rows
from runs import few_sentences, make_data, model_bytes, read_json, result, the_message
from tiny_encoder import WINDOW, write_encoder

QUICK = ["--threads", 1, "--batch-size", 16, "--learning-rate", 0.003, "--head-rate", 1, "--epochs", 6]


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Has the data, the encoder, and a run whose own copy of the encoder is gone."""
    folder = tmp_path_factory.mktemp("encoder")
    make_data(folder, train=200, dev=30, noise=0)
    copy = shutil.copytree(write_encoder(folder / "bert"), folder / "copy")
    relix("train", folder / "data", "--out", folder / "run", "--encoder", copy, *QUICK)
    shutil.rmtree(copy)
    return folder


def tune(folder: Path, run: Path, *options: object, data: Path | None = None, **how: object) -> Path:
    relix("train", data or folder / "data", "--out", run, "--encoder", folder / "bert", *QUICK, *options, **how)
    return run


def tensors(run: Path) -> dict[str, np.ndarray]:
    return load_file(run / "model.safetensors")


def scores(model: Path, records: Path, *flags: object) -> np.ndarray:
    lines = json_lines(relix("predict", model, records, "--scores", *flags).stdout)
    return np.array([[score for _, score in sorted(line["scores"].items())] for line in lines])


def test_markers_are_the_default_and_learn(folder: Path) -> None:
    assert read_json(folder / "run" / "config.json")["preset"] == "markers"
    assert result(folder / "run")["test"]["f1"] > 0.9


def test_layouts_agree_and_repeat_and_resume_and_vote(folder: Path, tmp_path: Path) -> None:
    def gradual(name: str, *options: object, **how: object) -> Path:
        return tune(folder, tmp_path / name, "--precision", "fp32", "--steps", 4, *options, **how)

    members = gradual("all", "--seeds", "1-2")
    gradual("one", "--steps", 2)
    assert model_bytes(gradual("one")) == model_bytes(members / "seed-1")
    assert model_bytes(gradual("two", ranks=2)) == model_bytes(gradual("again", ranks=2))
    first, second, both = (scores(members / run, folder / "dev.jsonl") for run in ("seed-1", "seed-2", ""))
    for run in (tmp_path / "two", gradual("threads", "--threads", 2)):
        np.testing.assert_allclose(scores(run, folder / "dev.jsonl"), first, atol=2e-3)
    assert np.abs(first - second).max() > 0.01
    assert ((np.minimum(first, second) - 0.1 < both) & (both < np.maximum(first, second) + 0.1)).all()


def test_init_starts_from_the_model_file_alone(folder: Path, tmp_path: Path) -> None:
    init = ["--init", folder / "run", "--threads", 1]
    relix("train", folder / "data", "--out", tmp_path / "same", *init, "--steps", 1, "--learning-rate", 0)
    before, after = tensors(folder / "run"), tensors(tmp_path / "same")
    assert before.keys() == after.keys() and all((before[name] == after[name]).all() for name in before)
    other = make_data(tmp_path, train=100, dev=20, seed=1, noise=0, cues={"born_in": "born", "married": "wed"})
    relix("train", other, "--out", tmp_path / "new", *init, *QUICK)
    assert result(tmp_path / "new")["test"]["by_relation"]["married"]["f1"] > 0.9
    refused = relix("train", other, "--out", tmp_path / "no", *init, "--encoder", folder / "bert", status=2)
    assert "leave out --encoder" in the_message(refused)


def test_frozen_layers_keep_their_weights(folder: Path, tmp_path: Path) -> None:
    before = tensors(tune(folder, tmp_path / "start", "--steps", 1, "--learning-rate", 0))
    after = tensors(tune(folder, tmp_path / "run", "--steps", 3, "--freeze-layers", 1))
    changed = {name for name in before if (before[name] != after[name]).any()}
    assert changed == {name for name in before if name.startswith(("encoder.1.", "output."))}
    given = load_file(folder / "bert" / "model.safetensors")["encoder.layer.0.output.dense.weight"]
    np.testing.assert_array_equal(after["encoder.0.down.weight"], given)
    tune(folder, tmp_path / "more", "--freeze-layers", 3, status=2)


def test_an_underscore_inside_a_word_is_a_space(folder: Path, tmp_path: Path) -> None:
    def record(*name: str) -> dict:
        return {"token": ["w3", "cue1", *name], "h": {"pos": [0, 1]}, "t": {"pos": [2, 2 + len(name)]}}

    records = [record("w1_w2_w4"), record("w1", "w2", "w4"), record("w1", "_", "w2", "_", "w4")]
    joined, apart, spelt = scores(folder / "run", write_lines(tmp_path / "names", records)).tolist()
    assert joined == apart != spelt


def test_a_pair_far_beyond_the_window_is_read_where_it_stands(folder: Path, tmp_path: Path) -> None:
    def padded(record: dict, before: int, after: int, between: int = 0) -> dict:
        head, tail = record["h"]["pos"][0], record["t"]["pos"][0]
        words = record["token"]
        tokens = [*["w1"] * before, *words[:tail], *["w1"] * between, *words[tail:], *["w1"] * after]
        places = {"h": before + head, "t": before + between + tail}
        return record | {"token": tokens} | {role: {"pos": [at, at + 1]} for role, at in places.items()}

    records = json_lines((folder / "dev.jsonl").read_text())[:8]
    near, far = (
        scores(folder / "run", write_lines(tmp_path / "long", (padded(record, n, n) for record in records)))
        for n in (WINDOW, 1500)
    )
    np.testing.assert_allclose(far, near, atol=1e-5)
    assert len(set(near.argmax(1))) > 1

    apart = write_lines(tmp_path / "apart", (padded(record, 100, 100, 300) for record in records))
    relix("import", "--train", apart, "--dev-fraction", 0, "--out", tmp_path / "data")
    for preset in ("markers", "pairs"):
        run = tune(folder, tmp_path / preset, "--preset", preset, "--steps", 1, data=tmp_path / "data")
        assert np.isfinite(found := scores(run, apart)).all() and len(found) == len(records)


def test_the_narrow_precisions_agree_with_fp32(folder: Path, tmp_path: Path) -> None:
    model = shutil.copy(folder / "run" / "model.safetensors", tmp_path)
    exact = scores(model, folder / "test.jsonl", "--precision", "fp32")
    bounds = {"int16": 2e-3, "int8": 0.1} | (
        {"bf16": 0.02} if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else {}
    )
    for precision, bound in bounds.items():
        assert 0 < np.abs(scores(model, folder / "test.jsonl", "--precision", precision) - exact).max() < bound
    refused = relix("train", folder / "data", "--out", tmp_path / "run", "--precision", "int8", status=2)
    assert "int8" in the_message(refused) and not (tmp_path / "run").exists()


@needs_plain_build
def test_python_and_the_report_take_the_model(folder: Path, tmp_path: Path) -> None:
    wanted = json_lines(relix("predict", folder / "run", folder / "test.jsonl").stdout)
    records = json_lines((folder / "test.jsonl").read_text())
    assert load(folder / "run" / "model.safetensors").predict(records) == wanted
    (row,) = rows(report(tmp_path / "report", folder / "run") / "bootstrap.csv")
    assert float(row["score"]) == pytest.approx(result(folder / "run")["test"]["f1"])


@pytest.mark.parametrize("preset", ["fast", "capsule", "pcnn-att", "pairs", "markers"])
def test_each_pair_head_learns_on_it(folder: Path, tmp_path: Path, preset: str) -> None:
    level = "sentence" if preset in ("fast", "pairs") else "bag"
    data = make_data(tmp_path, train=120, dev=20, test=20, noise=0, bag_size=lambda rng: min(few_sentences(rng), 2))
    tune(folder, tmp_path / "run", "--preset", preset, "--level", level, "--batch-size", 8, data=data)
    assert result(tmp_path / "run")["test"]["f1" if level == "sentence" else "average_precision"] > 0.8


def test_the_tagger_learns_on_it_and_reads_every_window(folder: Path, tmp_path: Path) -> None:
    relix("import", "--train", write_lines(tmp_path / "train", mention_records(200, 0)), "--out", tmp_path / "data")
    tune(folder, tmp_path / "run", "--preset", "tagger", "--batch-size", 8, data=tmp_path / "data")
    assert result(tmp_path / "run")["dev"]["f1"] > 0.8
    long = {"tokens": ["it", "rained"] * 500 + ["Mr", "gabeson", "slept"]}
    entities = json.loads(relix("predict", tmp_path / "run", stdin=json.dumps(long)).stdout)["entities"]
    assert 1001 in [place for entity in entities for place in range(entity["start"], entity["end"])]
