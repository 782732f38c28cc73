"""Models that find mentions cut the text themselves, and find entities that start or end inside a word."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness import json_lines, relix, write_lines
from runs import result, train

SIZES = ["--hidden", 16, "--character-size", 8, "--epochs", 6, "--dropout", 0.1, "--batch-size", 8]
LATIN, HANGUL, HAN, KANA = "abdeklmnor", "김박최정강조윤장임한", "王李张刘陈杨黄赵周吴", "アイウエオカキクケコ"
# Each has a person at P and a place at L, spelt in those letters.
FORMS = [
    ("P's birthplace is L.", LATIN),
    ("It's said that P was born in L's port.", LATIN),
    ("The L-born P left.", LATIN),
    ("P vient d'L.", LATIN),
    ("P는 L에서 태어났다.", HANGUL),
    ("P出生于L。", HAN),
    ("ミスターPはLシティで生まれた。", KANA),
]


def records(count: int, seed: int) -> Iterator[dict]:
    rng = random.Random(seed)
    for number in range(count):
        form, letters = FORMS[number % len(FORMS)]
        text, spans = "", {}
        for character in form:
            word = "".join(rng.choices(letters, k=3)).title() if character in "PL" else character
            spans[character] = {"type": character, "start": len(text), "end": len(text + word)}
            text += word
        yield {
            "text": text,
            "entities": [spans["P"], spans["L"]],
            "relations": [{"type": "from", "head": 0, "tail": 1}],
        }


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Test also has entities that end where no affix does, and that only the gold's own cut would show."""
    folder = tmp_path_factory.mktemp("edges")
    test = list(records(70, 1))
    for record in test[:14]:
        record["entities"][0]["end"] -= 1
    splits = {"train": records(280, 0), "dev": records(14, 2), "test": test}
    flags = [word for name, lines in splits.items() for word in (f"--{name}", write_lines(folder / name, lines))]
    relix("import", *flags, "--out", folder / "data")
    train(folder / "data", folder / "tagger", "--preset", "tagger", *SIZES)
    train(folder / "data", folder / "joint", "--preset", "joint", *SIZES, "--head-size", 16, "--learning-rate", 0.02)
    train(folder / "data", folder / "run", "--preset", "fast", "--epochs", 1)
    return folder


def spans(lines: list[dict]) -> set[tuple]:
    return {(i, e["start"], e["end"], e["type"]) for i, line in enumerate(lines) for e in line["entities"]}


def found_in(model: Path, texts: list[str], *flags: object) -> list[dict]:
    return json_lines(relix("predict", model, "--format", "lines", *flags, stdin="\n".join(texts)).stdout)


def names(model: Path, text: str) -> list[tuple]:
    return [(e["name"], e["start"], e["end"]) for e in found_in(model, [text])[0]["entities"]]


@pytest.mark.parametrize("name", ["tagger", "joint"])
def test_the_gold_cuts_nothing_and_every_score_is_that_of_the_raw_text(folder: Path, name: str) -> None:
    model, gold = folder / name, json_lines((folder / "test").read_text())
    answers = found_in(model, [record["text"] for record in gold])
    assert json_lines(relix("predict", model, folder / "test").stdout) == answers
    right = spans(answers) & spans(gold)
    assert len(right) > 0.95 * (2 * len(gold) - 14)
    assert not any(i < 14 and kind == "P" for i, _, _, kind in right)
    for source in ("data", "test"):
        scores = json.loads(relix("eval", model, folder / source, "--json").stdout)
        entities = scores.get("entities", scores)
        assert (entities["predicted"], entities["correct"]) == (len(spans(answers)), len(right))
        assert scores == result(model)["test"]


def test_possessives_are_cut_however_they_are_typed(folder: Path) -> None:
    for apostrophe in "'’":
        assert names(folder / "tagger", f"Lene{apostrophe}s birthplace is Bonn.") == [("Lene", 0, 4), ("Bonn", 21, 25)]
    decomposed = "\u1100\u1175\u11b7박최\u1102\u1173\u11ab 정강조에서 태어났다."
    assert names(folder / "tagger", decomposed) == [("김박최", 0, 5), ("정강조", 9, 12)]


@pytest.mark.parametrize(
    "record",
    [
        {
            "text": "Lene's birthplace is Bonn .",
            "entities": [{"type": "P", "start": 0, "end": 4}, {"type": "L", "start": 20, "end": 26}],
            "relations": [],
        },
        {"text": "Lene's birthplace is Bonn.", "triple_list": [["Lene", "from", "Bonn"]]},
        {"sentence": "<e1>Lene</e1>'s birthplace is <e2>Bonn</e2>.", "relation": "from"},
    ],
    ids=["with spaces", "by name", "by marks"],
)
def test_gold_matches_however_it_is_given(folder: Path, tmp_path: Path, record: dict) -> None:
    scores = json.loads(relix("eval", folder / "tagger", write_lines(tmp_path / "gold", [record]), "--json").stdout)
    assert (scores["predicted"], scores["correct"]) == (2, 2)


def test_a_relation_model_gets_the_words_cut_at_the_found_mentions(folder: Path) -> None:
    texts = ["It's said that Ada was born in Bonn's port."]
    (line,) = found_in(folder / "run", texts, "--tagger", folder / "tagger", "--attention")
    assert line["token"] == ["It's", "said", "that", "Ada", "was", "born", "in", "Bonn", "'s", "port", "."]


def test_tokens_teach_where_raw_text_is_cut(tmp_path: Path) -> None:
    def tokenised(record: dict) -> dict:
        tokens = record["text"].replace("'s", " 's").replace("d'", "d' ").replace(".", " .").split()
        places = [tokens.index(record["text"][e["start"] : e["end"]]) for e in record["entities"]]
        return {"tokens": tokens, "entities": [{"start": at, "end": at + 1} for at in places], "relations": []}

    lines = [tokenised(record) for record in records(210, 0) if "'" in record["text"]]
    lines[0]["relations"] = [{"type": "from", "head": 0, "tail": 1}]
    relix("import", "--train", write_lines(tmp_path / "train", lines), "--dev-fraction", 0, "--out", tmp_path / "data")
    train(tmp_path / "data", tmp_path / "run", "--preset", "tagger", *SIZES)
    assert names(tmp_path / "run", "Lene's birthplace is Bonn.") == [("Lene", 0, 4), ("Bonn", 21, 25)]
    assert names(tmp_path / "run", "Lene vient d'Oral.") == [("Lene", 0, 4), ("Oral", 13, 17)]


def test_contextual_vectors_follow_their_words(tmp_path: Path) -> None:
    """Only its vector shows which word is the entity. The reader gives a possessive entity two rows."""
    rng, lines, rows = random.Random(0), [], []
    for _ in range(100):
        first, second = sorted(rng.sample(range(5), 2))
        entities = [{"start": 5 * at, "end": 5 * at + 2} for at in (first, second)]
        links = [{"type": "near", "head": 0, "tail": 1}]
        lines.append({"text": "ab's " * 5 + f"{len(lines)}", "entities": entities, "relations": links})
        rows.append([row for at in range(6) for row in ([[1, 0], [0, 9]] if at in (first, second) else [[-1, 0]])])
    offsets = np.cumsum([0, *map(len, rows)])
    save_file({"vectors": np.concatenate(rows).astype(np.float32), "offsets": offsets}, tmp_path / "context")
    files = ["--train", write_lines(tmp_path / "train", lines), "--train-context", tmp_path / "context"]
    relix("import", *files, "--out", tmp_path / "data")
    train(tmp_path / "data", tmp_path / "run", "--preset", "tagger", *SIZES, "--learning-rate", 0.03)
    assert result(tmp_path / "run")["dev"]["f1"] == 1


@pytest.mark.parametrize("name", ["tagger", "joint"])
def test_too_many_mentions_or_tokens_spoil_one_line_at_most(folder: Path, name: str) -> None:
    one = "Lene's birthplace is Bonn"
    stdin = "\n".join([one, " ".join([one + "."] * 600), "it's " * 4096, one])
    lines = json_lines(relix("predict", folder / name, "--format", "lines", stdin=stdin, status=2).stdout)
    assert "the limit is 256" in lines[1]["error"] and len(lines) == 4
    assert lines[0]["entities"] == lines[3]["entities"] != []
