"""The tagger, alone and in front of a relation model."""

import json
import pickle
import subprocess

import pytest

from corpora import mention_records
from harness import command, json_lines, relix, write_lines
from package import load, needs_plain_build, report, rows
from runs import distance, model_bytes, result, train, weights

TAGGER = ["--preset", "tagger", "--hidden", 16, "--character-size", 8, "--epochs", 8, "--dropout", 0.1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    test = list(mention_records(700, 1, noise=0.2))
    test[0] = {"tokens": ["a"], "entities": [{"type": "P", "start": 0, "end": 9}], "relations": []}
    splits = {"train": mention_records(400, 0), "dev": mention_records(50, 2), "test": test}
    flags = [word for name, lines in splits.items() for word in (f"--{name}", write_lines(folder / name, lines))]
    relix("import", *flags, "--out", folder / "data")
    train(folder / "data", folder / "tagger", *TAGGER)
    train(folder / "data", folder / "run", "--preset", "fast", "--epochs", 8)
    return folder


def counts(scores):
    return scores["gold"], scores["predicted"], scores["correct"]


def test_the_tagger_learns_from_every_sentence(folder):
    assert result(folder / "tagger")["sentences"] == 8 * 400
    assert result(folder / "tagger")["dev"]["f1"] > 0.95


def test_raw_text_becomes_typed_triples(folder):
    text = "Mr gabeson went to  faceköln\n\nit rained\r\ndeadköln was seen by cafeson\n"
    lines = json_lines(relix("predict", folder / "run", "--tagger", folder / "tagger", stdin=text).stdout)
    assert [(line["id"], line["h"], line["relation"], line["t"]) for line in lines] == [
        (
            1,
            {"name": "Mr gabeson", "pos": [0, 10], "type": "P"},
            "visits",
            {"name": "faceköln", "pos": [20, 28], "type": "L"},
        ),
        (
            3,
            {"name": "cafeson", "pos": [21, 28], "type": "P"},
            "visits",
            {"name": "deadköln", "pos": [0, 8], "type": "L"},
        ),
    ]
    as_json = "".join(json.dumps({"text": line}) + "\n" for line in text.splitlines() if line)
    assert json_lines(relix("predict", folder / "run", "--tagger", folder / "tagger", stdin=as_json).stdout) == lines
    tagged = relix("predict", folder / "tagger", stdin=text).stdout.splitlines()
    assert json.loads(tagged[1]) == {"id": 2, "text": "it rained", "entities": []}
    assert (
        json.loads(relix("predict", folder / "run", stdin=tagged[0]).stdout) | {"id": 1, "entities_given": False}
        == lines[0]
    )
    assert "tagger" in relix("predict", folder / "run", stdin=as_json, status=2).stdout


ONE, TWO = "cafeson went to faceköln, it rained", "it rained"


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (f"\ufeff{ONE}\r\n \r\n{TWO}", [ONE, TWO]),
        (f"\t{ONE}\t\n{TWO}\n", [f"\t{ONE}\t", TWO]),
        *((f"{first}\n{TWO}\n", [first, TWO]) for first in ["[[Ada]] slept", "{{x}} y", "Ah, text, it is"]),
        ("so it is a cat that is a pet\nText\n", ["so it is a cat that is a pet", "Text"]),
        (f'ID,Text\n1,"{ONE}"\n2,{TWO}\n', [ONE, TWO]),
        (f"Our corpus\t\n\nsource\tSentence\nx\t{ONE}\ny\t{TWO}\n", [ONE, TWO]),
        (f'sentence\n"{ONE}"\n{ONE}\n', [ONE, ONE]),
        (f"Our corpus\nsentence;head;tail\n{ONE};cafeson;faceköln\n", [ONE]),
        (json.dumps([{"text": ONE}, {"text": TWO}], indent=1), [ONE, TWO]),
        ("Q1 Q2 a b r a and b\n", [["a", "and", "b"]]),
    ],
)
def test_text_is_told_from_tables(folder, content, texts):
    lines = json_lines(relix("predict", folder / "tagger", stdin=content).stdout)
    assert [line.get("text") or line["tokens"] for line in lines] == texts


def test_input_that_is_not_plainly_text_is_refused(folder):
    numbered = f"\n7\t{ONE}\n"
    assert "input:2: the line has a tab" in relix("predict", folder / "tagger", stdin=numbered, status=2).stderr
    relix("predict", folder / "tagger", "--format", "lines", stdin=numbered)
    assert "JSON object" in relix("predict", folder / "tagger", stdin=json.dumps([ONE, TWO]), status=2).stdout
    assert "only with a tagger" in relix("predict", folder / "run", stdin=ONE, status=2).stderr


def test_a_line_is_answered_before_the_next_is_written(folder):
    with subprocess.Popen(command("predict", folder / "tagger"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdin.write(f"{ONE}\n".encode())
        job.stdin.flush()
        assert json.loads(job.stdout.readline())["text"] == ONE


@needs_plain_build
def test_python_gives_the_commands_answers(folder):
    texts = [" ".join(record["tokens"]) for record in mention_records(40, 3)]
    for run, tagger in ((folder / "run", folder / "tagger"), (folder / "tagger", None)):
        flags = ["--tagger", tagger] if tagger else []
        wanted = json_lines(relix("predict", run, *flags, "--scores", stdin="\n".join(texts)).stdout)
        model = load(run, tagger=tagger)
        assert wanted and model.predict(texts, scores=True) == wanted
        assert pickle.loads(pickle.dumps(model)).predict([{"text": text} for text in texts], scores=True) == wanted
        assert (model.info["tagger"] or model.info)["labels"] == ["L", "P"]
    with pytest.raises(ValueError, match="--preset tagger"):
        load(folder / "run", tagger=folder / "run")


@pytest.mark.parametrize("both_orders", [False, True])
def test_scores_match_those_of_the_predictions(folder, tmp_path, both_orders):
    run = folder / "run"
    if both_orders:  # a model of single pairs, which has no backward classes
        pairs = json_lines(relix("dump", folder / "data").stdout)
        relix("import", "--train", write_lines(tmp_path / "pairs", pairs), "--out", tmp_path / "data")
        train(tmp_path / "data", run := tmp_path / "run", "--preset", "fast", "--epochs", 4)
    gold, gold_entities = set(), set()
    for number, record in enumerate(json_lines((folder / "test").read_text()), 1):
        spans = [(e["start"], e["end"], e["type"]) for e in record["entities"]]
        gold_entities |= {(number, span) for span in spans}
        gold |= {(number, spans[r["head"]], r["type"], spans[r["tail"]]) for r in record["relations"]}
    tagged = json_lines(relix("predict", folder / "tagger", folder / "test", status=2).stdout)[1:]
    entities = {(line["id"], (e["start"], e["end"], e["type"])) for line in tagged for e in line["entities"]}
    pipeline = [run, "--tagger", folder / "tagger"]
    answers = relix("predict", *pipeline, folder / "test", status=2).stdout
    found = {
        (line["id"], (*line["h"]["pos"], line["h"]["type"]), line["relation"], (*line["t"]["pos"], line["t"]["type"]))
        for line in json_lines(answers)[1:]
        if line["relation"] != "NA"
    }
    scores = json.loads(relix("eval", *pipeline, folder / "data", "--json").stdout)
    assert counts(scores) == (len(gold), len(found), len(gold & found))
    assert 0.9 * len(gold) < len(gold & found) < len(found)
    assert counts(scores["entities"]) == (len(gold_entities), len(entities), len(gold_entities & entities))
    assert scores["entities"] == result(folder / "tagger")["test"]
    for source in ("data", "test"):
        assert json.loads(relix("eval", *pipeline, folder / source, "--json", ranks=2).stdout) == scores


def test_taggers_resume_spread_over_ranks_and_vote(folder, tmp_path):
    train(folder / "data", tmp_path / "one", *TAGGER, "--steps", 10)
    train(folder / "data", tmp_path / "three", *TAGGER, "--steps", 10, ranks=3)
    assert distance(weights(tmp_path / "three"), weights(tmp_path / "one")) < 1e-3
    train(folder / "data", tmp_path / "one", *TAGGER)
    assert model_bytes(tmp_path / "one") == model_bytes(folder / "tagger")

    train(folder / "data", tmp_path / "all", *TAGGER, "--steps", 25, "--seeds", "1-3")

    def spans(run):
        lines = json_lines(relix("predict", run, folder / "dev").stdout)
        return {(line["id"], e["start"], e["end"], e["type"]) for line in lines for e in line["entities"]}

    a, b, c = (spans(tmp_path / "all" / f"seed-{seed}") for seed in (1, 2, 3))
    assert a != b
    assert spans(tmp_path / "all") == a & b | a & c | b & c


@needs_plain_build
def test_a_report_on_taggers_is_about_spans(folder, tmp_path):
    train(folder / "data", tmp_path / "short", *TAGGER, "--steps", 25)
    out = report(tmp_path / "report", folder / "tagger", tmp_path / "short")
    recorded = [result(run)["test"] for run in (folder / "tagger", tmp_path / "short")]
    for number, (row, scores) in enumerate(zip(rows(out / "bootstrap.csv"), recorded, strict=True), 1):
        assert float(row["low"]) < float(row["score"]) == pytest.approx(scores["f1"])
        confusions = rows(out / f"confusions-{number}.csv")
        assert sum(int(cell["count"]) for cell in confusions if cell["gold"] == cell["predicted"]) == scores["correct"]
        assert sum(int(cell["count"]) for cell in confusions if cell["gold"] != "(none)") == scores["gold"]
    tagged = json_lines(relix("predict", folder / "tagger", folder / "test", status=2).stdout)
    spurious = [row for row in rows(out / "errors-1.csv") if row["kind"] == "spurious"]
    assert len(spurious) == 10
    for row in spurious:
        found = [(entity["name"], entity["type"]) for entity in tagged[int(row["id"]) - 1]["entities"]]
        assert (row["predicted_span"], row["predicted"]) in found
    assert "Attention" not in (out / "index.html").read_text() and not (out / "precision-recall.csv").exists()
    assert "is a tagger" in report(tmp_path / "mixed", folder / "run", folder / "tagger", status=2)


def test_models_in_the_wrong_place_are_refused(folder):
    assert "--preset tagger" in relix("predict", folder / "run", "--tagger", folder / "run", status=2).stderr
    assert "itself a tagger" in relix("predict", folder / "tagger", "--tagger", folder / "tagger", status=2).stderr
