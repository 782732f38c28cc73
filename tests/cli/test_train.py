"""relix train in one process: options, presets, schedules, and what a run leaves behind."""

import json
import math
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from corpora import mention_records
from harness import ROOT, SANITIZED, command, relix, write_lines
from runs import (
    CUES,
    checkpoints,
    distance,
    few_sentences,
    floats,
    log,
    make_data,
    model_bytes,
    read_json,
    result,
    snapshot,
    the_message,
    train,
    train_args,
    weights,
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("sentences"))


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("bags"), train=150, bag_size=few_sentences)


@pytest.fixture(scope="module")
def all_pairs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("all-pairs")
    relix("import", "--train", write_lines(folder / "train", mention_records(100, 0)), "--out", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("trained")
    return run, train(data, run, "--learning-rate", 0.03, "--log-every", 1)


def test_a_run_learns_and_reports(trained):
    run, done = trained
    scores = result(run)
    assert scores["test"]["f1"] > 0.7
    assert scores["steps"] == 8 * 21 and scores["sentences"] == 8 * 330
    assert scores["sentences_per_second"] == pytest.approx(scores["sentences"] / scores["seconds"])
    assert set(scores["phases"]) == {"reading", "compute", "exchange", "waiting", "update", "evaluation", "checkpoint"}
    assert "Using --preset fast" in done.stderr and "Using --epochs 8" in done.stderr
    assert "Scores on test" in done.stdout and "\033" not in done.stderr


def test_the_model_is_the_best_epochs(data, tmp_path):
    train(data, tmp_path / "whole", "--preset", "enriched", "--epochs", 12, "--learning-rate", 4)
    best = max(log(tmp_path / "whole", "epoch")[::-1], key=lambda line: line["dev"]["f1"])
    assert result(tmp_path / "whole")["model_step"] == best["step"]
    assert result(tmp_path / "whole")["dev"]["f1"] == best["dev"]["f1"]
    train(data, tmp_path / "cut", "--preset", "enriched", "--epochs", 12, "--learning-rate", 4, "--steps", best["step"])
    assert model_bytes(tmp_path / "cut") == model_bytes(tmp_path / "whole")


def test_adam_warms_up_and_falls_linearly(trained):
    rates = [line["rate"] for line in log(trained[0], "step")]
    n = len(rates)
    assert rates == pytest.approx([0.03 * min(s / 0.05 / n, (n - s + 1) / 0.95 / n, 1) for s in range(1, n + 1)])


def test_sgd_decays_after_epochs_that_are_no_better(data, tmp_path):
    train(data, tmp_path, "--preset", "enriched", "--epochs", 12)
    rate, previous = 1.0, -1.0
    for line in log(tmp_path, "epoch"):
        assert line["rate"] == pytest.approx(rate)
        rate *= 0.9 if line["epoch"] > 4 and line["dev"]["f1"] <= previous else 1
        previous = line["dev"]["f1"]
    assert rate < 1


def documented_presets():
    table = (ROOT / "docs" / "training.md").read_text().split("## Presets")[1].split("\n## ")[0]
    return re.findall(r"^\| `([a-z-]+)` \|", table, re.MULTILINE)


def test_the_docs_list_every_preset(data, tmp_path):
    message = the_message(train(data, tmp_path, "--preset", "fsat", status=2))
    assert "'fsat'" in message and message.split("expected ")[1].split(", ") == documented_presets()


@pytest.mark.parametrize("preset", sorted(set(documented_presets()) - {"tagger", "joint", "markers"}))
@pytest.mark.parametrize("level", ["sentence", "bag"])
def test_every_preset_trains_at_both_levels(bags, tmp_path, preset, level):
    train(bags, tmp_path, "--preset", preset, "--level", level, "--steps", 3)
    assert ("auc" if level == "bag" else "f1") in result(tmp_path)["test"]


def test_bags_get_the_capsule_preset(bags, tmp_path):
    assert "Using --preset capsule" in train(bags, tmp_path, "--steps", 1).stderr
    assert read_json(tmp_path / "config.json")["level"] == "bag"


def test_config_json_repeats_the_run(data, trained, tmp_path):
    relix("train", data, "--out", tmp_path, "--config", trained[0] / "config.json")
    assert model_bytes(tmp_path) == model_bytes(trained[0])


def test_flags_beat_the_file_and_the_file_beats_the_preset(data, tmp_path):
    (tmp_path / "mine.json").write_text('{"preset": "tacred", "epochs": 2, "learning-rate": 0.3}')
    train(data, tmp_path / "run", "--config", tmp_path / "mine.json", "--epochs", 1)
    config = read_json(tmp_path / "run" / "config.json")
    assert (config["epochs"], config["learning_rate"], config["mask"]) == (1, 0.3, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [('{"droput": 0.5}', "--dropout"), ('{"epochs": "many"}', "'many'"), ('{\n"epochs": 2\n"clip": 1}', ":3:")],
)
def test_a_bad_config_is_named(data, tmp_path, text, words):
    (tmp_path / "mine.json").write_text(text)
    message = the_message(train(data, tmp_path / "run", "--config", tmp_path / "mine.json", status=2))
    assert "mine.json" in message and words in message and not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "log.jsonl", "recipe.json"])
def test_a_users_files_are_not_overwritten(data, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert name in the_message(train(data, tmp_path, status=2))
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}


def test_without_dev_the_last_weights_are_kept(tmp_path):
    train(make_data(tmp_path, dev=0, test=0), tmp_path / "run", "--epochs", 2)
    scores = result(tmp_path / "run")
    assert (scores["dev"], scores["test"], scores["model_step"], scores["threshold"]) == (None, None, 42, 0.5)


def test_fine_tuning_starts_from_the_model(data, trained, tmp_path):
    relix("train", data, "--out", tmp_path, "--init", trained[0], "--steps", 1, "--learning-rate", 0)
    assert distance(weights(tmp_path), weights(trained[0])) == 0


def test_fine_tuning_learns_new_labels(trained, tmp_path):
    other = make_data(tmp_path, seed=1, cues={"born_in": "born", "married": "wed", "NA": "saw"})
    train(other, tmp_path / "run", "--init", trained[0] / "model.safetensors", "--learning-rate", 0.03)
    assert result(tmp_path / "run")["test"]["by_relation"]["married"]["f1"] > 0.7


def test_fine_tuning_keeps_the_models_sizes(data, trained, tmp_path):
    assert "does not fit" in the_message(train(data, tmp_path, "--init", trained[0], "--hidden", 9, status=2))


def test_negatives_are_sampled(data, tmp_path):
    negatives = (data.parent / "train.jsonl").read_text().count('"NA"')
    train(data, tmp_path, "--keep-negatives", 0.25, "--epochs", 3)
    assert result(tmp_path)["sentences"] == 3 * (330 - negatives + math.floor(negatives / 4 + 0.5))


def test_a_model_that_only_says_no_gets_a_warning(tmp_path):
    data = make_data(tmp_path, noise=1, cues=CUES | {str(n): "saw" for n in range(40)})
    lopsided = re.sub(r'"relation": "\d+"', '"relation": "NA"', (tmp_path / "train.jsonl").read_text())
    (tmp_path / "train.jsonl").write_text(lopsided)
    unfitted = ["--dev-fraction", 0, "--test-fraction", 0.1]  # a cut fitted on dev would assert something
    relix("import", "--train", tmp_path / "train.jsonl", *unfitted, "--out", data, "--force")
    done = train(data, tmp_path / "run", "--epochs", 2, "--wide", 0)
    assert "only the negative label" in done.stderr and "--keep-negatives" in done.stderr


def test_a_label_without_examples_leaves_finite_weights(tmp_path):
    data = make_data(tmp_path)
    train(data, tmp_path / "run", "--keep-negatives", 0, "--epochs", 2)
    assert all(map(math.isfinite, weights(tmp_path / "run")))


def test_divergence_names_the_step_and_keeps_a_good_checkpoint(data, tmp_path):
    options = ["--preset", "enriched-dot", "--learning-rate", 1e9, "--clip", 0, "--checkpoint-every", 1e-9]
    message = the_message(train(data, tmp_path, *options, "--log-every", 1, ranks=2, status=1))
    assert f"step {log(tmp_path, 'step')[-1]['step'] + 1}" in message
    assert all(map(math.isfinite, floats(checkpoints(tmp_path)[-1])))
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_terminal_gets_a_bar(data, tmp_path, ranks):
    screen, terminal = pty.openpty()
    words = command(*train_args(data, tmp_path, "--epochs", 10000, "--max-time", 1), ranks=ranks)
    shown = b""
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal):
        while b"stopped by" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen), os.close(terminal)
    assert re.search(rb"epoch \d+/10000 \[=* *\] loss [\d.]+  \d+ sentences/s  \w+ left", shown)


def peak_mib(*args):
    process = subprocess.Popen(command(*args), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
    assert process.returncode == 0
    return peak / 1024


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds on to freed memory")
def test_memory_is_flat_in_the_epochs_and_in_a_bags_size(tmp_path):
    def peak(name, largest, epochs):
        sizes = iter([largest, *[2] * 99])
        data = make_data(tmp_path / name, train=20, dev=10, test=0, bag_size=lambda _: next(sizes))
        return peak_mib(*train_args(data, tmp_path / name / "run", "--preset", "capsule", "--epochs", epochs))

    usual = peak("usual", 200, 20)
    assert peak("long", 200, 200) < usual + 2
    assert peak("large", 5000, 2) < usual + 16


def test_help_names_the_presets_and_every_saved_option(trained):
    text = relix("train", "--help").stdout
    assert all(f"  {preset} " in text for preset in documented_presets())
    keys = json.loads((trained[0] / "config.json").read_text())
    assert [key for key in keys if key.replace("_", "-") not in text] == []


def test_fast_reads_between_the_entities_of_all_pairs(data: Path, all_pairs: Path, tmp_path: Path) -> None:
    def reads(name: str, *args: str | Path) -> bool:
        train(args[0], tmp_path / name, *args[1:], "--preset", "fast", "--steps", 1)
        return read_json(tmp_path / name / "config.json")["between_states"]

    assert reads("all", all_pairs) and not reads("chosen", data)
    assert not reads("off", all_pairs, "--no-between-states")
    assert not reads("tuned", all_pairs, "--init", tmp_path / "off")


@pytest.mark.parametrize("seeds", [[], ["--seeds", "1-2"]])
def test_a_begun_run_does_without_an_option_that_its_preset_gained(
    all_pairs: Path, tmp_path: Path, seeds: list[str]
) -> None:
    old, whole = tmp_path / "old", tmp_path / "whole"
    train(all_pairs, whole, *seeds, "--no-between-states", "--steps", 6)
    train(all_pairs, old, *seeds, "--no-between-states", "--steps", 3)
    if seeds:  # as if it were stopped before the members were combined
        for name in ("recipe.json", "config.json", "result.json"):
            (old / name).unlink()
    for path in old.rglob("recipe.json"):
        path.write_text(json.dumps({key: value for key, value in read_json(path).items() if key != "between_states"}))

    assert "--between-states false, not true" in the_message(
        train(all_pairs, old, *seeds, "--between-states", status=2)
    )
    train(all_pairs, old, *seeds, "--steps", 6, ranks=2 if seeds else None)
    member = "seed-2" if seeds else ""
    assert model_bytes(old / member) == model_bytes(whole / member)
