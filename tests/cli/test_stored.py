"""What each format wrote keeps opening. The fixtures are never written again: a new format adds its own."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import json_lines, relix
from runs import train
from stored import CASES, PARTS, SCORES, SECOND, STORED, assert_same_answers


@pytest.mark.parametrize("preset", SCORES)
def test_a_model_gives_the_scores_that_it_gave_when_written(preset):
    model = STORED / f"{preset}.safetensors"
    lines = json_lines(relix("predict", model, STORED / "records.jsonl", "--scores", "--level", "sentence").stdout)
    assert [line["scores"] for line in lines] == [pytest.approx(scores, abs=1e-5) for scores in SCORES[preset]]


def test_a_checkpoint_resumes_to_the_model_that_it_led_to(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    done = relix("train", STORED / "data", "--config", STORED / "run" / "config.json", "--out", run)
    assert "after step 6" in done.stderr
    resumed = load_file(run / "model.safetensors")
    for name, weights in load_file(STORED / "fast.safetensors").items():
        np.testing.assert_allclose(resumed[name], weights, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"])
def test_taggers_graphs_and_vectors_give_the_answers_that_they_gave(case):
    assert_same_answers(case)


@pytest.mark.parametrize("case", json_lines((SECOND / "answers.jsonl").read_text()), ids=lambda case: case["command"])
def test_models_of_format_2_give_the_answers_that_they_gave(case: dict) -> None:
    assert_same_answers(case, folder=SECOND)


def test_stored_contextual_and_entity_vectors_reach_a_new_model(tmp_path):
    about = json.loads(relix("inspect", PARTS / "data", "--json").stdout)
    assert (about["context_size"], about["wikipedia_size"]) == (3, 2)
    train(PARTS / "data", tmp_path, "--preset", "fast", "--steps", 1)
    new, old = (
        load_file(path)["pages.weight"] for path in (tmp_path / "model.safetensors", PARTS / "fast.safetensors")
    )
    np.testing.assert_array_equal(new, old)
