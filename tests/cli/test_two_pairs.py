"""capsule-pairs: a couple's two relations come from the text, and whose is which from the graph."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from harness import json_lines, relix, write_lines
from numpy_models import Model
from package import load, needs_plain_build
from runs import assert_trains_like_any_model, train

PAIRS = ["--preset", "capsule-pairs", "--hidden", 16, "--learning-rate", 0.02]
RELATIONS = ["born", "joined", "bought"]
TAILS = {relation: [f"{relation}{i}" for i in range(4)] for relation in RELATIONS}


def records(count, seed, relations=RELATIONS):
    """Each kind of tail has one relation, which its id shows and its word does not."""
    rng = random.Random(seed)
    for _ in range(count):
        chosen = rng.sample(relations, 2)
        tails = [rng.choice(TAILS.get(relation, ["stray"])) for relation in chosen]
        vertices = [{"kbID": name, "tokenpositions": [i]} for i, name in enumerate(["a", tails[0], "b", tails[1]])]
        edges = [{"left": [2 * i], "right": [2 * i + 1], "kbID": relation} for i, relation in enumerate(chosen)]
        yield {"tokens": ["x", "y", "x", "y", *rng.sample(chosen, 2)], "vertexSet": vertices, "edgeSet": edges}


def write_graph(folder, spell=str):
    """Heads at the origin, and each tail exactly one relation away."""
    folder.mkdir()
    axes = {relation: [int(relation == other) for other in RELATIONS] for relation in RELATIONS}
    entities = {"a": [0, 0, 0], "b": [0, 0, 0], "stray": [-1, -1, -1]}
    entities |= {tail: axes[relation] for relation in RELATIONS for tail in TAILS[relation]}
    for kind, rows in (("entity", entities), ("relation", axes)):
        (folder / f"{kind}2id.txt").write_text("".join(f"{spell(name)}\t{i}\n" for i, name in enumerate(rows)))
        (folder / f"{kind}2vec.vec").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows.values()))
    (folder / "train2id.txt").write_text("1\n0 3 0\n")
    return folder


@pytest.fixture(scope="module", params=[[], ["P0"]], ids=["all related", "with negatives"])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for name, count, seed in (("train", 300, 0), ("test", 100, 1)):
        write_lines(folder / name, records(count, seed, RELATIONS + request.param))
    relix("import", "--train", folder / "train", "--test", folder / "test", "--out", folder / "data")
    train(folder / "data", folder / "run", *PAIRS, "--epochs", 15, "--dropout", 0)
    write_graph(folder / "kg")
    return folder


def scores(folder, *flags, source="data", ranks=None):
    return json.loads(relix("eval", folder / "run", folder / source, "--json", *flags, ranks=ranks).stdout)


def test_the_graph_decides_whose_relation_is_which(folder):
    by_graph = scores(folder, "--kg", folder / "kg")
    assert by_graph["accuracy"] > 0.85
    assert scores(folder)["accuracy"] < 0.65
    assert 0.35 < scores(folder, "--kg", folder / "kg", "--assign", "random")["accuracy"] < 0.65
    assert scores(folder, "--kg", folder / "kg", source="test") == by_graph
    assert scores(folder, "--kg", folder / "kg", ranks=3) == by_graph
    known = sum(record["vertexSet"][1]["kbID"] == "born0" for record in json_lines((folder / "test").read_text()))
    assert (by_graph["in_graph"]["examples"], by_graph["not_in_graph"]["examples"]) == (known, 200 - known)


def test_a_relation_that_the_graph_lacks_goes_to_the_other_pair(folder, tmp_path):
    graph = write_graph(tmp_path / "kg", lambda name: "unheard of" if name == "bought" else name)
    assert scores(folder, "--kg", graph)["by_relation"]["bought"]["recall"] > 0.5


def test_freebase_has_two_spellings(tmp_path):
    relations = ["/a/born", "/a/joined"]
    lines = [json.loads(json.dumps(r).replace('"kbID": "', '"kbID": "/a/')) for r in records(20, 0, RELATIONS[:2])]
    relix("import", "--train", write_lines(tmp_path / "train", lines), "--out", tmp_path / "data")
    train(tmp_path / "data", tmp_path / "run", *PAIRS, "--steps", 1)
    found = scores(tmp_path, "--kg", write_graph(tmp_path / "kg", "a.{}".format), source="train")
    assert list(found["by_relation"]) == relations and found["in_graph"]["examples"]


def test_a_couple_with_an_unknown_entity_is_scored_pair_by_pair(folder):
    (record,) = records(1, 5)
    record["vertexSet"][2]["kbID"] = "unheard of"
    alone = relix("predict", folder / "run", "--scores", stdin=json.dumps(record)).stdout
    assert relix("predict", folder / "run", "--scores", "--kg", folder / "kg", stdin=json.dumps(record)).stdout == alone


def test_the_network_matches_its_definition_alone_and_in_couples(tmp_path: Path) -> None:
    lines = write_lines(tmp_path / "train", records(20, 0))
    relix("import", "--train", lines, "--dev-fraction", 0, "--out", tmp_path / "data")  # so it is not calibrated
    train(tmp_path / "data", tmp_path / "run", *PAIRS, "--steps", 10)
    model, sentences = Model(tmp_path / "run"), json_lines(lines.read_text())
    for flags in ([], ["--kg", write_graph(tmp_path / "kg")]):
        answers = json_lines(
            relix("predict", tmp_path / "run", lines, "--scores", "--precision", "fp32", *flags).stdout
        )
        assert len(answers) == 40
        for i, answer in enumerate(answers):
            own, other = ([0, 1], [2, 3])[:: -1 if i % 2 else 1]
            wanted = model.capsules(sentences[i // 2]["tokens"], own + other if flags else own)
            found = np.array([answer["scores"][label] for label in model.labels])
            kept = found > 0  # of two sure relations, the other pair's gets 0
            assert found[kept] == pytest.approx(wanted[kept], abs=1e-5) and (~kept).sum() <= len(flags) / 2


def test_it_spreads_over_ranks_resumes_and_votes(folder, tmp_path):
    assert_trains_like_any_model(folder / "data", tmp_path, PAIRS, folder / "test")


@needs_plain_build
def test_python_gives_the_commands_answers(folder):
    wanted = json_lines(relix("predict", folder / "run", folder / "test", "--kg", folder / "kg").stdout)
    lines = json_lines((folder / "test").read_text())
    assert load(folder / "run", kg=folder / "kg").predict(lines) == wanted != load(folder / "run").predict(lines)


def test_a_graph_that_cannot_help_is_refused(folder, tmp_path):
    train(folder / "data", tmp_path / "plain", "--preset", "capsule", "--steps", 1)
    assert "capsule-pairs" in relix("eval", tmp_path / "plain", folder / "data", "--kg", folder / "kg", status=2).stderr
    (tmp_path / "facts").write_text("a\tknows\tb\n")
    relix("transe", tmp_path / "facts", "--out", tmp_path / "kg", "--epochs", 1)
    refusal = relix("eval", folder / "run", folder / "data", "--kg", tmp_path / "kg", status=2)
    assert "none of the model's relations" in refusal.stderr
