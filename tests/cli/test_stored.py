"""Models and checkpoints of format 1 keep opening. The fixtures are never written again: a new format adds its own."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import ROOT, json_lines, relix

STORED = ROOT / "tests" / "fixtures" / "models-1"
SCORES = json.loads((STORED / "scores.json").read_text())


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
