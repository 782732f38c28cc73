"""What --init takes from a model, and the options that a model cannot use."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from corpora import mention_records
from harness import json_lines, relix, write_lines
from runs import model_bytes, the_message
from stored import PARTS, STORED

TAGGER = ["--preset", "tagger", "--hidden", 8, "--word-size", 8, "--character-size", 4, "--threads", 1]


def import_records(folder: Path, records: object) -> Path:
    folder.mkdir(exist_ok=True)
    relix("import", "--train", write_lines(folder / "train", records), "--dev-fraction", 0, "--out", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return import_records(tmp_path_factory.mktemp("init"), mention_records(60, 0))


@pytest.mark.parametrize("preset", ["tagger", "joint"])
def test_entity_types_are_matched_by_name(data: Path, tmp_path: Path, preset: str) -> None:
    """Types are numbered in the order of their names, so each change moves P."""
    relix("train", data, "--out", tmp_path / "old", *TAGGER, "--preset", preset, "--steps", 3)
    old = load_file(tmp_path / "old" / "model.safetensors")
    text = (data.parent / "train").read_text()
    added = {"tokens": ["a", "b"], "entities": [{"type": "A", "start": 0, "end": 1}], "relations": []}
    each, name = (4, "output.weight") if preset == "tagger" else (1, "spans.output.weight")

    def outputs(*types: int) -> list[int]:
        return [0, *(1 + each * t + i for t in types for i in range(each))]

    for case, records, was, now in [
        ("renamed", json_lines(text.replace('"L"', '"Z"')), outputs(1), outputs(0)),
        ("added", [*json_lines(text), added], outputs(0, 1), outputs(1, 2)),
    ]:
        run, still = tmp_path / case / "run", ["--learning-rate", 0, "--steps", 1]
        relix("train", import_records(tmp_path / case, records), "--out", run, "--init", tmp_path / "old", *still)
        new = load_file(run / "model.safetensors")
        np.testing.assert_array_equal(new[name][now], old[name][was])
        assert not np.isin(np.delete(new[name], now, 0), old[name]).any()
        if preset == "tagger":
            moves = [weights["crf.transitions"] for weights in (new, old)]
            np.testing.assert_array_equal(moves[0][np.ix_(now, now)], moves[1][np.ix_(was, was)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--init", STORED / "enriched.safetensors", "--preset", "capsule"], "another network"),
        (["--init", PARTS / "tagger.safetensors", "--level", "bag"], "--level has no effect"),
        (["--preset", "pcnn-att", "--layers", 8], "--layers has no effect"),
        (["--preset", "tagger", "--level", "bag"], "--level has no effect"),
        (["--preset", "joint", "--mask"], "--mask has no effect"),
        (["--preset", "fast", "--freeze-layers", 1], "--freeze-layers has no effect"),
        (["--preset", "markers"], "need a pretrained encoder"),
    ],
)
def test_an_option_that_the_model_cannot_use_is_refused(data: Path, tmp_path: Path, options: list, words: str) -> None:
    done = relix("train", data, "--out", tmp_path / "run", *options, status=2)
    assert words in the_message(done) and "Training" not in done.stderr and not (tmp_path / "run").exists()


@pytest.mark.parametrize("preset", ["tagger", "joint", "pcnn-att", "pairs"])
def test_a_runs_config_repeats_it_but_may_not_add_to_it(data: Path, tmp_path: Path, preset: str) -> None:
    relix("train", data, "--out", tmp_path / "a", "--preset", preset, "--word-size", 8, "--steps", 1, "--threads", 1)
    relix("train", data, "--out", tmp_path / "b", "--config", tmp_path / "a" / "config.json")
    assert model_bytes(tmp_path / "a") == model_bytes(tmp_path / "b")
    (tmp_path / "mine").write_text(json.dumps(json.loads((tmp_path / "a" / "config.json").read_text()) | {"layers": 8}))
    refused = relix("train", data, "--out", tmp_path / "c", "--config", tmp_path / "mine", status=2)
    assert "--layers has no effect" in the_message(refused)


def test_a_config_of_version_1_is_taken_with_its_unused_options(tmp_path: Path) -> None:
    old = json.loads((STORED / "run" / "config.json").read_text())
    relix("train", STORED / "data", "--out", tmp_path, "--config", STORED / "run" / "config.json")
    now = json.loads((tmp_path / "config.json").read_text())
    assert (old["preset"], old["capsules"]) == ("fast", 2) and now.items() >= old.items()
