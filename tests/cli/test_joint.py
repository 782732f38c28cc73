"""The joint model, and the heads that it and the tagger are made of, against their definitions."""

import itertools
import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from corpora import mention_records
from harness import json_lines, relix, write_lines
from numpy_models import Model
from runs import model_bytes, read_json, result, train
from tiny_encoder import write_encoder

EXACT = ["--precision", "fp32"]
SIZES = ["--hidden", 16, "--character-size", 4, "--dropout", 0.1, "--batch-size", 8, "--learning-rate", 0.02, *EXACT]
JOINT = ["--preset", "joint", "--head-size", 16, *SIZES, "--epochs", 6]


def nested_records(count: int, seed: int) -> Iterator[dict]:
    """A bank is named after its place. Someone joins it, or only sees it."""
    rng = random.Random(seed)
    for _ in range(count):
        person, place = ("".join(rng.choices("abde", k=2)) + ending for ending in ("son", "ham"))
        verb, lead = rng.choice(["joined", "saw"]), ["so"] * rng.randrange(3)
        spans = [("P", 0, 1), ("O", 2, 5), ("L", 4, 5)]
        links = [("in", 1, 2), ("holds", 2, 1), *[("works", 0, 1)] * (verb == "joined")]
        yield {
            "tokens": [*lead, person, verb, "bank", "of", place],
            "entities": [{"type": kind, "start": len(lead) + a, "end": len(lead) + b} for kind, a, b in spans],
            "relations": [{"type": kind, "head": head, "tail": tail} for kind, head, tail in links],
        }


def make_data(folder: Path, **splits: Iterable[dict]) -> Path:
    """Without dev a model is not calibrated, and gives its network's own scores."""
    flags = [word for name, lines in splits.items() for word in (f"--{name}", write_lines(folder / name, lines))]
    relix("import", *flags, "--dev-fraction", 0, "--out", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("joint")
    data = make_data(folder, train=nested_records(120, 0), test=nested_records(12, 1))
    train(data, folder / "all", *JOINT, "--seeds", "1-3")
    return folder


def predict(run: Path, records: Path) -> Iterator[tuple[list[str], dict]]:
    lines = json_lines(relix("predict", run, records, "--scores", *EXACT).stdout)
    return zip((record["tokens"] for record in json_lines(records.read_text())), lines, strict=True)


def entities(line: dict) -> dict[tuple, float]:
    return {(e["start"], e["end"], e["type"]): e["score"] for e in line["entities"]}


def mentions(pair: dict) -> tuple:
    return tuple((*pair[role]["pos"], pair[role]["type"]) for role in "ht")


def joint_scores(model: Model, tokens: list[str], found: dict[tuple, float]) -> dict[tuple, object]:
    states = model.spelt_states(tokens)
    return {(h, t): model.pair(states, h, t)[1:] * found[h] * found[t] for h, t in itertools.permutations(found, 2)}


def assert_pairs(line: dict, labels: list[str], wanted: dict) -> None:
    assert {mentions(pair) for pair in line["pairs"]} == {key for key, row in wanted.items() if row.max() > 0.5}
    for pair in line["pairs"]:
        assert [pair["scores"][label] for label in labels[1:]] == pytest.approx(wanted[mentions(pair)], abs=1e-5)


def test_it_finds_nested_mentions_and_their_relations(folder: Path) -> None:
    scores = result(folder / "all" / "seed-1")["test"]
    assert read_json(folder / "all" / "seed-1" / "config.json")["nested"]
    assert (scores["f1"], scores["entities"]["f1"], scores["entities_given"]) == (1, 1, False)


def test_its_heads_match_their_definitions(folder: Path) -> None:
    model = Model(folder / "all" / "seed-1")
    for tokens, line in predict(folder / "all" / "seed-1", folder / "test"):
        found = model.spans(model.spelt_states(tokens))
        assert entities(line) == pytest.approx(found, abs=1e-5)
        assert_pairs(line, model.labels, joint_scores(model, tokens, found))


def test_an_ensemble_votes_on_mentions_and_averages_their_pairs(folder: Path, tmp_path: Path) -> None:
    """Shuffled words make the members disagree."""
    rng, models = random.Random(0), [Model(folder / "all" / f"seed-{seed}") for seed in (1, 2, 3)]
    records = [{"tokens": rng.sample(r["tokens"], 5) + r["tokens"]} for r in nested_records(12, 2)]
    split = 0
    for tokens, line in predict(folder / "all", write_lines(tmp_path / "shuffled", records)):
        finds = [model.spans(model.spelt_states(tokens)) for model in models]
        votes = {m: [found[m] for found in finds if m in found] for m in set().union(*finds)}
        voted = {m: sum(scores) / 3 for m, scores in votes.items() if len(scores) > 1}
        split += any(len(scores) < 3 for scores in votes.values())
        assert entities(line) == pytest.approx(voted, abs=1e-5)
        each = [joint_scores(model, tokens, voted) for model in models]
        assert_pairs(line, models[0].labels, {key: sum(own[key] for own in each) / 3 for key in each[0]})
    assert split and json.loads(relix("eval", folder / "all", folder / "data", "--json").stdout)["f1"] == 1


def test_it_resumes_exactly_and_ranks_change_only_the_rounding(folder: Path, tmp_path: Path) -> None:
    train(folder / "data", tmp_path / "one", *JOINT, "--steps", 5)
    train(folder / "data", tmp_path / "two", *JOINT, "--steps", 5, ranks=2)
    one, two = (Model(tmp_path / name).w for name in ("one", "two"))
    assert all(one[name] == pytest.approx(two[name], abs=1e-3) for name in one)
    train(folder / "data", tmp_path / "one", *JOINT)
    assert model_bytes(tmp_path / "one") == model_bytes(folder / "all" / "seed-1")


def test_it_learns_on_a_transformer(folder: Path, tmp_path: Path) -> None:
    options = ["--encoder", write_encoder(tmp_path / "bert"), "--learning-rate", 0.003, "--head-rate", 3, "--epochs", 8]
    relix("train", folder / "data", "--out", tmp_path / "run", "--preset", "joint", *options, "--head-size", 32)
    assert result(tmp_path / "run")["test"]["f1"] > 0.9


def test_it_learns_from_triples_alone(tmp_path: Path) -> None:
    def triples(count: int, seed: int) -> Iterator[dict]:
        for record in nested_records(count, seed):
            names = [" ".join(record["tokens"][e["start"] : e["end"]]) for e in record["entities"]]
            facts = [[names[link["head"]], link["type"], names[link["tail"]]] for link in record["relations"]]
            yield {"text": " ".join(record["tokens"]), "triple_list": facts}

    data = make_data(tmp_path, train=triples(120, 0), dev=triples(20, 1), test=triples(20, 2))
    train(data, tmp_path / "run", *JOINT)
    assert result(tmp_path / "run")["test"]["f1"] > 0.95
    (line,) = json_lines(relix("predict", tmp_path / "run", stdin="abson joined bank of deham").stdout)
    assert {(pair["h"]["name"], pair["relation"], pair["t"]["name"]) for pair in line["pairs"]} == {
        ("abson", "works", "bank of deham"),
        ("bank of deham", "in", "deham"),
        ("deham", "holds", "bank of deham"),
    }


def test_the_pairs_head_on_given_mentions_matches_its_definition(folder: Path, tmp_path: Path) -> None:
    train(folder / "data", tmp_path, "--preset", "pairs", "--head-size", 16, *SIZES, "--steps", 20)
    model, records = Model(tmp_path), json_lines((folder / "test").read_text())
    lines = json_lines(relix("predict", tmp_path, folder / "test", "--scores", *EXACT).stdout)
    assert len(lines) == 3 * len(records)
    for line in lines:
        head, tail = mentions(line)
        forward, backward = ("scores", "inverse_scores")[:: 1 if head[0] < tail[0] else -1]
        wanted = model.pair(model.spelt_states(records[line["id"] - 1]["tokens"]), *sorted([head, tail]))
        found = [line[key][label] for key in (forward, backward) for label in model.labels[1:]]
        assert found == pytest.approx(wanted[1:], abs=1e-5)


def test_the_tagger_matches_its_definition(tmp_path: Path) -> None:
    data = make_data(tmp_path, train=mention_records(100, 0, noise=0.2), test=mention_records(10, 1))
    train(data, tmp_path / "run", "--preset", "tagger", *SIZES, "--steps", 30)
    model, lengths = Model(tmp_path / "run"), set()
    for tokens, line in predict(tmp_path / "run", tmp_path / "test"):
        assert entities(line) == pytest.approx(model.crf(tokens), abs=1e-5)
        lengths |= {end - start for start, end, _ in entities(line)}
    assert lengths == {1, 2}
