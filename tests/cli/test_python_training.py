"""Training and scoring from Python, held against the command."""

import json
import signal
import sys
from pathlib import Path

import pytest

from harness import BUILD, json_lines, relix
from package import corpus, held_out, needs_plain_build, trained
from runs import Job, checkpoints, log, model_bytes, result

pytestmark = needs_plain_build
SHORT = {"preset": "fast", "epochs": 1, "batch_size": 100, "hidden": 16, "word_size": 16, "threads": 1}


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def split(name):
    return corpus() / f"{name}-plain.jsonl"


def test_records_tables_and_files_train_the_commands_model(api, capsys):
    import pandas

    records = json_lines(split("train").read_text())
    model = api.train(iter(records), dev=split("dev"), test=pandas.DataFrame(held_out()), **SHORT)
    assert model_bytes(Path(model.path)) == model_bytes(trained("short"))
    assert model.scores["test"] == result(trained("short"))["test"]
    messages = capsys.readouterr().err
    assert "train: 2000 records" in messages and "epoch 1/1" in messages

    splits = {"train": records, "validation": [str(split("dev"))], "test": held_out()}
    assert api.train(splits, **SHORT).path == model.path
    assert "epoch 1/1" not in capsys.readouterr().err
    assert api.train(corpus() / "data", **SHORT, steps=1).path != model.path


def test_evaluate_gives_the_commands_scores(api):
    model = api.load(trained("sentence"))
    wanted = json.loads(relix("eval", trained("sentence"), split("test"), "--json", "--level", "bag").stdout)
    assert model.evaluate(held_out(), level="bag") == model.evaluate(split("test"), level="bag") == wanted
    assert model.evaluate(corpus() / "data", split="dev")["f1"] == model.scores["dev"]["f1"]


def test_ranks_seeds_and_the_options_of_import(api):
    model = api.train(split("dev"), out="a b/-run", ranks=2, seeds=range(1, 3), dev_fraction=0.5, steps=2, **SHORT)
    assert model.info["members"] == 2
    assert 60 < model.scores["members"][0]["dev"]["examples"] < 140


def test_other_data_leaves_a_run_and_its_data_as_they_were(api):
    model = api.train(split("dev"), out="run", steps=2, **SHORT)
    (data,), before = Path().glob("data-*"), model_bytes(Path("run"))
    with pytest.raises(api.InputError, match="run"):
        api.train(split("test"), out="run", steps=2, **SHORT)
    assert model_bytes(Path("run")) == before and model.evaluate(data, split="dev")["f1"] == model.scores["dev"]["f1"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_commands_message_is_the_exceptions(api, ranks):
    with pytest.raises(api.InputError, match=r"^--epochs is 'many'; expected [^\n]*\Z"):
        api.train(corpus() / "data", ranks=ranks, epochs="many")


def test_mistakes_name_their_cause(api):
    import pandas

    Path("sheet.csv").write_text("sentence,head,tail,relation\nAda met Cy,Ada,Cy,NA\nAda wed Cy,Ada,Cy,wife\n")
    for data, options, words in [
        (split("dev"), {"epoch": 1}, "did you mean.*--epochs"),
        ("nowhere.csv", {}, "nowhere.csv"),
        ([{"text": "a b", "h": "c", "t": "b", "relation": "r"}], {}, "^train.jsonl"),
        ([{"text": "\ud800"}], {}, "record 1"),
        ({"training": []}, {}, "training"),
        (pandas.read_csv("sheet.csv"), {}, "keep_default_na"),
        (corpus() / "data", {"test": split("test")}, "imported already"),
    ]:
        with pytest.raises(api.InputError, match=words):
            api.train(data, **options)
    with pytest.raises(api.InputError, match="listed in") as caught:
        api.train([*held_out()[:5], {**held_out()[5], "h": "nobody"}])
    assert "nobody" in Path(str(caught.value).split()[-1]).read_text()
    assert not list(Path().glob("relix-runs/.*"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_stops_with_a_checkpoint_and_the_same_call_resumes(api, ranks):
    options = {**SHORT, "out": "run", "ranks": ranks, "epochs": 9999, "log_every": 1}
    script = f"import relix; relix.train({str(corpus() / 'data')!r}, **{options})"
    words = ["env", "--default-signal=INT", f"PYTHONPATH={BUILD / 'python'}", sys.executable, "-c", script]
    with Job(words) as job:
        job.reach(Path("run"), 3)
        job.process.send_signal(signal.SIGINT)
        assert job.finish().stderr.endswith("KeyboardInterrupt\n")
    steps = [line["step"] for line in log(Path("run"), "step")]
    assert str(steps[-1]) in checkpoints(Path("run"))[-1].name
    with pytest.raises(api.Stopped):
        api.train(corpus() / "data", **options, max_time=0.05)
    again = [line["step"] for line in log(Path("run"), "step")]
    assert len(again) > len(steps) and again == list(range(1, len(again) + 1))


def test_a_notebook_gets_a_bar_without_a_terminals_codes(api, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with pytest.raises(api.Stopped):
        api.train(corpus() / "data", **{**SHORT, "epochs": 9999}, max_time=0.5)
    shown = capsys.readouterr().err
    assert "/9999 [" in shown and "\r" in shown and "\033" not in shown
    assert all("/9999 [" not in line.rpartition("\r")[2] for line in shown.split("\n")[:-1])
