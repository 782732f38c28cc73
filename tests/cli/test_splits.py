"""Nothing leaks from one split to another, and what import sets aside is counted."""

import json
import random
import re
from pathlib import Path
from typing import Any

import pytest

from corpora import dump, inspect, mention_records, record, rejections, run_import
from harness import REAL_DATA, needs_real_data, relix

Record = dict[str, Any]


def sentences(count: int, first: int = 0, **more: Any) -> list[Record]:
    return [record(f"Ann Lee left Rome on day {i}", id=str(i), **more) for i in range(first, first + count)]


def distant(seed: int, count: int, entities: int, each: int = 2) -> list[Record]:
    """Every sentence is labelled for `each` of its entity pairs, in both orders."""
    rng, lines = random.Random(seed), []
    for i in range(count):
        names = [f"E{n}" for n in rng.sample(range(entities), each + 1)]
        for a, b in zip(names, names[1:]):
            for ids in ((a, b), (b, a)):
                lines.append(record(" saw ".join(names) + f" on day {i}", *ids, rng.choice("rs"), ids))
    return lines


def text_of(line: Record) -> str:
    return re.sub("[ _]", "", "".join(line["token"])).lower()


def assert_apart(folder: Path, *splits: str) -> list[list[Record]]:
    parts = [dump(folder, "--split", split) for split in splits]
    for key in (text_of, lambda line: frozenset((line["h"]["id"], line["t"]["id"]))):
        found = [set(map(key, part)) for part in parts]
        assert len(set().union(*found)) == sum(map(len, found))
    return parts


@pytest.mark.parametrize("seed", range(2))
def test_bags_that_share_a_sentence_or_both_entities_are_held_out_together(tmp_path: Path, seed: int) -> None:
    lines = distant(seed, 300, entities=80)
    done = run_import(tmp_path, lines, "--dev-fraction", 0.1, "--test-fraction", 0.2)
    train, dev, test = assert_apart(tmp_path, "train", "dev", "test")
    assert (len(train), len(dev), len(test)) == (840, 120, 240)
    assert "test (held out of train)" in done.stderr


def test_where_bags_form_one_chain_train_gives_up_the_held_out_sentences(tmp_path: Path) -> None:
    lines = distant(1, 600, entities=25)
    done = run_import(tmp_path, lines, "--dev-fraction", 0.1)
    train, dev = assert_apart(tmp_path, "train", "dev")
    dropped = len(lines) - len(train) - len(dev)
    assert 0 < dropped <= 240
    assert 100 < len(dev) <= 240
    assert f"dropped {dropped} training records whose sentence is also in a held-out bag" in done.stderr
    assert inspect(tmp_path)["splits"]["train"]["dropped"] == dropped


def test_a_sentence_is_the_same_however_it_is_cut_into_tokens(tmp_path: Path) -> None:
    forms = ["a{0} b{0} A_B c r A_B met c d in {0}", "c{0} d{0} a c_d r a b met c_d in {0}"]
    lines = "".join(form.format(i) + " ###END###\n" for form in forms for i in range(50))
    run_import(tmp_path, lines, "--dev-fraction", 0.2)
    assert list(map(len, assert_apart(tmp_path, "train", "dev"))) == [80, 20]


@needs_real_data
def test_no_held_out_sentence_of_nyt10_is_trained_on(tmp_path: Path) -> None:
    run_import(tmp_path, (REAL_DATA / "nyt10" / "test_positive.txt.xz").read_bytes(), "--dev-fraction", 0.1)
    train, dev = assert_apart(tmp_path, "train", "dev")
    assert (len(train), len(dev)) == (6941 - 694, 694)


def test_examples_shared_without_ids_are_reported_and_can_be_dropped(tmp_path: Path) -> None:
    test = [*sentences(10), record("Ann Lee left Rome on day 10", head="day")]
    done = run_import(tmp_path, sentences(100), "--dev-fraction", 0.5, test=test)
    assert "test has 10 examples shared with train" in done.stderr
    assert "test has 1 example whose sentence is in train" in done.stderr
    found = inspect(tmp_path)["splits"]["test"]
    assert (found["shared_examples"], found["shared_sentences"]) == (10, 11)  # none of them went to dev
    done = run_import(tmp_path, sentences(100), "--drop-overlap", test=test, dev=sentences(5, 97))
    assert "dropped 14 training records" in done.stderr
    assert [line["id"] for line in dump(tmp_path)] == list(map(str, range(11, 97)))


@pytest.mark.parametrize(
    "splits, words",
    [
        ({"test": sentences(40)}, "the test set is the same as the training set"),
        ({"test": sentences(39)[::-1]}, "the test set is the same as the training set"),
        ({"dev": sentences(40)}, "the dev set is the same as the training set"),
        ({"dev": sentences(19, 100), "test": sentences(20, 100)}, "leave out --dev"),
        ({"dev": sentences(5, 100), "test": sentences(20, 100)}, "leave out --dev"),
        ({"dev": sentences(60, 100), "test": sentences(20, 100)}, "leave out --dev"),
    ],
)
def test_a_split_that_copies_another_is_refused(tmp_path: Path, splits: Record, words: str) -> None:
    assert words in run_import(tmp_path, sentences(40), status=2, **splits).stderr


def test_fractions_that_cannot_be_met_are_refused(tmp_path: Path) -> None:
    flags = ["--test-fraction", 0.5]
    assert "not both" in run_import(tmp_path, sentences(9), *flags, test=sentences(2, 9), status=2).stderr
    assert "a tenth" in run_import(tmp_path, sentences(9), *flags, "--dev-fraction", 0.5, status=2).stderr


def graph(tokens: str, *edges: str) -> Record:
    """A record in Sorokin's form, whose entities are its capital letters."""
    words = tokens.split()
    return {
        "tokens": words,
        "vertexSet": [{"kbID": word, "tokenpositions": [i]} for i, word in enumerate(words) if word.isupper()],
        "edgeSet": [{"left": [words.index(a)], "right": [words.index(b)], "kbID": "P" + b} for a, b in edges],
    }


def test_the_pairs_of_one_sentence_join_their_own_bags(tmp_path: Path) -> None:
    train = [graph("A lives in B , C", "AB", "BC"), graph("B in C is home to A", "AB", "BC"), graph("D in E", "DE")]
    test = [graph("A moved to B in C", "AB", "BC")]
    run_import(tmp_path, train, test=test)
    splits = inspect(tmp_path)["splits"]
    assert [splits["train"][key] for key in ("records", "examples", "bags", "facts")] == [3, 5, 3, 3]
    assert splits["test"]["shared_pairs"] == 2
    assert [line["id"] + line["relation"] for line in dump(tmp_path)] == ["1PB", "1PC", "2PB", "2PC", "3PE"]
    for preset, units in [("tagger", "3"), ("capsule", "3 bags"), ("capsule-pairs", "5")]:
        done = relix("train", tmp_path / "data", "--out", tmp_path / preset, "--preset", preset, "--steps", 1)
        assert f" on {units}" in done.stderr
    train.append(graph("F met A in B", "FA", "AB"))
    run_import(tmp_path, train, "--drop-overlap", test=test)
    assert (inspect(tmp_path)["splits"]["train"]["dropped"], len(dump(tmp_path))) == (6, 1)


def test_a_symmetric_relation_loses_its_direction(tmp_path: Path) -> None:
    mentions = [{"type": "M", "start": i, "end": i + 1} for i in range(3)]
    edges = [("like", 1, 0), ("like", 0, 2), ("like", 2, 0), ("beats", 2, 1)]
    relations = [{"type": name, "head": head, "tail": tail} for name, head, tail in edges]
    lines = [{"tokens": list("abc"), "entities": mentions, "relations": relations}]
    run_import(tmp_path, lines, "--symmetric", "like")
    found = [(line["h"]["name"], line["relation"], line["t"]["name"]) for line in dump(tmp_path)]
    assert found == [("a", "like", "b"), ("a", "like", "c"), ("c", "beats", "b")]
    about = inspect(tmp_path)
    assert (about["symmetric"], about["splits"]["train"]["facts"]) == (["like"], 3)
    assert "'lik'" in run_import(tmp_path, lines, "--symmetric", "lik", status=2).stderr
    run_import(tmp_path, [record(relation=f"like(e{a},e{3 - a})") for a in (1, 2)], "--symmetric", "like")
    assert inspect(tmp_path)["labels"] == ["like"]


def typed(lines: list[Record]) -> list[Record]:
    return [line | {"h": line["h"] | {"type": "PER"}, "t": line["t"] | {"type": "LOC"}} for line in lines]


def test_one_untyped_record_is_named_and_the_types_stay(tmp_path: Path) -> None:
    test = [*typed(sentences(2, 50)), *sentences(1, 60), *typed(sentences(2, 70))]
    done = run_import(tmp_path, typed(sentences(8)), test=test)
    assert "test:3: rejected: the record has no entity types" in done.stderr
    about = inspect(tmp_path)
    assert (about["annotations"], about["types"]) == (["ner", "types"], ["LOC", "PER"])
    assert [about["splits"]["test"][key] for key in ("records", "rejected", "examples", "facts")] == [5, 1, 4, 5]
    assert [(line["id"], line["line"]) for line in rejections(tmp_path)] == [("60", 3)]

    done = run_import(tmp_path, typed(sentences(80)), test=sentences(2, 100))
    assert "test:1: this record has no entity types; 2 of 82" in done.stderr
    assert (inspect(tmp_path)["annotations"], rejections(tmp_path)) == ([], [])


def test_rows_without_a_label_are_kept_aside(tmp_path: Path) -> None:
    rows = [f"Ann left Rome on day {i},Ann,Rome,{'left' if i < 4 else ''}\n" for i in range(10)]
    assert "6 more records without a label" in run_import(tmp_path, "text,head,tail,label\n" + "".join(rows)).stderr
    train = inspect(tmp_path)["splits"]["train"]
    assert [train[key] for key in ("records", "rejected", "unlabelled", "examples")] == [4, 0, 6, 4]
    refused = run_import(tmp_path, sentences(3), test="text,head,tail,label\n" + rows[9], status=2)
    assert "nor has any other of --test" in refused.stderr


def test_records_with_only_mentions_are_a_taggers_data_or_else_unlabelled(tmp_path: Path) -> None:
    labelled = list(mention_records(60, 1))
    bare = [{"tokens": line["tokens"], "entities": line["entities"]} for line in labelled if line["entities"]]
    run_import(tmp_path, bare, "--dev-fraction", 0.2)
    splits = inspect(tmp_path)["splits"]
    assert splits["train"]["records"] + splits["dev"]["records"] == len(bare) > splits["train"]["records"]
    run_import(tmp_path, [*bare[:5], *mention_records(20, 2), *bare[5:9]])
    train = inspect(tmp_path)["splits"]["train"]
    assert (train["records"], train["unlabelled"]) == (20, 9)


def test_data_describes_the_mentions_of_train(tmp_path: Path) -> None:
    def line(*mentions: tuple[str, int, int]) -> Record:
        entities = [{"type": name, "start": start, "end": end} for name, start, end in mentions]
        return {"tokens": list("abcdef"), "entities": entities, "relations": []}

    def shapes(*train: Record) -> list[Any]:
        run_import(tmp_path, list(train), test=[line(("Z", 0, 6), ("Z", 1, 2))])
        return [inspect(tmp_path)[key] for key in ("types", "longest_mention", "mentions_overlap")]

    assert shapes(line(("Y", 0, 2), ("X", 2, 5))) == [["X", "Y"], 3, False]
    assert shapes(line(("Y", 0, 2), ("Y", 1, 3))) == [["Y"], 2, True]


def test_version_1_data_describes_its_mentions_too() -> None:
    folder = Path(__file__).parents[1] / "fixtures" / "parts-1"
    about = json.loads(relix("inspect", folder / "data", "--json").stdout)
    mentions = [line[role] for line in dump(folder) for role in "ht"]
    assert about["types"] == sorted({mention["type"] for mention in mentions})
    assert about["longest_mention"] == max(mention["pos"][1] - mention["pos"][0] for mention in mentions)


def test_shards_of_format_2_still_open() -> None:
    folder = Path(__file__).parents[1] / "fixtures" / "shards-2"
    found = [(line["h"]["name"], line["relation"], line["t"]["name"]) for line in dump(folder)]
    assert found == [("Ada", "met", "Bo"), ("Ada", "in", "Köln"), ("Ada", "met", "Bo")]
    about = inspect(folder)
    assert (about["symmetric"], about["longest_mention"]) == (["met"], 1)
    assert [about["splits"]["train"][key] for key in ("records", "examples", "bags", "unlabelled")] == [2, 3, 2, 1]
