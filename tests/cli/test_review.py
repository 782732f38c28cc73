"""Cross-validation, the review of labels, and what training says about its own result."""

import csv
import json
import random
from pathlib import Path
from typing import Any

import pytest

from corpora import dump, inspect, record, run_import, write
from harness import json_lines, relix

Record = dict[str, Any]

CUES = {"left": "quit", "joined": "entered", "NA": "saw"}
TINY = ["--hidden", 4, "--word-size", 4, "--attention-size", 4, "--epochs", 2, "--threads", 1, "--precision", "fp32"]
WRONG = {str(i) for i in range(0, 120, 15)}


def row(i: int, label: str, cue: str) -> Record:
    """Some start as a spreadsheet's formula does, and all name the tail twice."""
    text = f"{'-' * (i % 4 == 0)}Zoë{i} {cue} Köln, not Köln"
    return record(text, f"Zoë{i}", relation=label, id=str(i)) | {"t": {"pos": [len(text) - 4, len(text)]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Three folds of 120 rows, of which eight have a wrong label; and 20 rows without one."""
    folder, labels = tmp_path_factory.mktemp("review"), list(CUES)
    lines = [row(i, labels[(i + (str(i) in WRONG)) % 3], CUES[labels[i % 3]]) for i in range(120)]
    lines += [row(i, "", "pondered" if i % 5 == 0 else "saw") for i in range(200, 220)]
    run_import(folder, lines, "--dev-fraction", 0.1)
    done = relix("train", folder / "data", "--out", folder / "run", "--folds", 3, *TINY)
    assert "each fold answered by the model that left it out" in done.stdout
    return folder


def result_of(run: Path) -> Any:
    return json.loads((run / "result.json").read_text())


def test_every_example_is_held_out_once(folder: Path) -> None:
    result = result_of(folder / "run")
    assert [member["fold"] for member in result["members"]] == [1, 2, 3]
    assert [member["sentences"] for member in result["members"]] == 3 * [2 * 72]
    assert {"mean", "deviation", "median", "ensemble"} < result.keys()
    assert result["folds"]["examples"] == 108
    assert 0.8 < result["folds"]["accuracy"] < 1


def test_folds_on_groups_of_ranks_equal_those_of_one_process(folder: Path, tmp_path: Path) -> None:
    relix("train", folder / "data", "--out", tmp_path, "--folds", 3, *TINY, ranks=2)
    for name in ("fold-1", "fold-2", "fold-3"):
        assert len({(run / name / "model.safetensors").read_bytes() for run in (tmp_path, folder / "run")}) == 1
    assert result_of(tmp_path)["folds"] == result_of(folder / "run")["folds"]


def test_a_run_keeps_its_number_of_folds(folder: Path) -> None:
    def train(*flags: object, status: int = 2) -> str:
        return str(relix("train", folder / "data", "--out", folder / "run", *TINY, *flags, status=status).stderr)

    assert train("--folds", 3, status=0).count("finished already") == 3
    assert "--folds 3, not 4" in train("--folds", 4)
    assert "2 or more" in train("--folds", 1)
    assert "not both" in train("--folds", 3, "--seeds", "1-2")


@pytest.mark.parametrize("shared", ["sentence", "pair"])
def test_random_labels_cannot_be_learnt_across_folds(tmp_path: Path, shared: str) -> None:
    """Each label comes four times, with one sentence or one entity pair that would give it away."""
    rng, lines = random.Random(1), []
    for i in range(60):
        label, a, b = rng.choice("rs"), f"A{i}", f"B{i}"
        for copy in range(4):
            ids = (a, b)[:: 1 if copy % 2 else -1] if shared == "pair" else (f"{a}-{copy}", b)
            lines.append(record(f"{a} met{i} {b} {copy * (shared == 'pair')}", a, b, label, ids))
    run_import(tmp_path, lines)
    relix("train", tmp_path / "data", "--out", tmp_path / "run", "--folds", 2, "--preset", "fast", *TINY)
    assert result_of(tmp_path / "run")["folds"]["accuracy"] < 0.7
    assert (
        json.loads(relix("eval", tmp_path / "run" / "fold-1", tmp_path / "train", "--json").stdout)["accuracy"] > 0.65
    )


def test_wrong_labels_come_first(folder: Path) -> None:
    lines = json_lines(relix("review", folder / "run").stdout)
    assert sorted(int(line["id"]) for line in lines) == list(range(120))
    assert {line["id"] for line in lines[:8]} == WRONG
    assert [line["score"] for line in lines] == sorted((line["score"] for line in lines), reverse=True)
    assert all(CUES[line["suggested"]] in line["text"] and line["given"] != line["suggested"] for line in lines[:8])
    assert (lines[0]["head"], lines[0]["tail"]) == ("Zoë" + lines[0]["id"], "Köln")
    assert json_lines(relix("review", folder / "run", "--top", 5, ranks=2).stdout) == lines[:5]


def test_the_csv_is_corrected_and_imported_again(folder: Path, tmp_path: Path) -> None:
    sheet = tmp_path / "check.csv"
    relix("review", folder / "run", "--out", sheet)
    assert "--force" in relix("review", folder / "run", "--out", sheet, status=2).stderr
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert not [cell for line in rows for cell in line.values() if cell.startswith("-")]
    with sheet.open("w", newline="") as out:
        table = csv.DictWriter(out, rows[0])
        table.writeheader()
        table.writerows([line | {"given": line["suggested"]} for line in rows[:8]] + rows[8:])
    run_import(tmp_path, sheet.read_bytes())
    right = [row(i, label := list(CUES)[i % 3], CUES[label]) for i in range(120)]
    found = sorted(dump(tmp_path, "--text"), key=lambda line: int(line["id"]))
    for line, wanted in zip(found, right, strict=True):
        assert (line["text"], line["relation"], line["t"]["pos"]) == (
            wanted["text"],
            wanted["relation"],
            wanted["t"]["pos"],
        )


def test_the_least_certain_rows_are_the_next_to_label(folder: Path, tmp_path: Path) -> None:
    kept = json_lines(relix("review", folder / "run", "--unlabelled").stdout)
    assert (len(kept), {line["id"] for line in kept[:4]}) == (20, {"200", "205", "210", "215"})
    assert not any("given" in line for line in kept)
    tokens = {"id": "t", "token": ["Zoë", "saw", "New", "York"], "h": {"pos": [0, 1]}, "t": {"pos": [2, 4]}}
    pool = write(tmp_path / "pool", [row(1, "left", "pondered"), tokens, row(2, "", "pondered")])
    lines = json_lines(relix("review", folder / "run", pool).stdout)
    assert [(line["id"], line.get("given")) for line in lines] == [("2", None), ("t", None), ("1", "left")]
    assert (lines[1]["text"], lines[1]["tail"], lines[1]["tail_start"]) == ("Zoë saw New York", "New York", 8)
    relix("review", folder / "run", pool, "--out", tmp_path / "next.csv")
    run_import(tmp_path, (tmp_path / "next.csv").read_bytes())
    assert inspect(tmp_path)["splits"]["train"]["unlabelled"] == 2


def test_training_says_when_the_types_alone_do_as_well(folder: Path, tmp_path: Path) -> None:
    def line(i: int) -> Record:
        return record(f"Ann Lee and Rome {i}", relation="rs"[i % 2]) | {
            "h": {"name": "Ann Lee", "type": "PER"},
            "t": {"name": "Rome", "type": "XY"[i % 2 if i % 10 else 1]},
        }

    run_import(tmp_path, list(map(line, range(40))), test=list(map(line, range(40, 60))))
    done = relix("train", tmp_path / "data", "--out", tmp_path / "run", *TINY)
    assert result_of(tmp_path / "run")["baseline_f1"] == pytest.approx(0.9)
    assert "the commonest label for the two entity types" in done.stderr
    assert "--folds 5" in relix("review", tmp_path / "run", status=2).stderr
    done = relix("train", folder / "data", "--out", folder / "run", "--folds", 3, *TINY)
    assert "commonest" not in done.stderr


@pytest.mark.parametrize(
    "flags",
    [["--wide", 0, "--batch-size", 4, "--learning-rate", 0.02], ["--learning-rate", 1e-9]],
    ids=["learns", "rests"],
)
def test_training_says_when_dev_is_still_rising(folder: Path, tmp_path: Path, flags: list[object]) -> None:
    done = relix("train", folder / "data", "--out", tmp_path, *TINY, *flags)
    before, last = (line["dev"]["f1"] for line in json_lines((tmp_path / "log.jsonl").read_text()))
    assert (last > before) == ("still rising" in done.stderr) == ("--wide" in flags)


def test_the_wide_part_learns_a_word_from_one_example(tmp_path: Path) -> None:
    """The network cannot: its vocabulary has only the words that were seen twice."""

    def lines(name: str) -> list[Record]:
        return [record(f"{name} Cue{i}é Rome", name, relation=f"r{i % 4}") for i in range(24)]

    run_import(tmp_path, lines("Ann"), test=lines("Bo"))
    for share in (None, 0):
        relix("train", tmp_path / "data", "--out", tmp_path / str(share), *TINY, *(["--wide", 0] * (share == 0)))
    assert result_of(tmp_path / "None")["test"]["accuracy"] == 1
    assert result_of(tmp_path / "0")["test"]["accuracy"] == 0.25

    run_import(tmp_path, [record(f"Ann new{i} Rome", "Ann", relation=f"r{i % 5}") for i in range(5)], test=lines("Bo"))
    relix("train", tmp_path / "data", "--out", tmp_path / "tuned", "--init", tmp_path / "None", "--epochs", 1)
    assert result_of(tmp_path / "tuned")["test"]["accuracy"] == 1
